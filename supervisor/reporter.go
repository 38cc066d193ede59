package supervisor

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/zkstate"
)

// maxQueuedReports bounds the errors that wait for ZooKeeper.
const maxQueuedReports = 64

// A reporter writes errors to ZooKeeper, so that no slot has to wait for it.
type reporter struct {
	state *zkstate.Client
	host  string
	log   *slog.Logger
	queue chan topologyError
}

type topologyError struct {
	topologyID string
	stats.ErrorReport
}

func (r *reporter) report(topologyID string, port int, text, headline string) {
	r.log.Error("a slot has failed", "port", port, "topology", topologyID, "error", text)
	r.enqueue(topologyID, port, text, headline)
}

// reportBlob is for a failure that belongs to no slot.
func (r *reporter) reportBlob(topologyID, text string) {
	r.log.Error("a blob is out of date", "topology", topologyID, "error", text)
	r.enqueue(topologyID, 0, text, "")
}

func (r *reporter) enqueue(topologyID string, port int, text, headline string) {
	report := stats.ErrorReport{Text: text, Time: time.Now(), Host: r.host, Port: port}
	report.Crash, report.Headline = strings.HasPrefix(text, stats.WorkerDeath), headline
	select {
	case r.queue <- topologyError{topologyID, report}:
	default:
		r.log.Warn("too many errors await ZooKeeper: that one is only in this log", "topology", topologyID)
	}
}

func (r *reporter) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case e := <-r.queue:
			err := r.state.ReportError(ctx, e.topologyID, zkstate.SystemComponent, e.ErrorReport)
			if err != nil && ctx.Err() == nil && !errors.Is(err, zkstate.ErrGone) {
				r.log.Warn("cannot add to the topology's errors", "topology", e.topologyID, "report", e.Summary(), "error", err)
			}
		}
	}
}
