//go:build linux

package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

// A loner is a program that runs its topology by itself.
type loner struct {
	user
	*testenv.Command
	url string
}

func (u user) commandAlone(pkg string, args ...string) *exec.Cmd {
	command := exec.Command(u.build(pkg), args...)
	command.Env = testenv.EnvironWithSettings(u, "")
	return command
}

var servingLine = regexp.MustCompile(`Serving \S+ at (\S+)\n`)

func (u user) runAlone(pkg string, args ...string) loner {
	u.Helper()
	process := testenv.StartCommand(u, u.commandAlone(pkg, append(args, "--gale-http", "127.0.0.1:0")...))
	process.Await(" in local mode, not on a cluster")
	return loner{u, process, servingLine.FindStringSubmatch(process.Output())[1]}
}

// metric adds up the samples of one name.
func (l loner) metric(name string) (sum float64) {
	for line := range strings.Lines(l.get(l.url + "/metrics")) {
		if strings.HasPrefix(line, name+"{") {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			l.check(err)
			sum += value
		}
	}
	return sum
}

func (l loner) awaitHealth(want int) (reason string) {
	l.Helper()
	l.eventually(fmt.Sprint("/health to answer ", want), func() bool {
		var status int
		status, reason = l.request(http.MethodGet, l.url+"/health", "")
		return status == want
	})
	return reason
}

func (l loner) kill() {
	l.Signal(syscall.SIGKILL)
	l.Expect(-1)
}

var metricName = regexp.MustCompile(`(?m)^# TYPE gale_(\S+)`)

func metricNames(text string) (names []string) {
	for _, match := range metricName.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

func TestOneProcessIsExactThroughKillsAndThenOnACluster(t *testing.T) {
	const program = "test/testdata/fleet"
	o := startCluster(t, 1, 1)
	f, state := newFleet(o.user), filepath.Join(t.TempDir(), "state")
	start := func() loner { return o.runAlone(program, "fleet", "--dir", f.dir, "--gale-state", state) }

	// The last hour's window is always open, so each start must find its sums, and where each file was read to.
	var want []string
	hour, open := 0, f.drive(0)
	driveOn := func() {
		hour++
		want, open = append(want, open...), f.drive(hour)
		slices.Sort(want)
	}
	hasAllRows := func() bool { return len(f.written()) >= len(want) }
	for range 2 {
		for _, isTime := range []func(loner) bool{
			func(loner) bool { return true },
			func(l loner) bool { return l.metric("gale_bolt_executed_total") > 0 },
			func(loner) bool { return hasAllRows() }, // the rows are written, which no checkpoint knows yet
		} {
			driveOn()
			process := start()
			o.eventually("the moment to kill", func() bool { return isTime(process) })
			process.kill()
		}
		o.equal("rows", f.written(), want)
	}

	driveOn()
	process := start()
	o.eventually("the rows", hasAllRows)
	process.awaitHealth(http.StatusOK)
	o.eventually("the figures of the state", func() bool {
		return process.metric("gale_checkpoint_number") > 0 && process.metric("gale_state_keys") > 0
	})
	names := metricNames(o.get(process.url + "/metrics"))
	o.mentions(strings.Join(names, " "), "daemon_healthy", "worker_memory_bytes", "tuples_emitted_total")
	o.mentions(o.fails(o.storm("state", "restore", "t", "--from", state)), "once its program has stopped")

	// It leaves with rows that it may or may not have written.
	driveOn()
	o.eventually("the rows", hasAllRows)
	process.kill()
	o.mentions(o.succeeds(o.storm("state", "restore", "t", "--from", state, "--move")), "starts from checkpoint")
	o.mentions(o.fails(o.storm("jar", o.build(program), "fleet", "t", "--dir", f.dir, "--filter")), "other parameters")
	o.mentions(o.succeeds(o.storm("jar", o.build(program), "fleet", "t", "--dir", f.dir)), "Resuming the state of t")
	driveOn()
	o.eventually("the cluster's rows", hasAllRows)
	o.equal("rows", f.written(), want)

	// A problem is listed only while there is one.
	names = slices.DeleteFunc(names, func(name string) bool { return name == "problems" })
	o.eventually("the cluster to have all of the metrics "+strings.Join(names, " "), func() bool {
		for _, node := range o.Nodes() {
			theirs := metricNames(o.get(o.httpOf(node) + "/metrics"))
			names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(theirs, name) })
		}
		return len(names) == 0
	})
}

