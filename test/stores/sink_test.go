package stores

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale/connect/sql"
	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
)

type pair struct{ ID, N int }

func pairs(from, to int) (rows []pair) {
	for id := from; id < to; id++ {
		rows = append(rows, pair{id, 1})
	}
	return rows
}

func testRepeats(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE repeats (id INT, n INT)")
	for i, number := range []int64{3, 3, 7, 3, 5, 7} {
		store(t, open(t, sql.Insert[pair](d.Database, "repeats")), "repeats-a", number, pair{int(number), i})
	}
	store(t, open(t, sql.Insert[pair](d.Database, "repeats")), "repeats-b", 3, pair{3, 9})
	d.expect(t, "SELECT id, n FROM repeats ORDER BY n", "3|0", "7|2", "3|9")
}

func testZombies(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE zombies (id INT, n INT)", "DROP TABLE IF EXISTS gale_batches")
	var writers sync.WaitGroup
	for range 4 {
		s := open(t, sql.Insert[pair](d.Database, "zombies"))
		writers.Go(func() {
			for number := range 10 {
				batch := sink.NewBatch("zombies", int64(number+1), pairs(number*50, number*50+50)...)
				if err := s.Write(t.Context(), batch); err != nil || len(batch.Refused()) > 0 {
					t.Error(err, batch.Refused())
				}
			}
		})
	}
	writers.Wait()
	d.expect(t, "SELECT COUNT(*), COUNT(DISTINCT id) FROM zombies", "500|500")
}

func testUpsertOrder(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE latest (id INT PRIMARY KEY, n INT, note VARCHAR(9))", "INSERT INTO latest VALUES (1, 0, 'kept')")
	var rows []pair
	for n := range 300 {
		rows = append(rows, pair{n * n % 3, n})
	}
	store(t, open(t, sql.Upsert[pair](d.Database, "latest", "id")), "latest", 1, rows...)
	d.expect(t, "SELECT id, n, note FROM latest ORDER BY id", "0|297|NULL", "1|299|kept")

	// These keys differ in Go and are equal in the database.
	type amount struct {
		ID string
		N  int
	}
	store(t, open(t, sql.Upsert[amount](d.Database, "latest", "id")), "latest", 2, amount{"1", 1}, amount{"01", 2}, amount{"001", 3})
	type onlyKey struct{ ID int }
	store(t, open(t, sql.Upsert[onlyKey](d.Database, "latest", "id")), "latest", 3, onlyKey{1}, onlyKey{2}, onlyKey{2})
	d.expect(t, "SELECT id, n FROM latest ORDER BY id", "0|297", "1|3", "2|NULL")
}

func testOppositeOrders(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE contended (id INT PRIMARY KEY, n INT)")
	var writers sync.WaitGroup
	for w := range 2 {
		s, rows := open(t, sql.Upsert[pair](d.Database, "contended", "id")), pairs(0, 3000)
		if w == 1 {
			slices.Reverse(rows)
		}
		writers.Go(func() {
			batch := sink.NewBatch(fmt.Sprint("contended-", w), 1, rows...)
			if err := s.Write(t.Context(), batch); err != nil || len(batch.Refused()) > 0 {
				t.Error(err, batch.Refused())
			}
		})
	}
	writers.Wait()
	d.expect(t, "SELECT COUNT(*) FROM contended", "3000")
	d.expect(t, "SELECT COUNT(*) FROM gale_batches WHERE writer LIKE 'contended-%' AND batch = 1", "2")
}

func without[T any](rows []T, refused map[int]error) (rest []T) {
	for place, row := range rows {
		if refused[place] == nil {
			rest = append(rest, row)
		}
	}
	return rest
}

func testRefusals(t *testing.T, d *database) {
	type order struct {
		ID, Shop, Cents int
		Note            *string
	}
	d.exec(t, "CREATE TABLE shops (id INT PRIMARY KEY)", "INSERT INTO shops VALUES (1)",
		"CREATE TABLE orders (id INT PRIMARY KEY, shop INT, cents INT CHECK (cents >= 0), note VARCHAR(20) NOT NULL, "+
			"FOREIGN KEY (shop) REFERENCES shops (id))")
	var rows []order
	for id := range 2500 {
		rows = append(rows, order{id, 1, 5, new("fine")})
	}
	rows[0].Cents, rows[999].Shop, rows[1000].Note, rows[1700].ID, rows[2499].ID = -1, 2, nil, 3, 2498
	rows[2000].ID = 0 // the earlier row with this key is refused, so this one is good
	s := open(t, sql.Insert[order](d.Database, "orders"))
	refused := write(t, s, "orders", 1, rows...)
	expectRefused(t, refused, 0, 999, 1000, 1700, 2499)
	d.expect(t, "SELECT COUNT(*) FROM orders", "0")
	store(t, s, "orders", 1, without(rows, refused)...)
	d.expect(t, "SELECT COUNT(*) FROM orders", "2495")

	if refused := write(t, s, "orders", 2, rows[1:301]...); len(refused) != 300 {
		t.Errorf("refused %d of 300 duplicates", len(refused))
	}
}

