package stream

import (
	"reflect"

	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/query"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/topology"
)

// Queryable lets other programs ask for one key's state in the operator that makes s, through the DRPC function
// TOPOLOGY:OPERATOR. They get what the last checkpoint holds: the total so far of a [Running] operator, or the row of a
// [Lookup]'s table. For a [Process], make its states with state.Queryable instead. It returns s.
func (s *Stream[T]) Queryable() *Stream[T] {
	n := s.node
	switch {
	case n.queryable == nil:
		n.problem("cannot be queried, as a Running total and a Lookup can. To query each key's latest result, " +
			"add a Running Reduce that returns its second argument; in a Process, give the state state.Queryable")
	case len(n.queries) == 0:
		n.queries = append(n.queries, n.queryable())
	}
	return s
}

// queryOf describes one of a head's states, whose keys are k's.
func (k *Keyed[K, T]) queryOf(n *node, kept topology.State) query.Queryable {
	state, _ := keyed.DeclarationOf(kept).State() // keeping it reports any problem
	encode := func(key reflect.Value) (value.Value, error) {
		return k.keys.Append(nil, (*K)(key.Addr().UnsafePointer())), nil
	}
	return query.Queryable{Name: n.name, Component: n.name, State: state, Key: reflect.TypeFor[K](), Encode: encode}
}

// mayBeQueried lets [Stream.Queryable] be called for a head that stores an A for each key, which users know as a V.
func mayBeQueried[K comparable, T, A, V any](n *node, in *Keyed[K, T], kept keyed.Value[A], show func(A) V) {
	n.queryable = func() query.Queryable {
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
		if declaration == nil || declaration.QueryKey() == nil {
			continue
		}
		q := k.queryOf(n, kept)
		q.Name += ":" + declaration.Name()
		if declaration.QueryKey() != q.Key {
			n.problem("has keys of type %s, but its state %q is Queryable by %s: give both the same", q.Key, declaration.Name(), declaration.QueryKey())
		}
		n.queries = append(n.queries, q)
	}
}
