//go:build linux && watching

package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// firstProblem is the selector of the list of problems, if nothing but the page's title stands before it.
const firstProblem = ".title + #problems"

// seesLogGrow waits for the open log to get a new last line.
func (v visitor) seesLogGrow() {
	v.Helper()
	v.sees(".log", "chatter")
	last := v.text(".log > :last-child")
	v.await("a new line", func() bool { return v.text(".log > :last-child") != last })
}

func (c chromium) followsLogsAndChanges(t *testing.T) {
	s := c.startSite(t, cluster.Options{Slots: []int{2, 2}})
	v := s.visitCluster()
	v.sees("main", "No topology is running")
	v.review("empty")
	s.submit("chatty")
	v.press(`[aria-label=Topologies] a`)
	v.press(`a[href^="#/log/"]`)
	v.until(`all(".log > div").length > 150`)
	v.review("log")
	logURL := evaluate[string](v, "location.href")

	v.run(`one(".log").scrollTop = 300`)
	v.sees("gale-log h2", "Paused, and there are newer lines")
	held := v.text(".log")
	// With the first, these are more than the connections that a browser opens to one server.
	var others []visitor
	for range 6 {
		others = append(others, v.openWindow(logURL))
	}
	for _, other := range others {
		other.sees(".log", "chatter")
	}
	others[5].seesLogGrow()
	for _, other := range others[1:] {
		other.do(chromedp.Navigate("about:blank"))
	}
	s.equal("the paused lines", v.text(".log"), held)
	v.expect("the place is kept", `one(".log").scrollTop === 300`)
	v.press("#pause")
	v.fill("gale-log input", "no such words")
	v.sees(".log", "No line matches")
	v.fill("gale-log input", "chatter")
	v.seesLogGrow()
	v.expect("no line is lost or repeated", `text(".log").split("Lines are left out here").every((part) => {
		const turns = [...part.matchAll(/task=(\d+).*turn=(\d+)/g)];
		return [...Map.groupBy(turns, (m) => m[1]).values()].every((own) => own.every((m, i) => Number(m[2]) === Number(own[0][2]) + i));
	}) && /task=\d+.*turn=\d+/.test(text(".log"))`)

	page := others[0]
	page.keys("u")
	s.rebalancesFromToday(page)
	s.followsTheWorker(page)

	page.keys("u")
	page.press("#deactivate")
	page.confirm()
	s.equal("status", s.info("chatty").Status, "INACTIVE")
	page.press("#activate")
	page.confirm()
	page.press("#kill")
	page.sees("dialog", "Kill chatty?")
	page.keys(kb.Escape)
	page.until(`!one("dialog")`)
	s.equal("status", s.info("chatty").Status, "ACTIVE")
	page.press("#kill")
	page.confirm()
	page.sees("main", "This topology is not running")
	v.sees("main", "This log has ended")
}

func (s site) rebalancesFromToday(v visitor) {
	v.press("#rebalance")
	v.fill("[name=workers]", "3")
	v.press("dialog summary")
	v.fill("[name=executors0]", "1") // of the spout, which had two
	v.confirm()
	v.seesLike(".title", `(?s)active.*3 workers`)

	v.press("#rebalance")
	s.equal("the workers on offer", evaluate[string](v, `one("[name=workers]").value`), "3")
	s.equal("the executors on offer", evaluate[string](v, `one("[name=executors0]").value`), "1")
	v.fill("[name=workers]", "99999999999"+kb.Enter)
	v.expect("the number is refused", `one("dialog [name=workers]").validity.rangeOverflow`)
	v.press("dialog summary")
	v.review("rebalance")
	v.keys(kb.Escape)
	v.until(`!one("dialog")`)
}

