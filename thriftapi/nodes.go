package thriftapi

import (
	"context"
	"slices"
	"strings"

	"github.com/galestream/gale/thriftapi/internal/wire"
)

// Nodes is the part of a [Nimbus] that takes machines out of service.
type Nodes interface {
	// SetDrained takes a host's name or a supervisor's id, and returns the host. It does not wait for anything to move.
	SetDrained(ctx context.Context, node string, drained bool) (host string, _ error)
}

// A Drain is a host that an operator has taken out of service.
type Drain struct {
	Host  string
	Stage DrainStage
	// WaitsFor says, in words, what is still to happen while it is [Draining].
	WaitsFor []string
}

// CannotCopyState begins a line of [Drain.WaitsFor] whose rest says why the host's state cannot be copied.
const CannotCopyState = "its state cannot be copied yet: "

// A DrainStage says how far a [Drain] has got.
type DrainStage string

const (
	// Draining hosts still have workers, or copies of state that others lack.
	Draining DrainStage = "draining"
	// Drained hosts may be switched off.
	Drained DrainStage = "drained"
	// Stopped hosts have no workers, and no supervisor that could say whether they hold state.
	Stopped DrainStage = "stopped"
)

func encodeDrain(d Drain) *wire.Drain {
	return &wire.Drain{Host: d.Host, Stage: string(d.Stage), WaitsFor: d.WaitsFor}
}

func decodeDrain(d *wire.Drain) Drain {
	return Drain{Host: d.Host, Stage: DrainStage(d.Stage), WaitsFor: d.WaitsFor}
}

func (s service) SetDrained(ctx context.Context, node string, drained bool) (string, error) {
	return s.nimbus.SetDrained(ctx, node, drained)
}

// SetDrained is [Nodes.SetDrained].
func (c *Client) SetDrained(ctx context.Context, node string, drained bool) (host string, _ error) {
	return ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (string, error) {
		return nimbus.SetDrained(ctx, node, drained)
	})
}

// DrainOf returns the drain of a host, if it has one.
func (c Cluster) DrainOf(host string) (_ Drain, isDrained bool) {
	i := slices.IndexFunc(c.Drains, func(d Drain) bool { return d.Host == host })
	if i < 0 {
		return Drain{}, false
	}
	return c.Drains[i], true
}

// ServiceOf says whether a supervisor is "in service", "unhealthy", "draining" or "drained". The reason has its failing
// checks, and what its drain waits for.
func (c Cluster) ServiceOf(s SupervisorSummary) (service, reason string) {
	service = "in service"
	var reasons []string
	if s.Unhealthy != "" {
		service, reasons = "unhealthy", []string{s.Unhealthy}
	}
	if drain, isDrained := c.DrainOf(s.Host); isDrained {
		service, reasons = string(drain.Stage), append(reasons, drain.WaitsFor...)
	}
	return service, strings.Join(reasons, "; ")
}
