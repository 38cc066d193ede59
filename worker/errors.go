package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/zkstate"
)

const (
	// errorPause is the least time between two rounds of writing errors, however many there are.
	errorPause = time.Second
	// lastErrorsTime is how long a worker that is leaving tries to store those that are left.
	lastErrorsTime = 300 * time.Millisecond
)

// An errorStore counts a worker's errors, and adds the counts to those in ZooKeeper. Tasks never wait for ZooKeeper.
type errorStore struct {
	*errorCounts
	spec  launch.Worker
	state *zkstate.Client
	log   *slog.Logger
}

// errorCounts holds each component's errors until they are taken.
type errorCounts struct {
	// news has a value if an error has been counted since it was last read.
	news chan struct{}

	mu      sync.Mutex
	tallies map[string]*stats.Tally
}

type componentError struct {
	component string
	report    stats.ErrorReport
}

func newErrorStore(spec launch.Worker, state *zkstate.Client, log *slog.Logger) *errorStore {
	return &errorStore{spec: spec, state: state, log: log, errorCounts: newErrorCounts()}
}

func newErrorCounts() *errorCounts {
	return &errorCounts{news: make(chan struct{}, 1), tallies: map[string]*stats.Tally{}}
}

// forReaders returns the report without secrets or tuples' values, and with the worker's slot.
func (e componentError) forReaders(host string, port int) stats.ErrorReport {
	report := e.report
	report.Text = flow.WithoutValues(secret.Scrub(report.Text))
	report.Host, report.Port = host, port
	return report
}

func (s *errorStore) publish(component, text string) { s.count(component, text, false) }

func (s *errorCounts) count(component, text string, isCrash bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tallies[component] == nil {
		s.tallies[component] = new(stats.Tally)
	}
	s.tallies[component].Add(text, isCrash, time.Now())
	select {
	case s.news <- struct{}{}:
	default:
	}
}

func (s *errorCounts) take() (all []componentError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for component, tally := range s.tallies {
		for _, report := range tally.Take() {
			all = append(all, componentError{component, report})
		}
	}
	return all
}

// run stores errors until ctx ends. While some cannot be stored, the later ones go on being counted.
func (s *errorStore) run(ctx context.Context) {
	var unstored []componentError
	for ctx.Err() == nil {
		if len(unstored) == 0 {
			select {
			case <-s.news:
			case <-ctx.Done():
			}
			unstored = s.take()
		}
		unstored = s.store(ctx, unstored)
		_ = wait.For(ctx, errorPause) // the loop's condition sees the end of ctx
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastErrorsTime)
	defer cancel()
	s.store(last, append(unstored, s.take()...))
}

// store returns the errors that are worth another try.
func (s *errorStore) store(ctx context.Context, all []componentError) []componentError {
	for i, e := range all {
		report := e.forReaders(config.LocalHostname.Get(s.spec.Node), s.spec.Port)
		err := s.state.ReportError(ctx, s.spec.TopologyID, e.component, report)
		switch {
		case err == nil, errors.Is(err, zkstate.ErrGone):
		case ctx.Err() != nil, errors.Is(err, zkstate.ErrUnavailable):
			return all[i:]
		default:
			s.log.Warn("cannot store an error", "error", err)
		}
	}
	return nil
}