// followsTheWorker opens the log of each of three workers, and takes two of them away.
func (s site) followsTheWorker(v visitor) {
	v.until(`all('[aria-label=Workers] a[href^="#/log/"]').length === 3`)
	logs := evaluate[[]string](v, `all('[aria-label=Workers] a[href^="#/log/"]').map((a) => a.href)`)
	v.do(chromedp.Navigate(logs[0]))
	readers := []visitor{v, v.openWindow(logs[1]), v.openWindow(logs[2])}
	for _, reader := range readers {
		reader.sees(".title", "the worker at")
	}
	s.succeeds(s.storm("rebalance", "chatty", "-n", "1", "-w", "0"))
	s.eventually("one worker", func() bool { return len(s.info("chatty").Workers("")) == 1 })
	remaining := s.info("chatty").Workers("")[0]
	for _, reader := range readers {
		reader.sees(".title", "the worker at "+remaining.String())
		reader.expect("the address follows", fmt.Sprintf(`location.hash.endsWith("/%d")`, remaining.Port))
		reader.seesLogGrow()
	}
}

func (c chromium) saysWhatHasStopped(t *testing.T) {
	s := c.startSite(t, cluster.Options{Slots: []int{2, 2}})
	first, second := s.Supervisors[0], s.Supervisors[1]
	port := testenv.FreePort(t)
	s.check(second.Configure(config.Config{config.LocalHostname.Name: first.Host, config.LogviewerPort.Name: port}))
	s.check(second.Restart(t.Context(), syscall.SIGTERM))
	overview := s.visitCluster()
	overview.until(fmt.Sprintf(`new Set(all("[aria-label=Supervisors] a").map((a) => a.innerText).filter((name) => name.startsWith(%q))).size === 2`, first.Host))

	s.submit("chatty", "-c", "topology.workers=2")
	s.submit("crashing")
	page := s.visitTopology("crashing")
	page.seesLike(firstProblem, `Workers keep dying`)
	overview.seesLike(firstProblem, `Workers keep dying.*Open crashing`)
	page.sees(".error pre", "main.loseTemper")
	page.review("crashing")
	s.succeeds(s.storm("kill", "crashing", "-w", "0"))

	page = s.visitComponent("chatty", "talker")
	page.press("#tap")
	page.until(`new Set(all(".origin").map((origin) => origin.innerText.split("task ")[1])).size === 2`)
	s.check(second.Stop(t.Context(), syscall.SIGTERM))
	overview.sees(firstProblem, fmt.Sprintf("The supervisor at %s:%d stopped", first.Host, port))
	overview.sees("[aria-label=Supervisors]", fmt.Sprintf("%s:%d stopped", first.Host, port))
	overview.review("cluster-stopped")
	page.sees(firstProblem, "No supervisor is running for the worker")
	page.sees("gale-tap .notice.warn", first.Host)
	newest := page.text(".tuple:first-child")
	page.await("the tap to go on", func() bool { return page.text(".tuple:first-child") != newest })
	page.sees("#tap", "Stop")

	orphans, err := second.Workers()
	s.check(err)
	for _, worker := range orphans {
		s.check(worker.Signal(syscall.SIGKILL))
	}
	page.sees(firstProblem, "not reporting")
	page.sees(".tiles", "from 1 of 2 tasks")
	s.equal("a silent task's rate", page.text(`[aria-label=Tasks] tr:has(.badge.bad) [data-title="Tuples/s"]`), "–")
	page.review("component-silent")
}

// servePrefixed returns the URL of a proxy that serves the UI below a path, and nothing else.
func (u user) servePrefixed(ui string) string {
	u.Helper()
	const prefix = "/tools/gale"
	target, err := url.Parse(ui)
	u.check(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.StripPrefix(prefix, proxy))
	u.Cleanup(server.Close)
	return server.URL + prefix
}

// seesStaleness waits for the page to say that it is old.
func (v visitor) seesStaleness() {
	v.Helper()
	v.sees(".pulse", "Not live")
	v.seesLike("#staleness", `What you see is \d+s old`)
	v.expect("the figures are greyed", `one(".stale .title")`)
}

