//go:build pipelines

package stores

import (
	"bytes"
	stdsql "database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/connect/sql"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/dbtest"
	"github.com/galestream/gale/topology/sink"
)

var serverCases = map[string]func(*testing.T, *database){
	"a commit's reply is lost":           testLostReply,
	"an outage refuses nothing":          testOutage,
	"a permission refuses nothing":       testPermissions,
	"a deadlock's loser tries again":     testDeadlock,
	"an unsafe table is an error":        testUnsafeTables,
	"a missing partition is an error":    testMissingPartition,
	"an altered column takes effect":     testAlteredColumn,
	"no error has the connection string": testSecrecy,
}

func testServer(t *testing.T, server *dbtest.Server, dsn string) {
	d := &database{sql.Database{Driver: server.Driver, DSN: server.SecretFor(dsn)}, server.DB, server.DSNFor("gale", server.Address), server}
	runCases(t, d, cases)
	runCases(t, d, serverCases)
}

// The connection strings ask for settings under which a careless writer would shift times and cut values.

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := dbtest.StartPostgres(t)
	testServer(t, server, server.DSNFor("gale", server.Address)+"&timezone=Asia/Tokyo&deadlock_timeout=50ms")
	t.Run("statements do not pile up", func(t *testing.T) { testPreparedStatements(t, server) })
	t.Run("the manual's own sink", func(t *testing.T) { testManualsSink(t, &database{db: server.DB}) })
}

// The server keeps megabytes for each long statement that stays prepared, and each size of batch makes another.
func testPreparedStatements(t *testing.T, server *dbtest.Server) {
	d := &database{db: server.DB, server: server}
	d.exec(t, "CREATE FUNCTION prepared() RETURNS bigint LANGUAGE sql AS 'SELECT COUNT(*) FROM pg_prepared_statements'",
		"CREATE TABLE sizes (id INT, n INT, prepared BIGINT DEFAULT prepared())")
	s := open(t, sql.Insert[pair](sql.Database{Driver: server.Driver, DSN: server.SecretFor(server.DSNFor("gale", server.Address))}, "sizes"))
	for size := 1; size <= 30; size++ {
		store(t, s, "sizes", int64(size), pairs(0, size)...)
	}
	d.expect(t, "SELECT COUNT(*), MAX(prepared) / 10 FROM sizes", "465|0")
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server := dbtest.StartMariaDB(t)
	testServer(t, server, server.DSNFor("gale", server.Address)+"&sql_mode=%27%27&time_zone=%27%2B09:00%27&charset=latin1&parseTime=true&loc=America%2FLima")
}

func (d *database) as(dsn string) sql.Database {
	return sql.Database{Driver: d.Driver, DSN: d.server.SecretFor(dsn)}
}

