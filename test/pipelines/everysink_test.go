//go:build linux && pipelines

package pipelines

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/testenv/dbtest"
)

const everySinkProgram = "test/pipelines/everysink"

// The table for inserts has no key, so that it would take a row twice. Both tables refuse about one row in a hundred.
var tables = []string{
	"CREATE TABLE inserted (name VARCHAR(40), slot VARCHAR(40), amount BIGINT, CHECK (amount % 100 <> 13))",
	"CREATE INDEX by_name ON inserted (name)",
	"CREATE TABLE upserted (name VARCHAR(40), slot VARCHAR(40) PRIMARY KEY, amount BIGINT, CHECK (amount % 100 <> 13))",
}

var tableSinks = []string{"postgres-insert", "postgres-upsert", "mariadb-insert", "mariadb-upsert"}

type row struct {
	Name   string `parquet:"name"`
	Slot   string `parquet:"slot"`
	Amount int64  `parquet:"amount"`
}

func (r row) isRefused() bool { return r.Amount%100 == 13 }

func (r row) cells() string { return fmt.Sprint(r.Name, "|", r.Slot, "|", r.Amount) }

func (r row) json() string {
	return fmt.Sprintf(`{"name":%q,"slot":%q,"amount":%d}`, r.Name, r.Slot, r.Amount)
}

func linesOf(rows []row, format func(row) string) (lines []string) {
	for _, r := range rows {
		lines = append(lines, format(r))
	}
	return lines
}

// rowsOf computes what everysink should make of some clicks. The rows of a slot are in the order of their writing.
func rowsOf(clicks []click) (rows []row) {
	for _, c := range clicks {
		if !c.isBad {
			rows = append(rows, row{fmt.Sprint("c", c.id), fmt.Sprint("p", c.partition, "-", c.id/20), int64(c.ad)})
		}
	}
	windows := endedWindows(clicks, time.Minute)
	for _, s := range slices.SortedFunc(maps.Keys(windows), func(a, b span) int { return a.start.Compare(b.start) }) {
		minute := s.start.Unix() / 60
		total := row{Name: fmt.Sprint("t", s.campaign, "-", minute), Slot: fmt.Sprint("w", s.campaign, "-", minute/3)}
		for _, c := range windows[s] {
			total.Amount += int64(c.ad)
		}
		rows = append(rows, total)
	}
	return rows
}

// everySink is the topology that writes to every kind of sink, with its stores.
type everySink struct {
	*job
	postgres, mariaDB       *dbtest.Server
	jsonLines, csv, parquet *fileReader
	readTopic, readRefused  func() []string
	// rows are all that the sinks should have been given, and latest those since the upserts' tables were last emptied.
	rows, latest []row
}

func startEverySink(t *testing.T, s *servers, c *cluster.Cluster) *everySink {
	dir := filepath.Join(c.Dir, "files") // it is removed only when the workers have ended
	e := &everySink{
		postgres: dbtest.StartPostgres(t), mariaDB: dbtest.StartMariaDB(t),
		jsonLines: newFileReader(filepath.Join(dir, "jsonl"), parseJSONLines),
		csv:       newFileReader(filepath.Join(dir, "csv"), parseCSV),
		parquet:   newFileReader(filepath.Join(dir, "parquet"), parseParquet),
	}
	e.readTopic, e.readRefused = s.follow("rows"), s.follow("refused")
	e.postgres.Exec(tables...)
	e.mariaDB.Exec(tables...)
	e.job = &job{
		t: t, servers: s, cluster: c, name: "everysink", program: everySinkProgram,
		flags: []string{
			"--dir", dir, "--postgres-driver", e.postgres.Driver, "--postgres-dsn", string(e.postgres.DSN),
			"--mariadb-driver", e.mariaDB.Driver, "--mariadb-dsn", string(e.mariaDB.DSN),
		},
		scalable:      append([]string{"clicks", "count", "kafka", "redis", "jsonl", "csv", "parquet", "refused"}, tableSinks...),
		storedMinutes: func(ctx context.Context) int64 { return min(minutesIn(ctx, e.postgres), minutesIn(ctx, e.mariaDB)) },
	}
	t.Cleanup(e.logTrouble)
	repeat(t, 25*time.Millisecond, func(context.Context) {
		e.jsonLines.poll()
		e.csv.poll()
		e.parquet.poll()
	})
	e.submit()
	return e
}

// minutesIn goes by the name of campaign 0's latest total.
func minutesIn(ctx context.Context, server *dbtest.Server) int64 {
	var name string
	var minute int64
	queryErr := server.DB.QueryRowContext(ctx, "SELECT max(name) FROM inserted WHERE name < 't1'").Scan(&name)
	_, scanErr := fmt.Sscanf(name, "t0-%d", &minute)
	if queryErr != nil || scanErr != nil {
		return 0
	}
	return minute - firstMinute.Unix()/60 + 1
}

