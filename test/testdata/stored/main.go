// Command stored keeps every kind of state. Each release's sample cluster was left by it, and must be resumed by it.
// So its ids, states, types and parameters stay as they are: follow a change of the API, but change nothing else.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/state"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

type parameters struct {
	Folder string `default:"ledger"`
	Tasks  int    `default:"2"`
}

// path takes the root from the environment, so that the parameters are the same wherever a test runs.
func (p parameters) path(name string) string {
	return filepath.Join(os.Getenv("STORED_ROOT"), p.Folder, name)
}

func (p parameters) newSink() func() sink.Sink[string] {
	return file.JSONLinesSink[string](file.Target{Dir: p.path("out"), RollAge: 50 * time.Millisecond})
}

// A sale with no Shop only moves the watermark.
type sale struct {
	Shop  string
	At    time.Time
	Cents int64
}

type rate struct {
	Shop   string
	Factor int64
}

func row(operator, shop string, value int64) string {
	return fmt.Sprint(operator, " ", shop, " ", value)
}

func byShop(sales *stream.Stream[sale]) *stream.Keyed[string, sale] {
	return stream.KeyBy(sales, func(s sale) string { return s.Shop })
}

func main() {
	gale.Main(topology.Define("stored", func(b *topology.Builder, p parameters) error {
		b.Checkpoints(100 * time.Millisecond)
		sales := stream.From(b, "sales", file.Follow(p.path("sales.jsonl"), file.JSONLines[sale]())).
			Timed(func(s sale) time.Time { return s.At }, time.Minute, window.DropLate()).
			Filter(func(s sale) bool { return s.Shop != "" })
		defineOperators(b, p, sales)
		sales.ToTuples("tuples", func(s sale) []any { return []any{s.Shop, s.At, s.Cents} }, "shop", "at", "cents")
		defineBolts(b, p)
		return nil
	}))
}

func defineOperators(b *topology.Builder, p parameters, sales *stream.Stream[sale]) {
	all := byShop(sales)
	first := stream.Distinct(all, "distinct", 24*time.Hour).Parallelism(p.Tasks)
	rates := stream.NewTable(b, "rates", file.Table(p.path("rates.jsonl"), file.JSONLines[rate](), func(r rate) string { return r.Shop }))
	sum := func(id string, over window.Spec) *stream.Stream[string] {
		sums := stream.Sum(all, id, over, func(s sale) int64 { return s.Cents }).Parallelism(p.Tasks)
		return stream.Map(sums, func(r stream.Result[string, int64]) string { return row(id, r.Key, r.Value) })
	}
	pair := func(id string) func(sale, sale) string {
		return func(left, right sale) string { return row(id, left.Shop, 1000*left.Cents+right.Cents) }
	}
	stream.Merge(
		sum("running", stream.Running()),
		sum("tumbling", window.Tumbling(25*time.Minute)),
		sum("sliding", window.Sliding(20*time.Minute, 10*time.Minute)),
		sum("lenient", window.Sliding(20*time.Minute, 10*time.Minute).AllowLateness(time.Hour)),
		sum("long", window.Sliding(70*time.Minute, 5*time.Minute)),
		sum("daily", window.Daily("Europe/Berlin")),
		sum("session", window.Session(10*time.Minute)),
		sum("threes", window.TumblingCount(3)),
		sum("last-six", window.SlidingCount(6, 3)),
		stream.Map(first, func(s sale) string { return row("distinct", s.Shop, s.Cents) }),
		stream.InnerJoin(byShop(first), all, "join", window.Daily("UTC"), pair("join")),
		stream.IntervalJoin(byShop(first), all, "interval", 0, 2*time.Hour, pair("interval")),
		stream.Trailing(all, "trailing", 10*time.Minute, func(s sale, recent []sale) string { return row("trailing", s.Shop, recent[0].Cents) }),
		stream.Lookup(all, "lookup", rates, func(s sale, r rate, _ bool) string { return row("lookup", s.Shop, s.Cents*r.Factor) }),
		stream.Process(all, "process", keep, report, total, expiring, items, byTime, quiet, distant).Parallelism(p.Tasks),
	).To("rows", p.newSink())
}

var (
	total    = state.NewValue[int64]("total")
	expiring = state.NewValue[int64]("expiring", state.ExpireAfter(100*365*24*time.Hour))
	items    = state.NewList[sale]("items")
	byTime   = state.NewMap[time.Time, int64]("by-time")
	quiet    = state.NewTimer("quiet", state.EventTime)
	distant  = state.NewTimer("distant", state.Clock)
	overall  = state.NewTable[int64]("overall")
)

func keep(c *stream.Call[string, string], s sale) error {
	key := c.StateKey()
	if total.Get(key) == 0 { // only the stored timers can then give the right rows
		quiet.Set(key, s.At.Add(24*time.Hour))
		distant.Set(key, s.At.AddDate(150, 0, 0))
	}
	*total.Edit(key) += s.Cents
	*expiring.Edit(key) += s.Cents
	items.Append(key, s)
	byTime.Set(key, s.At, s.Cents)
	return nil
}

func report(c *stream.Call[string, string], _ *state.Timer) error {
	key := c.StateKey()
	c.Emit(row("value", c.Key(), total.Get(key)))
	c.Emit(row("expiring", c.Key(), expiring.Get(key)))
	for place, s := range items.Take(key) {
		c.Emit(row(fmt.Sprint("list-", place), c.Key(), s.Cents))
	}
	for at, cents := range byTime.All(key) {
		c.Emit(row(at.Format("map-15:04"), c.Key(), cents))
	}
	due, _ := distant.When(key)
	c.Emit(row("clock-timer", c.Key(), due.Unix()))
	return nil
}

func defineBolts(b *topology.Builder, p parameters) {
	windows := window.Tumbling(25*time.Minute).By("shop").EventTime("at", window.DropLate())
	add := func(sum int64, in *topology.Tuple) (int64, error) { return sum + in.Int(2), nil }
	emitSum := func(_ context.Context, w window.Window, sum int64, out *window.Collector) error {
		out.Emit(row("aggregate", w.Key[0].(string), sum))
		return nil
	}
	emitTuples := func(_ context.Context, _ window.Window, tuples []*topology.Tuple, out *window.Collector) error {
		for _, in := range tuples {
			out.Emit(row("collect", in.String(0), in.Int(2)))
		}
		return nil
	}
	// While the file "down" exists, its tuples await a retry.
	addUp := func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
		if _, err := os.Stat(p.path("down")); err == nil {
			return errors.New("the service is down")
		}
		overall.Set(ctx, "cents", overall.Get(ctx, "cents")+in.Int(2))
		total.Set(state.KeyOf(in), total.Get(state.KeyOf(in))+1)
		out.Emit(row("retried", fmt.Sprint(total.Get(state.KeyOf(in))), overall.Get(ctx, "cents")))
		return nil
	}
	b.Bolt("aggregate", window.Aggregate(windows, add, emitSum, "row")).Parallelism(p.Tasks).FieldsGrouping("tuples", "shop")
	b.Bolt("collect", window.Collect(windows, emitTuples, "row")).Parallelism(p.Tasks).FieldsGrouping("tuples", "shop")
	b.BasicBolt("retried", topology.Func(addUp, "row")).GlobalGrouping("tuples").Keeps(overall, total)
	toRow := func(in *topology.Tuple) (string, error) { return in.String(0), nil }
	b.Bolt("bolt-rows", sink.Bolt(p.newSink(), toRow)).ShuffleGrouping("aggregate").ShuffleGrouping("collect").ShuffleGrouping("retried")
}