func testDeferred(t *testing.T, d *database) {
	if d.Driver == "mysql" {
		return // it has none
	}
	d.exec(t, "CREATE TABLE staff (id INT PRIMARY KEY, n INT REFERENCES staff DEFERRABLE INITIALLY DEFERRED, CHECK (id < 100))")
	s := open(t, sql.Insert[pair](d.Database, "staff"))
	rows := []pair{{1, 2}, {2, 3}, {7, 70}, {100, 1}, {3, 4}, {4, 4}, {8, 80}, {5, 1}}
	refused := write(t, s, "staff", 1, rows...)
	expectRefused(t, refused, 2, 3, 6)
	store(t, s, "staff", 1, without(rows, refused)...)
	expectRefused(t, write(t, s, "staff", 2, pair{6, 1}, pair{9, 90}), 1)
	d.expect(t, "SELECT id FROM staff ORDER BY id", "1", "2", "3", "4", "5")

	// Rows that refer to one another in a ring are good. One that refers to a refused row is not.
	rows = []pair{{10, 11}, {20, 21}, {30, 31}, {12, 10}, {11, 12}, {31, 99}, {21, 20}, {40, 98}, {41, 10}}
	refused = write(t, s, "staff", 2, rows...)
	if d.Driver == "sqlite" { // it finds a row whose parent is refused only in the next try
		rows = without(rows, refused)
		refused = write(t, s, "staff", 2, rows...)
		expectRefused(t, refused, 2)
	} else {
		expectRefused(t, refused, 2, 5, 7)
	}
	store(t, s, "staff", 2, without(rows, refused)...)
}

func testOtherIndex(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE seats (id INT PRIMARY KEY, n INT UNIQUE)")
	s := open(t, sql.Upsert[pair](d.Database, "seats", "id"))
	store(t, s, "seats", 1, pair{1, 10}, pair{2, 20}, pair{1, 11})
	expectRefused(t, write(t, s, "seats", 2, pair{2, 21}, pair{3, 11}, pair{4, 40}), 1)
	d.expect(t, "SELECT id, n FROM seats ORDER BY id", "1|11", "2|20")
}

func testQuoting(t *testing.T, d *database) {
	type odd struct {
		Select string `db:"select"`
		Odd    string "db:\"a \\\"b\\\" `c` ?$1\""
	}
	table := d.pick(`"x""; --"`, "`x\"; --`", `"x""; --"`)
	columns := d.pick("\"select\" TEXT, \"a \"\"b\"\" `c` ?$1\" TEXT", "`select` TEXT, `a \"b\" ``c`` ?$1` TEXT", "\"select\" TEXT, \"a \"\"b\"\" `c` ?$1\" TEXT")
	d.exec(t, "CREATE TABLE "+table+" ("+columns+")")
	store(t, open(t, sql.Insert[odd](d.Database, `x"; --`)), "quoting", 1, odd{`'); DROP TABLE x; --`, `\' ? $1`})
	d.expect(t, "SELECT * FROM "+table, `'); DROP TABLE x; --|\' ? $1`)

	schema := d.pick("other", "other", "main")
	d.exec(t, d.pick("CREATE SCHEMA other", "CREATE DATABASE other", "SELECT 1"), "CREATE TABLE "+schema+".placed (id INT, n INT)")
	store(t, open(t, sql.Insert[pair](d.Database, schema+".placed")), "placed", 4, pair{1, 2})
	d.expect(t, "SELECT id, batch FROM "+schema+".placed, "+schema+".gale_batches WHERE writer = 'placed'", "1|4")
}

type ten struct{ A0, A1, A2, A3, A4, A5, A6, A7, A8, A9 int8 }

// wide has 70 columns, so that 1,000 rows have more parameters than any database allows.
type wide struct {
	ten
	B0, B1, B2, B3, B4, B5, B6, B7, B8, B9, C0, C1, C2, C3, C4, C5, C6, C7, C8, C9 int8
	D0, D1, D2, D3, D4, D5, D6, D7, D8, D9, E0, E1, E2, E3, E4, E5, E6, E7, E8, E9 int8
	F0, F1, F2, F3, F4, F5, F6, F7, F8, F9, G0, G1, G2, G3, G4, G5, G6, G7, G8, G9 int8
}

