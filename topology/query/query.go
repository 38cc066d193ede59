// Package query lets other programs ask a running topology's state for one key. Mark the state:
//
//	var counts = state.NewValue[int64]("counts", query.By[string]())
//
// It then answers as the DRPC function TOPOLOGY:BOLT:STATE, over HTTP, to Storm's clients, and to [Get]:
//
//	count, found, err := query.Get[int64](ctx, client.Call, "words:count:counts", "wind")
//
// An answer is what the last checkpoint holds. So a query never holds a task up, and never shows what a crash could undo.
package query

import (
	"log/slog"
	"reflect"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/hub"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/queries"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
)

// By makes a value, a list or a map queryable by keys of type K, as the function TOPOLOGY:BOLT:STATE.
//
// K is the type of the field by which the bolt's input is grouped. For several fields it is a struct of them, in the grouping's
// order, and under a global grouping struct{}. In a stream's Process it is the type of the stream's keys.
func By[K any]() state.Option {
	return state.Option(keyed.Queryable(queries.Mark{Key: reflect.TypeFor[K](), Connect: connect}))
}

// Stream makes the operator that makes s queryable by its keys, as the function TOPOLOGY:OPERATOR, and returns s. A running
// total answers with its result so far, and a Lookup with its table's row. For a Process, give its states [By] instead.
func Stream[T any](s *stream.Stream[T]) *stream.Stream[T] {
	queries.MarkOperator(s, connect)
	return s
}

func connect(node, topology config.Config, local *calls.Local, log *slog.Logger) queries.Links {
	return links{hub.Open(node, topology, local, log)}
}

type links struct{ *hub.Hub }

func (l links) Offer(function string, epoch int64, handle func(string, queries.Call)) (stop func()) {
	return l.ServeQueries(function, epoch, func(call *hub.Call) { handle(call.Args, call) })
}
