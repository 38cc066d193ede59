package main

import (
	"context"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/topology/query"
)

// query times queries of a state that two workers share, so half of them are redirected. Each asks for another key.
func (b *bench) query(ctx context.Context) error {
	return b.timeFunction(ctx, "stored", 2, func(ctx context.Context, client calls.Caller, key string) (string, error) {
		value, _, err := query.Get[string](ctx, client.Call, "stored:marked", key)
		return value, err
	})
}