// loseCommitReply forwards connections to target, but hangs up in place of the reply to the first COMMIT.
func loseCommitReply(t *testing.T, target string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	var running sync.WaitGroup
	var hasLost atomic.Bool
	forward := func(from, to net.Conn, mayPass func([]byte) bool) {
		defer to.Close()
		buffer := make([]byte, 1<<16)
		for {
			n, err := from.Read(buffer)
			if err != nil || !mayPass(buffer[:n]) {
				return
			}
			_, _ = to.Write(buffer[:n]) // the other direction notices a failure
		}
	}
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target)
			if err != nil {
				t.Error(err)
				return
			}
			var isCommitting atomic.Bool
			running.Go(func() {
				forward(client, server, func(sent []byte) bool {
					isCommitting.Store(bytes.Contains(bytes.ReplaceAll(sent, []byte("COMMITTED"), nil), []byte("COMMIT")))
					return true
				})
			})
			running.Go(func() {
				forward(server, client, func([]byte) bool { return !isCommitting.Load() || hasLost.Swap(true) })
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

func testLostReply(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE doubted (id INT, n INT)")
	s := open(t, sql.Insert[pair](d.as(d.server.DSNFor("gale", loseCommitReply(t, d.server.Address))), "doubted"))
	if s.Write(t.Context(), sink.NewBatch("doubted", 1, pair{1, 1})) == nil {
		t.Fatal("the write was confirmed without a reply")
	}
	d.expect(t, "SELECT id FROM doubted", "1")
	store(t, s, "doubted", 1, pair{1, 1})
	d.expect(t, "SELECT id FROM doubted", "1")
}

func testOutage(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE outage (id INT, n INT)")
	s := open(t, sql.Insert[pair](d.Database, "outage"))
	store(t, s, "outage", 1, pair{1, 1})
	d.server.Crash()
	expectError(t, s, pair{})
	expectError(t, s, pair{}, "connection refused", "server is running")
	d.server.Start()
	store(t, s, "outage", 1, pair{1, 1})
	store(t, s, "outage", 2, pair{2, 1})
	d.expect(t, "SELECT id FROM outage ORDER BY id", "1", "2")
}

func testPermissions(t *testing.T, d *database) {
	d.exec(t, "CREATE USER clerk "+d.pick("PASSWORD", "IDENTIFIED BY", "")+" '"+dbtest.Password+"'",
		"CREATE TABLE guarded (id INT, n INT)", "GRANT SELECT ON guarded TO clerk", "DROP TABLE IF EXISTS gale_batches")
	s := open(t, sql.Insert[pair](d.as(d.server.DSNFor("clerk", d.server.Address)), "guarded"))
	message := expectError(t, s, pair{}, "Run CREATE TABLE")
	_, advice, _ := strings.Cut(message, "Run ")
	create, _, _ := strings.Cut(advice, ", and grant")
	d.exec(t, create, "GRANT SELECT, INSERT, UPDATE ON gale_batches TO clerk")
	expectError(t, s, pair{}, "Grant the user INSERT")
	d.exec(t, "GRANT INSERT ON guarded TO clerk")
	store(t, s, "guarded", 1, pair{1, 1})
	d.expect(t, "SELECT id FROM guarded", "1")
}

// testDeadlock makes the sink the loser. It has changed less, which MariaDB goes by. And a gate holds it until it is the
// one that closes the circle, which PostgreSQL goes by.
func testDeadlock(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE locked (id INT PRIMARY KEY, n INT)")
	s := open(t, sql.Upsert[pair](d.Database, "locked", "id"))
	store(t, s, "locked", 1, pairs(0, 100)...)
	begin := func(statements ...string) *stdsql.Tx {
		tx, err := d.db.BeginTx(t.Context(), nil)
		testenv.Must(t, err)
		for _, statement := range statements {
			_, err := tx.ExecContext(t.Context(), statement)
			testenv.Must(t, err)
		}
		return tx
	}
	awaitWaiters := func(count string) {
		query := d.pick("SELECT COUNT(*) FROM pg_locks WHERE NOT granted",
			"SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'innodb_row_lock_current_waits'", "")
		testenv.Eventually(t, count+" to wait for a lock", func() bool { return dbtest.Rows(t, d.db, query)[0] == count })
	}
	gate := begin("UPDATE locked SET n = 5 WHERE id = 1")
	updates := []string{d.pick("SET LOCAL deadlock_timeout = '1h'", "DO 1", "")}
	for id := 2; id < 100; id++ {
		updates = append(updates, fmt.Sprint("UPDATE locked SET n = 5 WHERE id = ", id))
	}
	rival := begin(updates...)

	var running errgroup.Group
	running.Go(func() error {
		return s.Write(t.Context(), sink.NewBatch("locked", 2, pair{0, 7}, pair{1, 7}, pair{2, 7}))
	})
	awaitWaiters("1")
	running.Go(func() error {
		_, err := rival.ExecContext(t.Context(), "UPDATE locked SET n = 5 WHERE id = 0")
		return errors.Join(err, rival.Commit())
	})
	awaitWaiters("2")
	testenv.Must(t, gate.Commit())
	testenv.Must(t, running.Wait())
	d.expect(t, "SELECT n FROM locked WHERE id < 4 ORDER BY id", "7", "7", "7", "5")
}

func testUnsafeTables(t *testing.T, d *database) {
	d.exec(t, d.pick("CREATE UNLOGGED TABLE unsafe (id INT, n INT)", "CREATE TABLE unsafe (id INT, n INT) ENGINE = MyISAM", ""))
	expectError(t, open(t, sql.Insert[pair](d.Database, "unsafe")), pair{}, d.pick("SET LOGGED", "ENGINE = InnoDB", ""))
	d.expect(t, "SELECT id FROM unsafe")
}

func testMissingPartition(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE parted (id INT, n INT) PARTITION BY RANGE (id)"+d.pick("", " (PARTITION low VALUES LESS THAN (5))", ""))
	expectError(t, open(t, sql.Insert[pair](d.Database, "parted")), pair{9, 9}, "Add a partition")
}

func testAlteredColumn(t *testing.T, d *database) {
	d.exec(t, "CREATE TABLE widened (id INT, n INT)")
	s := open(t, sql.Insert[pair](d.Database, "widened"))
	store(t, s, "widened", 1, pair{1, 1})
	d.exec(t, "ALTER TABLE widened "+d.pick("ALTER n TYPE BIGINT", "MODIFY n BIGINT", ""))
	store(t, s, "widened", 2, pair{2, 1 << 40})
	d.expect(t, "SELECT n FROM widened ORDER BY id", "1", "1099511627776")
}

func testSecrecy(t *testing.T, d *database) {
	good := d.server.DSNFor("gale", d.server.Address)
	for _, dsn := range []string{
		strings.Replace(good, dbtest.Password, "hunter2", 1),
		strings.Replace(good, dbtest.Password, "hunter2", 1) + d.pick("&sslmode=hunter2&connect_timeout=hunter2", "&timeout=hunter2", ""),
		d.pick("host=127.0.0.1 port=hunter2 password='hunter2", "gale:x/hunter2?tls=hunter2", ""),
	} {
		message := expectError(t, open(t, sql.Insert[pair](d.as(dsn), "any")), pair{}, "connection string")
		if strings.Contains(message, "hunter2") {
			t.Errorf("the password shows: %s", message)
		}
	}
}
