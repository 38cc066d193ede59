// Package sql writes a topology's rows to PostgreSQL, MySQL, MariaDB or SQLite exactly once, and reads look-up tables
// from them. It is built on database/sql and imports no driver, so import yours:
//
//	import _ "github.com/jackc/pgx/v5/stdlib" // "pgx"
//	import _ "github.com/go-sql-driver/mysql" // "mysql"
//	import _ "modernc.org/sqlite"             // "sqlite"
//
// A row is a struct. Each exported field is the column that its tag `db:"name"` gives, or else its own name in snake
// case. The tag `db:"-"` leaves a field out, and `db:"name,json"` stores it as JSON.
package sql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/topology"
)

// A Database says how to reach a database. As a parameter tagged `embed:"" prefix:"db-"`, it gives a topology the flags
// --db-driver, --db-dsn and --db-file.
type Database struct {
	Driver string          `help:"Driver that the program imports: pgx, mysql or sqlite." required:"" placeholder:"NAME"`
	DSN    topology.Secret `help:"Where a worker finds the connection string: file:PATH or env:NAME." placeholder:"SECRET"`
	File   string          `help:"SQLite's file, in place of a connection string." placeholder:"FILE"`
}

const (
	// statementTimeout ends the wait for a server that has vanished without closing the connection.
	statementTimeout = 2 * time.Minute
	// abandonAfter is how long a server lets a writer be silent in a transaction, so that a frozen worker's locks do not
	// stop its successor for ever.
	abandonAfter = 30 * time.Second
)

// dialect returns the SQL that the driver's database speaks, or says what is wrong with d.
func (d Database) dialect() (*dialect, error) {
	var found *dialect
	var driverPackage string
	switch d.Driver {
	case "pgx", "pgx/v5":
		found, driverPackage = postgres, "github.com/jackc/pgx/v5/stdlib"
	case "mysql":
		found, driverPackage = mysql, "github.com/go-sql-driver/mysql"
	case "sqlite":
		found, driverPackage = sqlite, "modernc.org/sqlite"
	default:
		return nil, errors.New("the database's Driver must be pgx for PostgreSQL, mysql for MySQL and MariaDB, or sqlite")
	}
	_, referenceErr := d.DSN.MarshalText()
	switch {
	case !slices.Contains(sql.Drivers(), d.Driver):
		return nil, fmt.Errorf("the program lacks the driver %s: add import _ %q", d.Driver, driverPackage)
	case referenceErr != nil:
		return nil, fmt.Errorf("the database's DSN: %w", referenceErr)
	case d.File != "" && (found != sqlite || d.DSN != ""):
		return nil, errors.New("the database's File is only for SQLite, and takes the place of the DSN")
	case d.File == "" && d.DSN == "":
		return nil, errors.New("the database needs a DSN, which is file:PATH or env:NAME, or for SQLite a File")
	}
	return found, nil
}

// A link is a connection to a database that is made on demand. It is for one goroutine at a time.
type link struct {
	database Database
	dialect  *dialect

	pool *sql.DB
	dsn  string
}

// connect returns a session, which the caller must release. The secret is read anew after a failure, so that a changed
// password needs no restart.
func (l *link) connect(ctx context.Context) (*session, error) {
	if l.pool == nil {
		dsn, err := l.database.DSN.Reveal()
		if err != nil {
			return nil, err
		}
		if dsn == "" && l.database.File == "" {
			return nil, fmt.Errorf("%s is empty, and should hold the database's connection string", l.database.DSN)
		}
		l.dsn = dsn
		pool, err := sql.Open(l.database.Driver, dsn+l.database.File)
		if err != nil {
			return nil, l.connectError(err)
		}
		pool.SetConnMaxIdleTime(abandonAfter / 2)
		l.pool = pool
	}
	dialing, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	conn, err := l.pool.Conn(dialing)
	if err != nil {
		_ = l.close()
		return nil, l.connectError(err)
	}
	return &session{conn}, nil
}

// connectError does not wrap the driver's error, which may quote the connection string.
func (l *link) connectError(cause error) error {
	if l.database.File != "" {
		return fmt.Errorf("opening %s: %w. Check that its folder exists on the worker's machine, and may be written", l.database.File, cause)
	}
	// A driver may put the cause on a later line, and a summary of an error shows only the first.
	oneLine := strings.Join(strings.Fields(cause.Error()), " ")
	return fmt.Errorf("connecting to the database of %s: %s. Check that the server is running, and the address, user, "+
		"password and database in the connection string", l.database.DSN, hideWordsOf(l.dsn, oneLine))
}

func (l *link) close() error {
	if l.pool == nil {
		return nil
	}
	pool := l.pool
	l.pool = nil
	return pool.Close()
}

var (
	word       = regexp.MustCompile(`[\pL\pN]+`)
	unspaced   = regexp.MustCompile(`\S+`)
	optionName = regexp.MustCompile(`\b(host|port|user|password|dbname|database|sslmode)=`)
)

// hideWordsOf masks each part of a message that shares a word with a connection string. A driver that misreads the string
// may quote any piece of the password, as a host's name for example, so it is not enough to look for the whole.
func hideWordsOf(dsn, message string) string {
	unescaped, _ := url.QueryUnescape(dsn)
	hidden := word.FindAllString(optionName.ReplaceAllString(dsn+" "+unescaped, " "), -1)
	isHidden := func(found string) bool {
		return slices.ContainsFunc(hidden, func(h string) bool { return strings.EqualFold(h, found) })
	}
	return unspaced.ReplaceAllStringFunc(message, func(part string) string {
		if slices.ContainsFunc(word.FindAllString(part, -1), isHidden) {
			return "***"
		}
		return part
	})
}

// A session is one connection. Its transactions are begun and ended by statements, since database/sql's own Commit
// has no deadline, and cannot ask SQLite for the write lock at the start.
type session struct{ conn *sql.Conn }

func (s *session) release() { _ = s.conn.Close() }

// discard closes the connection for good, which also rolls its transaction back.
func (s *session) discard() {
	_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
}

func (s *session) exec(ctx context.Context, statement string, args ...any) (sql.Result, error) { //nolint:unparam // claim reads the result
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	return s.conn.ExecContext(ctx, statement, args...)
}

// execOnce is for a statement that is unlikely to come again. A driver that keeps statements prepared does not keep this one.
func (s *session) execOnce(ctx context.Context, statement string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	prepared, err := s.conn.PrepareContext(ctx, statement)
	if err != nil {
		return err
	}
	defer prepared.Close()
	_, err = prepared.ExecContext(ctx, args...)
	return err
}

// run executes statements until one fails.
func (s *session) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		_, err := s.exec(ctx, statement)
		if err != nil {
			return err
		}
	}
	return nil
}

// query returns a small result as text, in which a NULL is "".
func (s *session) query(ctx context.Context, query string, args ...any) ([][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	rows, err := s.conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var result [][]string
	for rows.Next() {
		line, err := scanText(rows)
		if err != nil {
			return nil, err
		}
		result = append(result, line)
	}
	return result, rows.Err()
}

func scanText(rows *sql.Rows) ([]string, error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	err = rows.Scan(targets...)
	line := make([]string, len(cells))
	for i, cell := range cells {
		line[i] = cell.String
	}
	return line, err
}