func TestOnlyAProgramThatImportsTheUICarriesIt(t *testing.T) {
	t.Parallel()
	u := user{t}
	page, err := os.ReadFile("../ui/assets/page.html")
	u.check(err)
	for pkg, want := range map[string]bool{"examples": true, "test/testdata/fleet": false} {
		program, err := os.ReadFile(u.build(pkg))
		u.check(err)
		u.equal(pkg+" has the page", bytes.Contains(program, page), want)
		u.equal(pkg+" has the UI's code", bytes.Contains(program, []byte("gale/ui/internal/watch.")), want)
	}

	process := u.runAlone("test/testdata/fleet", "fleet", "--dir", newFleet(u).dir)
	status, answer := u.request(http.MethodGet, process.url, "")
	u.equal("status", status, http.StatusNotFound)
	u.mentions(answer, "add import _", "github.com/galestream/gale/ui")
	process.Signal(syscall.SIGTERM)
	process.Expect(0)
}

func TestOneProcessShowsItsBottleneckAndErrorsButNoSecret(t *testing.T) {
	t.Parallel()
	u := user{t}
	const password = "hunter2-in-one-process"
	process := u.runAlone("test/probe", "shop", "--notes", filepath.Join(t.TempDir(), "notes"),
		"--api-password", password, "--remark", "paid with "+password, "-c", "shop.token="+password)
	u.mentions(u.get(process.url), "<html")

	var cluster struct {
		Alone      bool
		Topologies []struct{ ID string }
	}
	u.check(json.Unmarshal([]byte(u.get(process.url+"/api/gale/cluster")), &cluster))
	if !cluster.Alone || len(cluster.Topologies) != 1 {
		t.Fatalf("got %+v", cluster)
	}
	var text string
	var page struct {
		Admin   bool
		Errors  []struct{ Component, Text string }
		Insight struct{ Bottleneck struct{ Component string } }
	}
	u.eventually("the slow bolt and the panic", func() bool {
		text = u.get(process.url + "/api/gale/topologies/" + cluster.Topologies[0].ID)
		u.check(json.Unmarshal([]byte(text), &page))
		return page.Insight.Bottleneck.Component == "enrich" && len(page.Errors) > 0
	})
	u.mentions(page.Errors[0].Component+": "+page.Errors[0].Text, "fraud-check: ", "cannot score an order", "scoreOrder")
	u.mentions(text, `"shop.token":"*****"`)
	if strings.Contains(text, password) || page.Admin {
		t.Errorf("the page has the password, or offers what only a cluster can do:\n%s", text)
	}
	status, _ := u.request(http.MethodGet, process.url+"/api/gale/topologies/other-1-1", "")
	u.equal("another topology's status", status, http.StatusNotFound)
}

func TestOneProcessWithAStuckTaskIsUnhealthyButLive(t *testing.T) {
	t.Parallel()
	u := user{t}
	process := u.runAlone("test/probe", "hanging", "--notes", filepath.Join(t.TempDir(), "notes"), "-c", "gale.task.stuck.secs=0.2")
	defer process.kill()
	u.eventually("/health to name the problem", func() bool {
		return strings.Contains(process.awaitHealth(http.StatusServiceUnavailable), ": stuck")
	})
	u.equal("liveness", u.get(process.url+"/health/live"), "ok\n")
}

func TestOneProcessRefusesAnAddressThatItCannotUse(t *testing.T) {
	t.Parallel()
	u := user{t}
	dir := newFleet(u).dir
	taken := strings.TrimPrefix(u.runAlone("test/testdata/fleet", "fleet", "--dir", dir).url, "http://")
	for want, args := range map[string][]string{
		"write HOST:PORT":        {"--gale-http", "8080"},
		"other machines could":   {"--gale-http", ":0"},
		"address already in use": {"--gale-http", taken},
		"is for local mode":      {"named", "--gale-http", "127.0.0.1:0"},
	} {
		u.mentions(u.fails(u.commandAlone("test/testdata/fleet", append([]string{"fleet", "--dir", dir}, args...)...)), "--gale-http", want)
	}
}
