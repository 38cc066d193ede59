//go:build linux && watching

package test

import (
	"encoding/json"
	"errors"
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

// startPrometheus has it scrape a UI, nimbus and two supervisors with the shipped settings. Holds waits for an expression
// to have a result.
func (o *operator) startPrometheus() (targets []string, holds func(expression string)) {
	o.Helper()
	targets = []string{o.startUI(), o.httpOf(o.Nimbus), o.httpOf(o.Supervisors[0]), o.httpOf(o.Supervisors[1])}
	shipped, err := os.ReadFile("../deploy/prometheus.yml")
	o.check(err)
	alerts, err := os.ReadFile("../deploy/alerts.yml")
	o.check(err)
	list := `targets: ["` + strings.ReplaceAll(strings.Join(targets, `", "`), "http://", "") + `"]`
	settings := regexp.MustCompile(`targets: .*`).ReplaceAllString(strings.Replace(string(shipped), "15s", "1s", 1), list)
	o.check(os.WriteFile(filepath.Join(o.Dir, "prometheus.yml"), []byte(settings), 0o600))
	o.check(os.WriteFile(filepath.Join(o.Dir, "alerts.yml"), alerts, 0o600))
	address := network.Address("127.0.0.1", testenv.FreePort(o.T))
	testenv.StartCommand(o.T, exec.Command("prometheus", "--config.file", filepath.Join(o.Dir, "prometheus.yml"),
		"--storage.tsdb.path", o.TempDir(), "--web.listen-address", address)).Await("Server is ready")
	return targets, func(expression string) {
		o.Helper()
		o.eventually(expression, func() bool {
			var answer struct{ Data struct{ Result []any } }
			o.check(json.Unmarshal([]byte(o.get("http://"+address+"/api/v1/query?query="+url.QueryEscape(expression))), &answer))
			return len(answer.Data.Result) > 0
		})
	}
}

func TestPrometheusScrapesExactFiguresFromFixedTargets(t *testing.T) {
	o := startCluster(t, 1, 1)
	targets, holds := o.startPrometheus()
	o.startShop()
	holds(`sum(gale_daemon_healthy) == 4 and sum(gale_worker_up) == 2 and sum(gale_cluster_slots_used) == 2 and sum(gale_nimbus_leader) == 1`)
	holds(`gale_bolt_queued_tuples{component="enrich"} > 0 and on() gale_spout_pending_tuples > 0`)
	holds(`gale_task_restarts_total{component="fraud-check"} > 0 and on() gale_spout_failures_total{cause="fraud-check"} > 0`)
	holds(`histogram_quantile(0.5, sum by (le) (gale_spout_complete_latency_seconds_bucket)) > 0.005`)

	o.succeeds(o.storm("deactivate", "shop"))
	holds(`sum(gale_spout_pending_tuples) == 0 and sum(gale_tuples_emitted_total{component="orders"}) == sum(gale_spout_acked_total) + sum(gale_spout_failed_total)`)
	holds(`sum(gale_task_metric{name="seen",component="enrich"}) == sum(gale_bolt_executed_total{component="store"})`)
	holds(`sum(gale_spout_complete_latency_seconds_count) == sum(gale_spout_acked_total)`)

	o.lintMetrics(targets)
}

// lintMetrics returns all that the targets serve.
func (o *operator) lintMetrics(targets []string) (served string) {
	o.Helper()
	for _, target := range targets {
		lint := exec.CommandContext(o.deadline(), "promtool", "check", "metrics")
		text := o.get(target + "/metrics")
		lint.Stdin, served = strings.NewReader(text), served+text
		o.succeeds(lint)
	}
	return served
}

func TestPrometheusAnswersEveryQueryOfTheDashboard(t *testing.T) {
	o := startCluster(t, 1, 1)
	targets, holds := o.startPrometheus()
	o.startWatched()
	holds(`gale_state_keys{component="count"} == 21 and on() gale_source_backlog_records == 7 and on() gale_checkpoint_copies == 2`)
	holds(`gale_problems{topology="watched",kind="sink_failing",severity="critical",component="out"}`)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text, err := os.ReadFile("../deploy/grafana.json")
	o.check(errors.Join(err, json.Unmarshal(text, &dashboard)))
	variables := strings.NewReplacer("$topology", "watched", "$__rate_interval", "1m")
	queries := 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			holds(variables.Replace(target.Expr))
			queries++
		}
	}
	o.equal("queries", queries, strings.Count(string(text), `"expr"`))

	served := o.lintMetrics(targets)
	alerts, err := os.ReadFile("../deploy/alerts.yml")
	o.check(err)
	for _, name := range regexp.MustCompile(`gale_\w+`).FindAllString(string(alerts)+string(text), -1) {
		if name != "gale_kafka_lag" && name != "gale_certificate_expiry_timestamp_seconds" { // these need Kafka, and TLS
			o.mentions(served, "\n"+name)
		}
	}
}
