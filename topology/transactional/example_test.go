package transactional_test

import (
	"context"
	"fmt"
	"log"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/transactional"
)

// tens emits the numbers below a limit, ten to a batch. A plan is the end of its batch.
type tens struct{ limit int }

func (tens) Outputs() []topology.Stream                 { return topology.Fields("n") }
func (tens) Open(context.Context, *topology.Task) error { return nil }
func (tens) Close(context.Context) error                { return nil }

func (s tens) Plan(_ context.Context, _ int64, previous int) (int, bool, error) {
	return previous + 10, previous < s.limit, nil
}

func (tens) Emit(_ context.Context, end int, batch *transactional.Batch) error {
	for n := end - 10; n < end; n++ {
		batch.Emit(n)
	}
	return nil
}

// An account stands for a database row that holds a total with the stamp of the last batch in it.
type account struct {
	total   int64
	stamp   string
	changes chan string
}

type deposit struct {
	account *account
	sum     int64
}

func (*deposit) Outputs() []topology.Stream { return nil }

func (d *deposit) Execute(_ context.Context, in *topology.Tuple, _ *transactional.Batch) error {
	d.sum += in.Int(0)
	return nil
}

func (d *deposit) Finish(_ context.Context, batch *transactional.Batch) error {
	a := d.account
	seen, err := batch.Seen(a.stamp)
	if err != nil || seen {
		return err
	}
	a.total, a.stamp = a.total+d.sum, batch.Stamp()
	a.changes <- fmt.Sprintln("txid", batch.TxID(), "total", a.total)
	return nil
}

func Example() {
	savings := &account{changes: make(chan string, 3)}
	definition := topology.Define("sum", func(b *topology.Builder, _ struct{}) error {
		tx := transactional.New(b, "sum")
		tx.Spout("numbers", transactional.From(func() transactional.Spout[int] { return tens{limit: 30} }))
		tx.Committer("deposit", func() transactional.Bolt { return &deposit{account: savings} }).GlobalGrouping("numbers")
		return nil
	})

	cluster := gale.NewLocalCluster()
	if err := cluster.Submit(context.Background(), "sum", definition.With(struct{}{}), nil); err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	fmt.Print(<-savings.changes, <-savings.changes, <-savings.changes)
	// Output:
	// txid 1 total 45
	// txid 2 total 190
	// txid 3 total 435
}
