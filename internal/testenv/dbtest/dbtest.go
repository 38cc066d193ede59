// Package dbtest runs a real PostgreSQL or MariaDB for a test, on a free loopback port and in a temporary folder.
// It also registers their drivers. A server that is not installed fails the test.
package dbtest

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

// Password is that of the user "gale", who may do everything.
const Password = "force-8-gusts"

// A Server is a running database. It is stopped, and its folder removed, when the test ends.
type Server struct {
	// Driver is the driver's name in database/sql.
	Driver string
	// Address is where the server listens, also after a restart.
	Address string
	// DSN refers to a file with the connection string, as a topology's parameter would.
	DSN topology.Secret
	// DB is the test's own connection pool.
	DB *sql.DB

	t testing.TB
	// dsnFormat takes a user, a password and an address.
	dsnFormat string
	command   func() *exec.Cmd
	// crash ends the server without its writing anything.
	crash   syscall.Signal
	process *testenv.Command
}

// launch starts a server whose folder is ready.
func (s *Server) launch(port int) *Server {
	s.t.Helper()
	s.Address = network.Address("127.0.0.1", port)
	s.DSN = s.SecretFor(s.DSNFor("gale", s.Address))
	db, err := sql.Open(s.Driver, s.DSNFor("gale", s.Address))
	testenv.Must(s.t, err)
	s.DB = db
	s.t.Cleanup(func() { _ = db.Close() })
	s.Start()
	return s
}

// DSNFor returns the connection string of a user whose password is [Password], at an address such as a proxy's.
// It ends in an option, so more can follow an "&".
func (s *Server) DSNFor(user, address string) string {
	return fmt.Sprintf(s.dsnFormat, user, Password, address)
}

// SecretFor puts a connection string in a file, and refers to that.
func (s *Server) SecretFor(dsn string) topology.Secret {
	path := filepath.Join(s.t.TempDir(), "dsn")
	testenv.Must(s.t, os.WriteFile(path, []byte(dsn), 0o600))
	return topology.Secret("file:" + path)
}

// Start starts a server that has crashed, and returns once it answers.
func (s *Server) Start() {
	s.t.Helper()
	process := testenv.StartCommand(s.t, s.command())
	s.process = process
	s.t.Cleanup(func() { process.Signal(s.crash) })
	testenv.Eventually(s.t, "the database at "+s.Address, func() bool { return s.DB.PingContext(s.t.Context()) == nil })
}

// Crash ends the server at once, so that the next start has to recover from its log.
func (s *Server) Crash() {
	s.process.Signal(s.crash)
	s.process.Wait()
}

// Exec runs statements, and ends the test if one fails.
func (s *Server) Exec(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		_, err := s.DB.ExecContext(s.t.Context(), statement)
		if err != nil {
			s.t.Fatalf("%s: %v", statement, err)
		}
	}
}

// Rows returns a query's rows as text, with "|" between the columns and "NULL" for a null.
func Rows(t testing.TB, db *sql.DB, query string) []string {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	testenv.Must(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	testenv.Must(t, err)
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var lines []string
	for rows.Next() {
		testenv.Must(t, rows.Scan(targets...))
		cells := make([]string, len(values))
		for i, value := range values {
			cells[i] = "NULL"
			if value.Valid {
				cells[i] = value.String
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	testenv.Must(t, rows.Err())
	return lines
}

// newFolder makes a folder that another user can be given, and whose path is short enough for a socket.
// A test's own folder is neither.
func newFolder(t testing.TB) string {
	dir, err := os.MkdirTemp("", "gale-db-") //nolint:usetesting // see above
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, os.RemoveAll(dir)) })
	return dir
}

// findProgram looks in PATH, and then takes the last match of a pattern, since packages keep servers out of PATH.
func findProgram(t testing.TB, name, pattern, debianPackage string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err == nil {
		return path
	}
	matches, _ := filepath.Glob(filepath.Join(pattern, name))
	if len(matches) == 0 {
		t.Fatalf("this test needs %s: install the package %s", name, debianPackage)
	}
	return matches[len(matches)-1]
}
