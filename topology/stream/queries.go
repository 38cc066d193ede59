package stream

import (
	"reflect"

	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/queries"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/topology"
)

// marker is embedded under this name, so that it is no exported field.
type marker = queries.Marker

// markQueryable is query.Stream.
func (n *node) markQueryable(connect queries.Connect) {
	switch {
	case n.queryable == nil:
		n.problem("cannot be queried, as a Running total and a Lookup can. To query each key's latest result, " +
			"add a Running Reduce that returns its second argument; in a Process, give the state query.By")
	case len(n.queries) == 0:
		q := n.queryable()
		q.Connect = connect
		n.queries = append(n.queries, q)
	}
}

// queryOf describes one of a head's states, whose keys are k's.
func (k *Keyed[K, T]) queryOf(n *node, kept topology.State) queries.Queryable {
	state, _ := keyed.DeclarationOf(kept).State() // keeping it reports any problem
	encode := func(key reflect.Value) (value.Value, error) {
		return k.keys.Append(nil, (*K)(key.Addr().UnsafePointer())), nil
	}
	return queries.Queryable{Name: n.name, Component: n.name, State: state, Mark: queries.Mark{Key: reflect.TypeFor[K]()}, Encode: encode}
}

// mayBeQueried lets query.Stream be called for a head that stores an A for each key, which users know as a V.
func mayBeQueried[K comparable, T, A, V any](n *node, in *Keyed[K, T], kept keyed.Value[A], show func(A) V) {
	n.queryable = func() queries.Queryable {
		// A V is part of an A, and the head refuses an A that cannot be stored.
		stored, _ := schema.For[A]()
		shown, _ := schema.For[V]()
		q := in.queryOf(n, kept)
		q.Show = func(data []byte) (schema.Whole, error) {
			var total A
			if err := stored.Decode(data, &total); err != nil {
				return schema.Whole{}, err
			}
			data, err := shown.Append(nil, new(show(total)))
			return schema.Whole{Schema: shown.Schema(), Data: data}, err
		}
		return q
	}
}

// addQueries notes those of a Process's states that are queryable.
func (k *Keyed[K, T]) addQueries(n *node, keeps []topology.State) {
	for _, kept := range keeps {
		declaration := keyed.DeclarationOf(kept)
		if declaration == nil || declaration.QueryMark() == nil {
			continue
		}
		q := k.queryOf(n, kept)
		q.Name += ":" + declaration.Name()
		mark := declaration.QueryMark()
		q.Connect = mark.Connect
		if mark.Key != q.Key {
			n.problem("has keys of type %s, but its state %q is queried by %s: give both the same", q.Key, declaration.Name(), mark.Key)
		}
		n.queries = append(n.queries, q)
	}
}
