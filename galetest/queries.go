package galetest

import (
	"github.com/galestream/gale/topology/query"
)

// Query returns what a client would get for a key of a queryable state: see [query.Get]. The name is the function's without
// the topology's, so "BOLT:STATE", or a stream's "OPERATOR". Like a client it sees only what a checkpoint holds, so call
// [Run.Checkpoint] first, or let time pass. [Run.Call] gives the answer as JSON, under the name "test:BOLT:STATE".
func Query[V any](r *Run, name string, key any) (value V, found bool) {
	r.t.Helper()
	r.keepSeeds()
	value, found, err := query.Get[V](r.t.Context(), r.local.Call, topologyName+":"+name, key)
	if err != nil {
		r.t.Fatalf("Query: %v", err)
	}
	return value, found
}

// topologyName is that of every topology under test.
const topologyName = "test"
