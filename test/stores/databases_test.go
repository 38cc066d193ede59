package stores

import (
	"database/sql"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	_ "modernc.org/sqlite"

	galesql "github.com/galestream/gale/connect/sql"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/dbtest"
	"github.com/galestream/gale/topology/sink"
)

// A database is one of the kinds that the sink supports, with a connection of the test's own.
type database struct {
	galesql.Database
	db     *sql.DB
	ownDSN string
	// server is nil for SQLite.
	server *dbtest.Server
}

func startSQLite(t *testing.T) *database {
	path := filepath.Join(t.TempDir(), "test.db")
	dsn := path + "?_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)"
	db, err := sql.Open("sqlite", dsn)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &database{Database: galesql.Database{Driver: "sqlite", File: path}, db: db, ownDSN: dsn}
}

// cases are run on every database. They share it, so each has tables of its own.
var cases = map[string]func(*testing.T, *database){
	"a repeated or older batch is skipped":     testRepeats,
	"zombies write each batch once":            testZombies,
	"an upsert keeps each key's order":         testUpsertOrder,
	"writers in opposite orders all finish":    testOppositeOrders,
	"every bad row is refused in one go":       testRefusals,
	"deferred constraints refuse rows":         testDeferred,
	"a clash in another index is refused":      testOtherIndex,
	"values come back as they were":            testValues,
	"what would be changed is refused":         testLossyValues,
	"names and values are never SQL":           testQuoting,
	"wide and large batches are split":         testLimits,
	"a wrong table is no refusal":              testWrongTables,
	"a stored marker is honoured":              testStoredMarker,
	"tuples arrive once through crashes":       testTopology,
	"a stream looks up and is stored":          testStream,
	"a look-up table follows its query":        testTable,
	"a look-up table's bad row is not dropped": testTableBadRow,
}

func runCases(t *testing.T, d *database, cases map[string]func(*testing.T, *database)) {
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) { cases[name](t, d) })
	}
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	runCases(t, startSQLite(t), cases)
}

// pick returns what suits the database.
func (d *database) pick(postgres, mysql, sqlite string) string {
	return map[string]string{"pgx": postgres, "mysql": mysql, "sqlite": sqlite}[d.Driver]
}

func (d *database) exec(t *testing.T, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := d.db.ExecContext(t.Context(), statement)
		if err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

func (d *database) expect(t *testing.T, query string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, dbtest.Rows(t, d.db, query)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

func open[T any](t *testing.T, newSink func() sink.Sink[T]) sink.Sink[T] {
	t.Helper()
	s := newSink()
	testenv.Must(t, s.(sink.Checker).Check())
	t.Cleanup(func() { testenv.Must(t, s.(io.Closer).Close()) })
	return s
}

// write returns the rows that were refused, and ends the test on an error.
func write[T any](t *testing.T, s sink.Sink[T], writer string, number int64, rows ...T) map[int]error {
	t.Helper()
	batch := sink.NewBatch(writer, number, rows...)
	testenv.Must(t, s.Write(t.Context(), batch))
	return batch.Refused()
}

func store[T any](t *testing.T, s sink.Sink[T], writer string, number int64, rows ...T) {
	t.Helper()
	expectRefused(t, write(t, s, writer, number, rows...))
}

func expectRefused(t *testing.T, refused map[int]error, want ...int) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(refused)); !slices.Equal(got, want) {
		t.Fatalf("refused the rows %v; want %v: %.2000s", got, want, fmt.Sprint(refused))
	}
}

// expectError wants a write to fail without refusing anything, and returns its message.
func expectError[T any](t *testing.T, s sink.Sink[T], row T, parts ...string) string {
	t.Helper()
	batch := sink.NewBatch("failing", 1, row)
	err := s.Write(t.Context(), batch)
	if err == nil || len(batch.Refused()) > 0 {
		t.Fatalf("got the error %v and the refusals %v; want only an error", err, batch.Refused())
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
	return err.Error()
}
