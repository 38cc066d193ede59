package supervisor

import (
	"maps"
	"slices"
	"sync"

	"github.com/galestream/gale/zkstate"
)

// progress is what nimbus is told of the slots, the alternate files and the machine. It is safe for concurrent use.
type progress struct {
	publish func(zkstate.Progress)

	mu      sync.Mutex
	failing map[int]zkstate.Failure
	// alternates has, by id, the outcome of each one's latest fetch.
	alternates map[string]error
	unhealthy  string
	handover   zkstate.Handover
}

func newProgress(publish func(zkstate.Progress)) *progress {
	return &progress{publish: publish, failing: map[int]zkstate.Failure{}, alternates: map[string]error{}}
}

func (p *progress) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	now := zkstate.Progress{Failing: maps.Clone(p.failing), Unfetched: map[string]string{}, Unhealthy: p.unhealthy, Handover: p.handover}
	for _, id := range slices.Sorted(maps.Keys(p.alternates)) {
		if err := p.alternates[id]; err != nil {
			now.Unfetched[id] = zkstate.Abridge(err.Error(), zkstate.MaxProblemBytes)
		} else {
			now.Fetched = append(now.Fetched, id)
		}
	}
	p.publish(now)
}

// setFailure takes the zero Failure for none.
func (p *progress) setFailure(port int, failure zkstate.Failure) {
	failure.Problem = zkstate.Abridge(failure.Problem, zkstate.MaxProblemBytes)
	p.update(func() {
		p.failing[port] = failure
		if failure.Count == 0 {
			delete(p.failing, port)
		}
	})
}

// setUnhealthy takes "" for a healthy machine.
func (p *progress) setUnhealthy(reason string) {
	p.update(func() { p.unhealthy = zkstate.Abridge(reason, zkstate.MaxProblemBytes) })
}

func (p *progress) isUnhealthy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.unhealthy != ""
}

func (p *progress) setHandover(handover zkstate.Handover) {
	p.update(func() { p.handover = handover })
}