func (e *everySink) outputs() []*output {
	var accepted, refused []string
	for _, r := range e.rows {
		if !r.isRefused() {
			accepted = append(accepted, r.cells())
			continue
		}
		for _, id := range tableSinks {
			refused = append(refused, fmt.Sprintf(`%s {"Amount":%d,"Name":%q,"Slot":%q}`, id, r.Amount, r.Name, r.Slot))
		}
	}
	lastOfSlot := map[string]string{}
	for _, r := range e.latest {
		if !r.isRefused() {
			lastOfSlot[r.Slot] = r.cells()
		}
	}
	upserted := slices.Collect(maps.Values(lastOfSlot))
	asJSON, asCells := linesOf(e.rows, row.json), linesOf(e.rows, row.cells)
	return []*output{
		{name: "Kafka", want: asJSON, read: e.readTopic},
		{name: "Redis", want: asJSON, read: e.readList},
		{name: "JSON Lines", want: asJSON, read: e.jsonLines.poll},
		{name: "CSV", want: asCells, read: e.csv.poll},
		{name: "Parquet", want: asCells, read: e.parquet.poll},
		{name: "PostgreSQL's inserts", want: accepted, read: e.table(e.postgres, "inserted")},
		{name: "MariaDB's inserts", want: accepted, read: e.table(e.mariaDB, "inserted")},
		{name: "PostgreSQL's upserts", want: upserted, read: e.table(e.postgres, "upserted"), isOverwritten: true},
		{name: "MariaDB's upserts", want: upserted, read: e.table(e.mariaDB, "upserted"), isOverwritten: true},
		{name: "the refused rows", want: refused, read: e.readRefused},
	}
}

func (e *everySink) readList() []string {
	lines, err := e.servers.redis.LRange(e.t.Context(), "rows", 0, -1).Result()
	testenv.Must(e.t, err)
	return lines
}

func (e *everySink) table(server *dbtest.Server, name string) func() []string {
	return func() []string { return dbtest.Rows(e.t, server.DB, "SELECT name, slot, amount FROM "+name) }
}

// expectMore waits until every sink has written these rows, after the earlier ones, and no others.
func (e *everySink) expectMore(when string, rows []row) {
	e.t.Helper()
	e.rows, e.latest = append(e.rows, rows...), rows
	awaitOutputs(e.t, when, e.outputs())
	e.t.Logf("%s, each sink has its %d rows", when, len(e.rows))
}

// stop kills the topology, and checks that it has written nothing more. It then empties the upserts' tables, since
// only an empty one shows whether the next run writes a row again.
func (e *everySink) stop(options ...string) {
	e.t.Helper()
	e.kill(options...)
	checkOutputs(e.t, "after a kill", e.outputs())
	testenv.Must(e.t, errors.Join(e.jsonLines.check(), e.csv.check(), e.parquet.check()))
	e.postgres.Exec("DELETE FROM upserted")
	e.mariaDB.Exec("DELETE FROM upserted")
}

// expectRestartsToBeExact has the topology read the same few clicks three times. In the last two runs its checkpoints
// have numbers that the stores have already seen.
func expectRestartsToBeExact(e *everySink, clicks *feed) {
	t, s := e.t, e.servers
	oldClicks, oldRows := len(clicks.written), map[row]bool{}
	for _, r := range e.rows {
		oldRows[r] = true
	}
	oldEnds, err := s.admin.ListEndOffsets(t.Context(), "clicks")
	testenv.Must(t, errors.Join(err, oldEnds.Error()))
	e.storm("state", "save", e.name, "old")

	e.stop("-w", "0")
	clicks.writeBacklog(1000)
	clicks.endWindows()
	newRows := slices.DeleteFunc(rowsOf(clicks.written), func(r row) bool { return oldRows[r] })
	e.submit()
	e.expectMore("after a kill and a submit", newRows)

	e.stop()
	e.storm("state", "restore", e.name, "old")
	e.submit()
	e.expectMore("after a return to a savepoint", newRows)

	// The earliest click is now the first of the new ones, while the group's offsets are past the last.
	e.stop()
	deleted, err := s.admin.DeleteRecords(t.Context(), oldEnds.Offsets())
	testenv.Must(t, errors.Join(err, deleted.Error()))
	e.submit("--fresh")
	e.expectMore("after a fresh start", rowsOf(clicks.written[oldClicks:]))
	e.stop()
}