func testLimits(t *testing.T, d *database) {
	var columns []string
	for i := range 70 {
		columns = append(columns, fmt.Sprintf("%c%d INT", 'a'+i/10, i%10))
	}
	d.exec(t, "CREATE TABLE wide ("+strings.Join(columns, ", ")+")")
	store(t, open(t, sql.Insert[wide](d.Database, "wide")), "wide", 1, slices.Repeat([]wide{{ten: ten{A3: 1}, G9: 2}}, 1000)...)
	d.expect(t, "SELECT SUM(a3), SUM(g9) FROM wide", "1000|2000")

	// MariaDB's packets have at most 16 MiB.
	type large struct{ Body string }
	d.exec(t, "CREATE TABLE large (body "+d.pick("TEXT", "LONGTEXT", "TEXT")+")")
	s := open(t, sql.Insert[large](d.Database, "large"))
	store(t, s, "large", 1, slices.Repeat([]large{{strings.Repeat("x", 200_000)}}, 90)...)
	d.expect(t, "SELECT SUM(LENGTH(body)) FROM large", "18000000")
	if d.Driver == "mysql" {
		expectRefused(t, write(t, s, "large", 2, large{"x"}, large{strings.Repeat("x", 16<<20)}), 1)
	}
}

func testWrongTables(t *testing.T, d *database) {
	expectError(t, open(t, sql.Insert[pair](d.Database, "absent")), pair{}, "absent", "does not exist", "create it")
	d.exec(t, "CREATE TABLE narrow (id INT)", "CREATE TABLE keyless (id INT, n INT UNIQUE)", "CREATE TABLE demanding (id INT, n INT, more INT NOT NULL)")
	expectError(t, open(t, sql.Upsert[pair](d.Database, "keyless", "id")), pair{}, "needs a primary key or a unique index")
	expectError(t, open(t, sql.Insert[pair](d.Database, "demanding")), pair{}, "more", "a default")

	s := open(t, sql.Insert[pair](d.Database, "narrow"))
	expectError(t, s, pair{}, `no column "n"`, "add the column")
	d.exec(t, "ALTER TABLE narrow ADD n INT")
	store(t, s, "narrow", 1, pair{1, 2})
	d.expect(t, "SELECT id, n FROM narrow", "1|2")
}

func testStoredMarker(t *testing.T, d *database) {
	sample, err := os.ReadFile("../../connect/sql/testdata/marker.sql")
	testenv.Must(t, err)
	d.exec(t, "DROP TABLE IF EXISTS gale_batches", "CREATE TABLE resumed (id INT, n INT)")
	d.exec(t, strings.Split(strings.TrimSpace(string(sample)), "\n")...)
	s := open(t, sql.Insert[pair](d.Database, "resumed"))
	store(t, s, "revenue-5f1c0de2a9b84c7d3e60-1of2", 41, pair{41, 0})
	store(t, s, "revenue-5f1c0de2a9b84c7d3e60-1of2", 42, pair{42, 0})
	d.expect(t, "SELECT id FROM resumed", "42")
}

// A placeholder stands where galetest feeds tuples in.
type placeholder struct{ topology.BaseSpout }

func (placeholder) Outputs() []topology.Stream { return topology.Fields("id", "n") }

func (placeholder) Open(context.Context, *topology.Task, *topology.SpoutCollector) error { return nil }

func (placeholder) NextTuple(context.Context) error { return nil }

func testTopology(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE fed (id INT, n INT CHECK (n > 0))")
	toPair := func(in *topology.Tuple) (pair, error) { return pair{int(in.Int(0)), int(in.Int(1))}, nil }
	fed := topology.Define("fed", func(b *topology.Builder, _ struct{}) error {
		b.Spout("numbers", func() topology.Spout { return placeholder{} })
		b.Bolt("store", sink.Bolt(sql.Insert[pair](d.Database, "fed"), toPair)).ShuffleGrouping("numbers").Parallelism(2).FailuresTo("refused")
		return nil
	})
	galetest.Topology(fed.With(struct{}{})).Feed("numbers").Test(t, func(t *testing.T, run *galetest.Run) {
		for id := range 90 {
			run.Emit("numbers", id, min(id, 1))
			if id%30 == 29 {
				run.Checkpoint()
				run.CrashWorker()
			}
		}
		run.Drain()
		run.Advance(5 * time.Second)
		if refused := run.Tuples("store", "refused"); len(refused) == 0 {
			t.Error("the row that breaks the constraint was not passed on")
		}
	})
	d.expect(t, "SELECT COUNT(*), COUNT(DISTINCT id) FROM fed", "89|89")
}
