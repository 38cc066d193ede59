// Package roll remembers which daemons have left a cluster. ZooKeeper forgets one as soon as its session ends.
package roll

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/galestream/gale/internal/diagnosis"
)

const (
	// memory is how long a daemon is missed, before it is taken to have been retired.
	memory = 24 * time.Hour
	// maxMissed limits the list where machines come and go. Those that left last are kept.
	maxMissed = 100
)

// A Daemon is one that is present. It is the same as another with its role and either its id or its address.
type Daemon struct {
	Role, ID, Host string
	Port           int
}

func (d Daemon) isSame(other Daemon) bool {
	return d.Role == other.Role && (d.ID == other.ID || d.Host == other.Host && d.Port == other.Port)
}

type absence struct {
	Daemon
	since time.Time
}

// A Roll is safe for concurrent use.
type Roll struct {
	mu      sync.Mutex
	present []Daemon
	missed  []absence
}

// Recall adds a daemon that an earlier nimbus knew of. Left is when it went, or zero if it was present.
func (r *Roll) Recall(d Daemon, left, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if left.IsZero() {
		left = now
	}
	isKnown := slices.ContainsFunc(r.missed, func(a absence) bool { return a.isSame(d) })
	if !isKnown && !slices.ContainsFunc(r.present, d.isSame) {
		r.missed = append(r.missed, absence{d, left})
	}
}

// Call takes the daemons that are present now, and returns those that are missed, the last to leave first. It forgets
// those that are retired.
func (r *Roll) Call(present []Daemon, isRetired func(Daemon) bool, now time.Time) (stopped []diagnosis.StoppedDaemon) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(present, r.present) {
		isPresent := make(map[Daemon]bool, len(present))
		for _, d := range present {
			isPresent[d] = true
		}
		for _, d := range r.present {
			if !isPresent[d] {
				r.missed = append(r.missed, absence{d, now})
			}
		}
		r.present = present
	}
	r.missed = slices.DeleteFunc(r.missed, func(a absence) bool {
		return isRetired(a.Daemon) || now.Sub(a.since) > memory || slices.ContainsFunc(present, a.isSame)
	})
	slices.SortFunc(r.missed, func(a, b absence) int { return cmp.Or(b.since.Compare(a.since), cmp.Compare(a.ID, b.ID)) })
	r.missed = r.missed[:min(len(r.missed), maxMissed)]
	for _, a := range r.missed {
		stopped = append(stopped, diagnosis.StoppedDaemon{Role: a.Role, ID: a.ID, Host: a.Host, Port: a.Port, Ago: max(0, now.Sub(a.since))})
	}
	return stopped
}

// Known returns the daemons that are missed, each with the time when it left, and those that are present, with the zero time.
func (r *Roll) Known() map[Daemon]time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := map[Daemon]time.Time{}
	for _, a := range r.missed {
		known[a.Daemon] = a.since
	}
	for _, d := range r.present {
		known[d] = time.Time{}
	}
	return known
}
