package window

import (
	"cmp"
	"context"
	"slices"

	"github.com/galestream/gale/topology"
)

// A Side is one input of a join.
type Side struct {
	// Source is a component that the bolt subscribes to, and Stream its stream if that is not the default one.
	Source, Stream string
	// Key names the fields that must equal the other side's, in order. As in SQL, nil equals nothing.
	Key []string
}

func (s Side) is(source, stream string) bool {
	return s.Source == source && cmp.Or(s.Stream, topology.DefaultStream) == stream
}

// A JoinFunc is given a pair of tuples, and emits what comes of it. An error fails the firing, as in [Aggregate].
type JoinFunc func(ctx context.Context, w Window, left, right *topology.Tuple, out *Collector) error

// InnerJoin makes a bolt, for [topology.Builder.Bolt], that calls join for each pair in a window with equal keys.
// A window by count counts both sides together, and one by event time reads the same field of each.
func InnerJoin(spec Spec, left, right Side, join JoinFunc, fields ...string) func() topology.Bolt {
	return joiner{left, right, join, false}.bolt(spec, fields)
}

// LeftJoin is [InnerJoin], and also calls join for each left tuple that has no match, with a nil right.
func LeftJoin(spec Spec, left, right Side, join JoinFunc, fields ...string) func() topology.Bolt {
	return joiner{left, right, join, true}.bolt(spec, fields)
}

type joiner struct {
	left, right   Side
	join          JoinFunc
	keepUnmatched bool
}

func (j joiner) bolt(spec Spec, fields []string) func() topology.Bolt {
	r := collecting(spec, j.fire, fields)
	r.sides = []Side{j.left, j.right}
	return r.newBolt
}

func (j joiner) fire(ctx context.Context, w Window, tuples []*topology.Tuple, out *Collector) error {
	var key []byte
	rights := map[string][]*topology.Tuple{}
	for _, t := range tuples {
		isNil := func(field string) bool { return t.Value(t.Index(field)) == nil }
		if j.right.is(t.Source(), t.Stream()) && !slices.ContainsFunc(j.right.Key, isNil) {
			key = appendKey(key[:0], t, j.right.Key)
			rights[string(key)] = append(rights[string(key)], t)
		}
	}
	for _, left := range tuples {
		if !j.left.is(left.Source(), left.Stream()) {
			continue
		}
		key = appendKey(key[:0], left, j.left.Key)
		matches := rights[string(key)]
		if matches == nil && j.keepUnmatched {
			matches = []*topology.Tuple{nil}
		}
		for _, right := range matches {
			if err := j.join(ctx, w, left, right, out); err != nil {
				return err
			}
		}
	}
	return nil
}

func appendKey(key []byte, in *topology.Tuple, fields []string) []byte {
	for _, field := range fields {
		key = in.AppendKey(key, in.Index(field))
	}
	return key
}
