package engine

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

type arrival struct {
	index int
	n     int64
}

func noting(arrivals *testenv.List[arrival]) func() topology.BasicBolt {
	return basic(func(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) {
		arrivals.Add(arrival{topology.TaskFrom(ctx).Index(), in.Int(0)})
	})
}

func TestEachGroupingPicksItsTasks(t *testing.T) {
	type declarer = topology.BoltDeclarer
	for name, c := range map[string]struct {
		subscribe func(*declarer) *declarer
		want      [4]int
	}{
		"shuffle":          {func(d *declarer) *declarer { return d.ShuffleGrouping("a") }, [4]int{100, 100, 100, 100}},
		"none":             {func(d *declarer) *declarer { return d.NoneGrouping("a") }, [4]int{100, 100, 100, 100}},
		"local or shuffle": {func(d *declarer) *declarer { return d.LocalOrShuffleGrouping("a") }, [4]int{0, 200, 0, 200}},
		"all":              {func(d *declarer) *declarer { return d.AllGrouping("a") }, [4]int{400, 400, 400, 400}},
		"global":           {func(d *declarer) *declarer { return d.GlobalGrouping("a") }, [4]int{400, 0, 0, 0}},
		"direct":           {func(d *declarer) *declarer { return d.DirectGrouping("a") }, [4]int{0, 0, 400, 0}},
		// These two pin the hash, which must not change between releases.
		"fields":      {func(d *declarer) *declarer { return d.FieldsGrouping("a", "key") }, [4]int{0, 0, 0, 400}},
		"partial key": {func(d *declarer) *declarer { return d.PartialKeyGrouping("a", "key") }, [4]int{0, 200, 0, 200}},
		"custom": {func(d *declarer) *declarer {
			return d.CustomGrouping("a", func(tasks []int) topology.Grouper {
				return func(t *topology.Tuple) []int { return tasks[:t.Int(0)%4] }
			})
		}, [4]int{300, 200, 100, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				direct := name == "direct"
				numbers := &source{count: 400, outputs: []topology.Stream{{Fields: []string{"n", "key"}, Direct: direct}}}
				numbers.emit = func(out *topology.SpoutCollector, n int) {
					if direct {
						out = out.To(4)
					}
					out.EmitTracked(n, n, "hot")
					time.Sleep(5 * time.Millisecond) // so that no task is passed over
				}
				var arrivals testenv.List[arrival]
				r := simulate(t, func(b *topology.Builder) {
					b.Workers(2)
					b.Spout("a", numbers.spout)
					c.subscribe(b.BasicBolt("b", noting(&arrivals)).Parallelism(4))
				})
				r.await("all are acked", numbers.eachAckedOnce)
				var got [4]int
				for _, a := range arrivals.All() {
					got[a.index]++
				}
				if got != c.want {
					t.Errorf("the tasks got %v, want %v", got, c.want)
				}
			})
		})
	}
}

func TestEqualKeysMeetWhateverTheirTypeOrSender(t *testing.T) {
	instant := time.Unix(1e9, 5)
	equals := [][]any{
		{7, int64(7), uint8(7)},
		{0.0, math.Copysign(0, -1), float32(0)},
		{instant.UTC(), instant.In(time.FixedZone("east", 3600))},
		{[]any{"a", []any{1, nil}}, []any{"a", []any{int16(1), nil}}},
		{map[string]int{"a": 1, "b": 2, "c": 3}, map[string]any{"c": 3, "b": 2, "a": 1}},
		{[]byte("key"), [3]byte{'k', 'e', 'y'}},
		{nil},
	}
	numbers := &source{count: 3000, outputs: topology.Fields("n", "key"), emit: func(out *topology.SpoutCollector, n int) {
		forms := equals[n%len(equals)]
		out.EmitTracked(n, n%len(equals), forms[n/len(equals)%len(forms)])
	}}
	var arrivals testenv.List[arrival]
	r := run(t, func(b *topology.Builder) {
		b.Workers(2)
		b.Spout("numbers", numbers.spout).Parallelism(2)
		b.BasicBolt("sink", noting(&arrivals)).Parallelism(32).FieldsGrouping("numbers", "key")
	})
	r.await("all are acked", numbers.eachAckedOnce)
	places := map[int64]int{}
	for _, a := range arrivals.All() {
		if index, seen := places[a.n]; seen && index != a.index {
			t.Fatalf("%v reached tasks %d and %d", equals[a.n], index, a.index)
		}
		places[a.n] = a.index
	}
}

func TestOrderHoldsAcrossStreamsAndSizes(t *testing.T) {
	streams := []topology.Stream{{ID: "0", Fields: []string{"n", "pad"}}, {ID: "1", Fields: []string{"n", "pad"}}}
	numbers := &source{count: 20_000, perCall: 700, outputs: streams, emit: func(out *topology.SpoutCollector, n int) {
		size := n % 100
		if n%5000 == 0 {
			size = 3 << 20
		}
		out.Stream(fmt.Sprint(n%2)).EmitTracked(n, n, strings.Repeat("x", size))
	}}
	var arrivals testenv.List[arrival]
	r := run(t, func(b *topology.Builder) {
		b.Workers(2)
		b.Spout("numbers", numbers.spout)
		b.BasicBolt("sink", noting(&arrivals)).GlobalGrouping("numbers").OnStream("0").ShuffleGrouping("numbers").OnStream("1")
	})
	r.await("all are acked", numbers.eachAckedOnce)
	if got := arrivals.All(); len(got) != 20_000 || !slices.IsSortedFunc(got, func(a, b arrival) int { return int(a.n - b.n) }) {
		t.Errorf("%d tuples arrived, or not in order", len(got))
	}
}

func TestAHeldTupleKeepsTheValuesOfItsEmit(t *testing.T) {
	buffer := make([]byte, 2)
	numbers := &source{count: 10_000, outputs: topology.Fields("n", "bytes"), emit: func(out *topology.SpoutCollector, n int) {
		buffer[0], buffer[1] = byte(n), byte(n>>8)
		out.EmitTracked(n, n, buffer)
	}}
	var held testenv.List[*topology.Tuple]
	r := run(t, func(b *topology.Builder) {
		b.Workers(2)
		b.Spout("numbers", numbers.spout)
		b.BasicBolt("sink", basic(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) {
			clear(in.Bytes(1))
			held.Add(in)
		})).Parallelism(2).ShuffleGrouping("numbers")
	})
	r.await("all are acked", numbers.eachAckedOnce)
	seen := map[int64]bool{}
	for _, in := range held.All() {
		n := in.Int(0)
		if seen[n] || !slices.Equal(in.Bytes(1), []byte{byte(n), byte(n >> 8)}) {
			t.Fatalf("a held tuple became %v", in.Values())
		}
		seen[n] = true
	}
}
