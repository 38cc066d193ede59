//go:build linux && watching

package test

import (
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
)

func TestTheAlertsFireForTroubleAlone(t *testing.T) {
	t.Parallel()
	u := user{t}
	u.succeeds(exec.CommandContext(u.deadline(), "promtool", "check", "config", "../deploy/prometheus.yml"))
	u.succeeds(exec.CommandContext(u.deadline(), "promtool", "test", "rules", "testdata/alerts_test.yml"))
}

func TestPrometheusScrapesExactFiguresFromFixedTargets(t *testing.T) {
	o := startCluster(t, 1, 1)
	targets := []string{o.startUI(), o.httpOf(o.Nimbus), o.httpOf(o.Supervisors[0]), o.httpOf(o.Supervisors[1])}
	shipped, err := os.ReadFile("../deploy/prometheus.yml")
	o.check(err)
	alerts, err := os.ReadFile("../deploy/alerts.yml")
	o.check(err)
	list := `targets: ["` + strings.ReplaceAll(strings.Join(targets, `", "`), "http://", "") + `"]`
	settings := regexp.MustCompile(`targets: .*`).ReplaceAllString(strings.Replace(string(shipped), "15s", "1s", 1), list)
	o.check(os.WriteFile(filepath.Join(o.Dir, "prometheus.yml"), []byte(settings), 0o600))
	o.check(os.WriteFile(filepath.Join(o.Dir, "alerts.yml"), alerts, 0o600))
	address := network.Address("127.0.0.1", testenv.FreePort(t))
	testenv.StartCommand(t, exec.Command("prometheus", "--config.file", filepath.Join(o.Dir, "prometheus.yml"),
		"--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)).Await("Server is ready")
	holds := func(expression string) {
		t.Helper()
		o.eventually(expression, func() bool {
			var answer struct{ Data struct{ Result []any } }
			o.check(json.Unmarshal([]byte(o.get("http://"+address+"/api/v1/query?query="+url.QueryEscape(expression))), &answer))
			return len(answer.Data.Result) > 0
		})
	}

	o.startShop()
	holds(`sum(gale_daemon_healthy) == 4 and sum(gale_worker_up) == 2 and sum(gale_cluster_slots_used) == 2 and sum(gale_nimbus_leader) == 1`)
	holds(`gale_bolt_queued_tuples{component="enrich"} > 0 and on() gale_spout_pending_tuples > 0`)
	holds(`gale_task_restarts_total{component="fraud-check"} > 0 and on() gale_spout_failures_total{cause="fraud-check"} > 0`)
	holds(`histogram_quantile(0.5, sum by (le) (gale_spout_complete_latency_seconds_bucket)) > 0.005`)

	o.succeeds(o.storm("deactivate", "shop"))
	holds(`sum(gale_spout_pending_tuples) == 0 and sum(gale_tuples_emitted_total{component="orders"}) == sum(gale_spout_acked_total) + sum(gale_spout_failed_total)`)
	holds(`sum(gale_task_metric{name="seen",component="enrich"}) == sum(gale_bolt_executed_total{component="store"})`)
	holds(`sum(gale_spout_complete_latency_seconds_count) == sum(gale_spout_acked_total)`)

	var served string
	for _, target := range targets {
		lint := exec.CommandContext(o.deadline(), "promtool", "check", "metrics")
		text := o.get(target + "/metrics")
		lint.Stdin, served = strings.NewReader(text), served+text
		o.succeeds(lint)
	}
	for _, name := range regexp.MustCompile(`gale_\w+`).FindAllString(string(alerts), -1) {
		if name != "gale_kafka_lag" && name != "gale_certificate_expiry_timestamp_seconds" { // these need Kafka, and TLS
			o.mentions(served, "# TYPE "+name+" ")
		}
	}
}
