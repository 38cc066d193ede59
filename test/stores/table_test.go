package stores

import (
	"context"
	stdsql "database/sql"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale/connect/sql"
	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
)

// A mirror is the table that a source's changes make, as [stream.Change] defines them.
type mirror[K comparable, V any] struct {
	stream.Output[stream.Change[K, V]]

	mu        sync.Mutex
	rows      map[K]stream.Change[K, V]
	isLoading bool
	rejected  []stream.BadRecord
	// noWayOut is what Reject returns.
	noWayOut error
}

func (m *mirror[K, V]) Emit(change stream.Change[K, V]) time.Time {
	if change.Sweep {
		maps.DeleteFunc(m.rows, func(_ K, row stream.Change[K, V]) bool { return row.Version < change.Version })
	} else {
		m.rows[change.Key] = change
	}
	return time.Time{}
}

func (m *mirror[K, V]) Reject(bad stream.BadRecord) error {
	m.rejected = append(m.rejected, bad)
	return m.noWayOut
}

func (m *mirror[K, V]) values() (values map[K]V, isLoading bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	values = map[K]V{}
	for key, row := range m.rows {
		values[key] = row.Value
	}
	return values, m.isLoading
}

// A tableSpout runs a source, and gives its changes to a mirror.
type tableSpout[K comparable, V any] struct {
	stream.TableSource[K, V]
	mirror *mirror[K, V]
}

func (*tableSpout[K, V]) Outputs() []topology.Stream { return topology.Fields("unused") }

func (s *tableSpout[K, V]) Keeps() []topology.State { return s.TableSource.(topology.Keeper).Keeps() }

func (s *tableSpout[K, V]) Open(ctx context.Context, task *topology.Task, _ *topology.SpoutCollector) error {
	return s.TableSource.Open(ctx, task, s.mirror)
}

func (s *tableSpout[K, V]) NextTuple(ctx context.Context) error {
	s.mirror.mu.Lock()
	defer s.mirror.mu.Unlock()
	err := s.Next(ctx)
	s.mirror.isLoading = s.IsLoading()
	return err
}

// reconnect is for a test inside galetest, where a connection from outside cannot be used.
func (d *database) reconnect(t *testing.T) *database {
	db, err := stdsql.Open(d.Driver, d.ownDSN)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &database{Database: d.Database, db: db}
}

func mirrorTable[K comparable, V any](t *testing.T, d *database, newSource func() stream.TableSource[K, V], noWayOut error,
	test func(*testing.T, *database, *galetest.Run, *mirror[K, V]),
) {
	m := &mirror[K, V]{rows: map[K]stream.Change[K, V]{}, noWayOut: noWayOut}
	galetest.Spout(func() topology.Spout { return &tableSpout[K, V]{newSource(), m} }).Test(t, func(t *testing.T, run *galetest.Run) {
		run.Advance(5 * time.Second)
		test(t, d.reconnect(t), run, m)
	})
}

func expectTable(t *testing.T, m *mirror[int, pair], want string, wantLoading bool) {
	t.Helper()
	values, isLoading := m.values()
	if got := fmt.Sprint(values); got != want || isLoading != wantLoading {
		t.Errorf("got %s, and loading is %v; want %s and %v", got, isLoading, want, wantLoading)
	}
}

func idOf(p pair) int { return p.ID }

func testTable(t *testing.T, d *database) {
	source := sql.Table(d.Database, "SELECT 'extra' AS more, n, id FROM rates WHERE id < "+d.pick("$1", "?", "?"), idOf, time.Minute, 9)
	mirrorTable(t, d, source, nil, func(t *testing.T, d *database, run *galetest.Run, m *mirror[int, pair]) {
		expectTable(t, m, "map[]", true)
		if len(run.Errors()) == 0 {
			t.Error("the missing table was not reported")
		}
		d.exec(t, "CREATE TABLE rates (id INT, n INT)", "INSERT INTO rates VALUES (1, 10), (2, 20), (3, 30), (9, 90)")
		run.Advance(20 * time.Second)
		expectTable(t, m, "map[1:{1 10} 2:{2 20} 3:{3 30}]", false)

		d.exec(t, "DELETE FROM rates WHERE id = 1", "UPDATE rates SET n = 21 WHERE id = 2")
		run.Advance(20 * time.Second)
		expectTable(t, m, "map[1:{1 10} 2:{2 20} 3:{3 30}]", false)
		run.Advance(50 * time.Second)
		expectTable(t, m, "map[2:{2 21} 3:{3 30}]", false)

		d.exec(t, "ALTER TABLE rates RENAME TO away")
		run.Advance(70 * time.Second)
		expectTable(t, m, "map[2:{2 21} 3:{3 30}]", false)

		// A new instance must delete what an earlier one loaded.
		d.exec(t, "DELETE FROM away WHERE id = 2")
		run.Checkpoint()
		run.CrashWorker()
		run.Advance(time.Second)
		expectTable(t, m, "map[2:{2 21} 3:{3 30}]", true)
		d.exec(t, "ALTER TABLE away RENAME TO rates")
		run.Advance(20 * time.Second)
		expectTable(t, m, "map[3:{3 30}]", false)
	})
}

func testTableBadRow(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE holed (id INT, n INT)", "INSERT INTO holed VALUES (1, 10), (2, NULL), (3, 30)")
	source := sql.Table(d.Database, "SELECT id, n FROM holed ORDER BY id", idOf, 0)
	mirrorTable(t, d, source, nil, func(t *testing.T, _ *database, _ *galetest.Run, m *mirror[int, pair]) {
		expectTable(t, m, "map[1:{1 10} 3:{3 30}]", false)
		if len(m.rejected) != 1 || m.rejected[0].Place != "row 2 of the query" || !strings.Contains(m.rejected[0].Cause.Error(), "pointer") {
			t.Errorf("rejected %v", m.rejected)
		}
	})
	noWayOut := errors.New("no way out")
	mirrorTable(t, d, source, noWayOut, func(t *testing.T, d *database, run *galetest.Run, m *mirror[int, pair]) {
		expectTable(t, m, "map[1:{1 10}]", true)
		if reported := fmt.Sprint(run.Errors()); !strings.Contains(reported, noWayOut.Error()) {
			t.Errorf("reported %s", reported)
		}
		d.exec(t, "UPDATE holed SET n = 20 WHERE id = 2")
		run.Advance(20 * time.Second)
		expectTable(t, m, "map[1:{1 10} 2:{2 20} 3:{3 30}]", false)
	})
}
