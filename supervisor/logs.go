package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/web"
)

func (s *supervisor) serveLog(w http.ResponseWriter, r *http.Request) error {
	lines, err := strconv.Atoi(r.FormValue("lines"))
	if err != nil {
		lines = 1000
	}
	log, err := s.logs.Open(r.FormValue("file"), lines)
	if errors.Is(err, fs.ErrNotExist) {
		return web.WithStatus(http.StatusNotFound, s.explainAbsentLog(r.FormValue("file"), err))
	}
	if err != nil {
		return err
	}
	defer log.Close()
	return log.Copy(r.Context(), web.Stream(w), r.FormValue("follow") == "true")
}

// explainAbsentLog says what holds up the worker, if file is the log of an assigned one.
func (s *supervisor) explainAbsentLog(file string, absence error) error {
	for port, worker := range s.workers() {
		if file == (nodeapi.Log{TopologyID: worker.topologyID, Port: port}).File() {
			return errors.New(cmp.Or(s.slots[port].Holdup(), "the log was deleted, and the worker has yet to start another"))
		}
	}
	return fmt.Errorf("this supervisor has no such log: %w", absence)
}

func (s *supervisor) cleanLogs(ctx context.Context) {
	isLive := func(topologyID string, port int) bool {
		workers := s.workers()
		return workers == nil || workers[port].topologyID == topologyID
	}
	for ticks := time.Tick(config.LogCleanupInterval.Get(s.conf)); ; {
		if err := s.logs.Clean(config.LogAge.Get(s.conf), int64(config.AllLogsMB.Get(s.conf)*(1<<20)), isLive); err != nil {
			s.log.Warn("cannot remove some old logs", "error", err)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
