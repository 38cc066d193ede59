package supervisor

import (
	"context"
	"encoding/json"
	"strconv"
	"sync"
	"time"

	"github.com/galestream/gale/internal/metrics"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/web"
)

// reportTimeout is how long a frozen worker can delay a scrape.
const reportTimeout = 3 * time.Second

// collect asks each worker at the moment of the scrape, so that figures are exact and cost nothing in between.
func (s *supervisor) collect(out web.Samples) {
	ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
	defer cancel()
	workers := s.workers()
	out.Gauge("supervisor_slots", "Slots that the supervisor has.", float64(len(s.self.Ports)))
	out.Gauge("supervisor_slots_used", "Slots that are assigned.", float64(len(workers)))
	var asking sync.WaitGroup
	for port, w := range workers {
		asking.Go(func() {
			topology := nodeapi.NameOf(w.topologyID)
			labels := []string{"topology", topology, "port", strconv.Itoa(port)}
			report, err := s.reportOf(ctx, w)
			out.Flag("worker_up", "Whether an assigned worker answers.", err == nil, labels...)
			out.Counter("worker_restarts", "Times that the supervisor has started the worker again.", float64(s.slots[port].Restarts()), labels...)
			if err != nil {
				return
			}
			metrics.Worker(out, topology, port, report)
		})
	}
	asking.Wait()
}

func (s *supervisor) reportOf(ctx context.Context, w assignedWorker) (report nodeapi.Report, _ error) {
	body, err := s.ask(ctx, w, nodeapi.ReportPath, nil)
	if err != nil {
		return report, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&report)
	return report, err
}
