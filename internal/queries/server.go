package queries

import (
	"context"
	"log/slog"
	"reflect"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/config"
)

// A worker reaches DRPC through these types, and only package topology/query supplies them. So a bundle without queries
// links none of DRPC.

// Connect opens a worker's links to the DRPC servers. Its arguments are those of hub.Open.
type Connect func(node, topology config.Config, local *calls.Local, log *slog.Logger) Links

// Links are a hub.Hub.
type Links interface {
	// Offer is the hub's ServeQueries.
	Offer(function string, epoch int64, handle func(args string, call Call)) (stop func())
	Retire(function string)
	Problem() error
	Close() error
}

// A Call is a hub.Call.
type Call interface {
	Context() context.Context
	Answer(result string) error
	Fail(err error)
	Redirect(function string)
	Postpone()
}

// A Mark makes a state queryable by keys of a type.
type Mark struct {
	Key     reflect.Type
	Connect Connect
}

// A Marker is embedded in a public type whose state can be made queryable, to hide from users how.
type Marker struct{ mark func(Connect) }

// NewMarker returns one for which [MarkOperator] calls mark.
func NewMarker(mark func(Connect)) Marker { return Marker{mark} }

func (m Marker) marker() Marker { return m }

// MarkOperator makes the state behind a value that embeds a [Marker] queryable.
func MarkOperator(operator interface{ marker() Marker }, connect Connect) {
	operator.marker().mark(connect)
}