func (c chromium) outlastsFrozenDaemons(t *testing.T) {
	// The first nimbus keeps the lead while it is frozen.
	patient := config.Config{config.ZooKeeperSessionTimeout.Name: 40_000}
	s := c.startSite(t, cluster.Options{Slots: []int{1}, Standbys: 1, Proxied: true, Config: patient})
	direct, err := url.Parse(s.url)
	s.check(err)
	wire := testenv.StartProxy(t, direct.Host)
	s.url = s.servePrefixed("http://" + wire.Address())
	s.submit("chatty", "-c", "topology.min.replication.count=2")
	v := s.visitTopology("chatty")
	v.seesLike("gale-chart .u-legend", `Emitted:?\s*\d`)
	v.review("three")

	// No request fails while nimbus is frozen, so only the page's own clock can tell.
	s.check(s.Nimbus.Signal(syscall.SIGSTOP))
	v.seesStaleness()
	v.sees("#staleness", "overdue")
	v.seesLike("gale-chart .u-legend", `Emitted:?\s*–`)
	v.review("stale")
	s.check(s.Nimbus.Signal(syscall.SIGCONT))
	v.sees(".pulse", "Live")
	v.until(`one("gale-chart").columns[1].at(-1) !== null`)
	v.expect("the chart has a gap", `one("gale-chart").columns[1].includes(null)`)

	s.Nimbus.ZooKeeper.Freeze()
	v.seesStaleness()
	s.Nimbus.ZooKeeper.Restore()
	v.sees(".pulse", "Live")

	s.check(s.Nimbus.Stop(t.Context(), syscall.SIGTERM))
	v.keys("u")
	v.seesLike("[aria-label=Nimbus]", s.Standbys[0].Host+`:\d+\s+leader`)
	v.press("[aria-label=Topologies] a")
	v.press(`a[href^="#/log/"]`)
	v.seesLogGrow()
	wire.Freeze()
	v.seesStaleness()
	wire.Cut()
	wire.Restore()
	v.sees(".pulse", "Live")
	v.seesLogGrow()

	v.keys("u")
	v.press("#deactivate")
	v.confirm()
	v.sees(".title", "inactive")
}

func (c chromium) logsIn(t *testing.T) {
	u, dir := user{t}, t.TempDir()
	certs := func(input string, args ...string) {
		command := exec.CommandContext(u.deadline(), u.build("cmd/storm"), append([]string{"certs", "--dir", dir}, args...)...)
		command.Stdin = strings.NewReader(input)
		u.succeeds(command)
	}
	certs("", "init")
	certs("", "node", "127.0.0.2", "--alias", "127.0.0.3,127.0.0.4")
	certs("admin-password\n", "login", "ada")
	certs("reader-password\n", "login", "rex", "--read-only")
	s := c.startSite(t, cluster.Options{Slots: []int{1}, Config: config.Config{
		config.TLSDir.Name: filepath.Join(dir, "nodes", "127.0.0.2"), config.UIUsersFile.Name: filepath.Join(dir, "users"),
		config.ZooKeeperAuthPayload.Name: "storm:a-password-for-the-test",
	}})
	s.submit("blocked")
	as := func(login string) site {
		return site{s.operator, c, "https://" + login + "@" + network.Address(s.Nimbus.Host, config.UIPort.Get(s.Config))}
	}

	reader := as("rex:reader-password").visitTopology("blocked")
	reader.sees(".pulse", "Live")
	reader.sees(`[aria-label="Blocking tuples"]`, "Only an admin sees its values")
	reader.expect("a reader is offered nothing of an admin's", `!one("#kill, #savepoint, gale-lookup, button.cpu")`)
	reader.press(`a[href^="#/log/"]`)
	reader.sees(".log", "level=")

	admin := as("ada:admin-password").visitTopology("blocked")
	admin.sees(`[aria-label="Blocking tuples"]`, "invoice-17")
	admin.press("#kill")
	admin.fill("[name=wait]", "0")
	admin.confirm()
	admin.sees("main", "This topology is not running")
}
