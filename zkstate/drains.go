package zkstate

import (
	"context"
	"fmt"
	"maps"
	"time"
)

// drainsNode lists the hosts that operators have taken out of service.
const drainsNode = "drains"

// Drains has the time at which each drained host was taken out of service. It goes by host, so that a machine stays
// drained when its disk is wiped and its supervisor has a new id.
type Drains map[string]time.Time

// Has reports whether a host is drained.
func (d Drains) Has(host string) bool {
	_, isDrained := d[host]
	return isDrained
}

type drainsRecord struct {
	Version int    `json:"version"`
	Hosts   Drains `json:"hosts"`
}

// A Handover is how far a drained supervisor has got with copying its state to others.
type Handover struct {
	// Drain is the host's time in [Drains], which tells this drain from an earlier one.
	Drain time.Time `json:"drain"`
	// Done says that no worker runs here, and that all the files of state which are here are also safe elsewhere.
	Done bool `json:"done,omitempty"`
	// Problem is what holds it up, if anything does.
	Problem string `json:"problem,omitempty"`
}

// InService reports whether s takes new workers and copies of state.
func (s Supervisor) InService() bool { return !s.Drained && s.Progress.Unhealthy == "" }

// Drains reads the drained hosts. Only a change since the last call costs a request. The caller must not change them.
func (c *Client) Drains(ctx context.Context) (Drains, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	return l.drains(ctx)
}

func (l *link) drains(ctx context.Context) (Drains, error) {
	stored, err := watchRecord[drainsRecord](ctx, l, l.paths.of(drainsNode))
	if err != nil || stored.record == nil {
		return nil, err
	}
	return stored.record.Hosts, nil
}

// supervisors reads those that are registered, in order of id, and marks the drained.
func (l *link) supervisors(ctx context.Context) ([]Supervisor, Drains, error) {
	nodes, err := watchFolder[Supervisor](ctx, l, l.paths.of(supervisorsDir))
	if err != nil {
		return nil, nil, err
	}
	drains, err := l.drains(ctx)
	if err != nil {
		return nil, nil, err
	}
	supervisors := sortedRecords(nodes)
	for i, s := range supervisors {
		supervisors[i].Drained = drains.Has(s.Host)
	}
	return supervisors, drains, nil
}

// SetDrained takes a host out of service, or returns it. Calls must not overlap.
func (l *Leader) SetDrained(ctx context.Context, host string, drained bool) error {
	at := l.link.paths.of(drainsNode)
	stored, err := readOnce[drainsRecord](ctx, l.link, at)
	if err != nil {
		return err
	}
	hosts := Drains{}
	if stored.record != nil {
		if stored.record.Version > recordVersion {
			return fmt.Errorf("the znode %s was written by a later version of Gale: use that", at)
		}
		maps.Copy(hosts, stored.record.Hosts)
	}
	if hosts.Has(host) == drained {
		return nil
	}
	delete(hosts, host)
	if drained {
		hosts[host] = time.Now()
	}
	return l.put(ctx, at, drainsRecord{recordVersion, hosts}, stored.exists)
}
