package stores

import (
	"testing"
	"time"

	"github.com/galestream/gale/connect/sql"
	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

func testStream(t *testing.T, d *database) {
	type priced struct {
		ID    int
		Price *int
		Day   time.Time
	}
	d.exec(t, "CREATE TABLE prices (id INT, n INT)", "INSERT INTO prices VALUES (1, 10), (2, 20)",
		"CREATE TABLE priced (id INT, price INT, day DATE)")
	day := time.Date(2026, 3, 14, 0, 0, 0, 0, time.FixedZone("", 3600))
	job := topology.Define("priced", func(b *topology.Builder, _ struct{}) error {
		prices := stream.NewTable(b, "prices", sql.Table(d.Database, "SELECT id, n FROM prices", idOf, time.Minute))
		orders := stream.KeyBy(stream.From(b, "orders", stream.Slice([]pair{})), func(order pair) int { return order.N })
		stream.Lookup(orders, "price", prices, func(order, price pair, found bool) priced {
			if !found {
				return priced{order.ID, nil, day}
			}
			return priced{order.ID, &price.N, day}
		}).Parallelism(2).To("store", sql.Insert[priced](d.Database, "priced"))
		return nil
	})
	galetest.Topology(job.With(struct{}{})).Feed("orders").Test(t, func(t *testing.T, run *galetest.Run) {
		galetest.Send(run, "orders", pair{1, 1}, pair{2, 2}, pair{3, 3})
		run.Advance(5 * time.Second)
		run.Checkpoint()
		d.reconnect(t).exec(t, "DELETE FROM prices WHERE id = 1", "INSERT INTO prices VALUES (3, 30)")
		run.CrashWorker()
		galetest.Send(run, "orders", pair{4, 1}, pair{5, 2}, pair{6, 3})
		run.Advance(5 * time.Second)
		run.Drain()
	})
	d.expect(t, "SELECT id, price FROM priced ORDER BY id", "1|10", "2|20", "3|NULL", "4|NULL", "5|20", "6|30")
	if d.Driver != "sqlite" {
		d.expect(t, "SELECT COUNT(*) FROM priced WHERE day = '2026-03-14'", "6")
	}
}
