//go:build linux

package test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/testenv"
)

// startWatched runs testdata/watched on two workers.
func (o *operator) startWatched() {
	o.Helper()
	o.succeeds(o.storm("jar", o.build("test/testdata/watched"), "watched", "watched", "--troubles", o.Dir, "-c", "topology.workers=2"))
}

// awaitAll waits until a text matches every pattern at once.
func (u user) awaitAll(read func() string, patterns ...string) {
	u.Helper()
	var text string
	defer func() {
		if u.Failed() {
			u.Log(text)
		}
	}()
	u.eventually(strings.Join(patterns, " and "), func() bool {
		text = read()
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return !regexp.MustCompile("(?m)" + pattern).MatchString(text) })
	})
}

func TestDescribeRESTAndMetricsTellTheSameOfStateTimeAndTrouble(t *testing.T) {
	o := startCluster(t, 1, 1)
	ui := o.startUI()
	o.startWatched()
	page := ui + "/api/gale/topologies/" + o.info("watched").ID
	described := func() string { return o.succeeds(o.storm("describe", "watched")) }
	metrics := func() string { return o.get(o.httpOf(o.Nimbus) + "/metrics") }
	at := func(url string) func() string { return func() string { return o.get(url) } }

	o.awaitAll(at(page), `"keys":21,"keys_estimated":false,"bytes":[1-9]`, `"backlog":\{"records":7,"bytes":700\}`, `"undelivered":[1-9]`, `"copies":2`,
		`"count":20,"crash":false,[^}]*"text":"no referrer"`, `"count":1,"crash":true,[^}]*agent.go:7`, `"age":\d`, `"workers_wanted":2`)
	o.awaitAll(described, `^PROBLEM: out has \d+ undelivered rows: .*connection refused`, `Copies: 2`, `^count +21 `, `^clicks .* 7 records`,
		`^Watermark: .* 1h0m\ds behind .* of clicks, which waits for partition 3`, `^count +\d+ +[3-6]\d% +"robot"`, `^count +20 .* no referrer`,
		`^Spouts' tuples: [1-9][\d.]* emitted/s`)
	o.awaitAll(metrics, `^gale_state_keys\{component="count".* 21$`, `^gale_watermark_lag_seconds\{component="count".* 360\d`, `kind="sink_failing"`)
	o.mentions(o.succeeds(o.storm("logs", "watched")), "agent.go:7")

	o.mentions(o.get(page+"/state?component=count&key=robot"), `"key":["robot"]`)
	for _, want := range []int{http.StatusOK, http.StatusBadRequest} { // the name is then taken
		status, answer := o.request(http.MethodPost, page+"/savepoints", `{"name":"before"}`)
		o.equal(answer, status, want)
	}
	o.mentions(o.succeeds(o.storm("state", "get", "watched", "count", "counts", "robot", "--savepoint", "before")), "1 entries")
	status, answer := o.request(http.MethodPost, strings.Replace(page, "gale/topologies", "v1/topology", 1)+"/rebalance/0", `{"rebalanceOptions":{"numWorkers":99999999999}}`)
	o.equal(answer, status, http.StatusBadRequest)

	tapped := o.succeeds(o.storm("tap", "watched", "count", "--where", "user=user7", "--where", "number>20", "-n", "2"))
	o.equal(tapped, strings.Count(tapped, `"user7"`), 2)
	o.mentions(tapped, "received by count; agent is bytes, shown as text")
	o.equal("a mark that reverses the line is printed", strings.Contains(tapped, "\u202e"), false)
	o.mentions(o.fails(o.storm("tap", "watched", "count", "--where", "usr=x")), `no field "usr"`, `"user"`)

	o.check(os.WriteFile(filepath.Join(o.Dir, "block"), nil, 0o600))
	o.awaitAll(described, `^PROBLEM: Task \d of count cannot get past a tuple from clicks.*no such account`, `^count +\d +\[mallory `)
	o.equal("mentions of the blocking tuple", strings.Count(described(), "tried for ever"), 1)
	o.mentions(o.get(page+"/values"), "mallory", "robot")
	if open := o.get(page) + metrics() + o.succeeds(o.storm("logs", "watched")); strings.Contains(open, "mallory") || strings.Contains(open, "robot") {
		t.Errorf("a reader is shown users' values: %s", open)
	}

	o.check(os.WriteFile(filepath.Join(o.Dir, "die"), nil, 0o600))
	o.awaitAll(metrics, `kind="worker_dying",severity="critical"`)
	o.awaitAll(described, `^PROBLEM: Workers keep dying.*status 3`)
	o.awaitAll(at(ui+"/api/gale/cluster"), `"kind":"worker_dying","severity":"critical"[^}]*"topology":"watched"`)
}

func TestAStoppedSupervisorIsNamedFirstAndEndsNoTap(t *testing.T) {
	o := startCluster(t, 1, 1)
	ui := o.startUI()
	o.startShop()
	tap := testenv.StartCommand(t, o.storm("tap", "shop", "orders"))
	tap.Await("gift wrap")
	stopped := o.Supervisors[1]
	kinds := func() (found string) {
		var cluster struct{ Problems []diagnosis.Problem }
		o.check(json.Unmarshal([]byte(o.get(ui+"/api/gale/cluster")), &cluster))
		for _, problem := range cluster.Problems {
			found += problem.Kind + " "
		}
		return found
	}
	kinds() // nimbus has now seen both

	o.check(stopped.Stop(o.deadline(), syscall.SIGTERM))
	o.awaitAll(kinds, `^unsupervised .*supervisor_stopped`)
	o.mentions(o.succeeds(o.storm("describe", "shop")), "PROBLEM: No supervisor is running for the worker at "+stopped.Host, "The supervisor at "+stopped.Host)
	o.mentions(o.get(o.httpOf(o.Nimbus)+"/metrics"), `kind="supervisor_stopped"`)
	o.awaitAll(func() string { return o.get(ui + "/api/gale/topologies/" + o.info("shop").ID) }, `"cluster_problems":\[\{"kind":"supervisor_stopped"`)
	tap.Await("some tuples are not shown")
	shown := len(tap.Stdout())
	o.eventually("more tuples", func() bool { return len(tap.Stdout()) > shown })
	o.mentions(o.succeeds(o.storm("profile", "shop", "--kind", "goroutine")), "== "+o.Supervisors[0].Host)

	o.check(stopped.Start())
	o.eventually("the problems to go", func() bool { return !strings.Contains(kinds(), "supervis") })

	o.check(o.Nimbus.Stop(o.deadline(), syscall.SIGKILL))
	o.awaitAll(func() string {
		_, answer := o.request(http.MethodGet, ui+"/api/gale/cluster", "")
		return answer
	}, "503 Service Unavailable")
}
