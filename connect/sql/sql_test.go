package sql

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/topology/sink"
)

// The tests on databases are in test/stores, since their drivers are slow to compile.

type noDriver struct{ driver.Driver }

func init() { sql.Register("pgx", noDriver{}) }

func check[T any](newSink func() sink.Sink[T]) error { return newSink().(sink.Checker).Check() }

func TestAMistakeIsNamedAtSubmit(t *testing.T) {
	type good struct{ ID int }
	database := Database{Driver: "pgx", DSN: "env:DSN"}
	if err := check(Upsert[good](database, "t", "id")); err != nil {
		t.Fatal(err)
	}
	type twice struct {
		UserID int
		Other  int `db:"user_id"`
	}
	type option struct {
		ID int `db:"id,key"`
	}
	for want, err := range map[string]error{
		"Driver must be":                    check(Insert[good](Database{Driver: "oracle"}, "t")),
		`add import _ "modernc.org/sqlite"`: check(Insert[good](Database{Driver: "sqlite", File: "f"}, "t")),
		"needs a DSN":                       check(Insert[good](Database{Driver: "pgx"}, "t")),
		"only for SQLite":                   check(Insert[good](Database{Driver: "pgx", File: "f"}, "t")),
		"must be a reference":               check(Insert[good](Database{Driver: "pgx", DSN: "postgres://u:hunter2@h"}, "t")),
		"not a table's name":                check(Insert[good](database, "schema.")),
		`key's column "name"`:               check(Upsert[good](database, "t", "id", "name")),
		"must be a struct":                  check(Insert[int](database, "t")),
		"no exported field":                 check(Insert[struct{ id int }](database, "t")),
		"which no column holds":             check(Insert[struct{ Tags []string }](database, "t")),
		"two fields for the column":         check(Insert[twice](database, "t")),
		`the option "key"`:                  check(Insert[option](database, "t")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}

func TestAFieldWithoutATagIsInSnakeCase(t *testing.T) {
	for name, want := range map[string]string{"ID": "id", "UserID": "user_id", "HTTPStatus": "http_status", "ItemIDs": "item_ids", "Line2Text": "line2_text"} {
		if got := snakeCase(name); got != want {
			t.Errorf("%s: got %s; want %s", name, got, want)
		}
	}
}

func TestNoPieceOfAConnectionStringShows(t *testing.T) {
	got := hideWordsOf("postgres://ann:12/Se%63ret@db/shop?password=x", `password failed: lookup ann:12: for "secret@db" no such host`)
	if want := "password failed: lookup *** for *** no such host"; got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}

func TestStatementsKeepWithinTheLimitsAndTheOrder(t *testing.T) {
	type record struct{ Key, Text string }
	fields, _ := fieldsOf(reflect.TypeFor[record](), valuerType)
	sizes := func(d *dialect, records ...record) string {
		described := &table{columns: []column{{name: "key"}, {name: "text"}}, maxRowBytes: 1 << 30}
		p, err := newPlan(d, tableName{name: "t"}, described, fields, []string{"key"})
		if err != nil {
			t.Fatal(err)
		}
		var rows []row
		for i := range records {
			r, _ := p.encode(i, reflect.ValueOf(&records[i]).Elem())
			rows = append(rows, r)
		}
		var lengths []int
		for chunk := range p.chunks(slices.Values(rows)) {
			lengths = append(lengths, len(chunk))
		}
		return fmt.Sprint(lengths)
	}
	a, b, large := record{Key: "a"}, record{Key: "b"}, record{"c", strings.Repeat("x", 400<<10)}
	for want, got := range map[string]string{
		"[2 2 1]":         sizes(postgres, a, b, a, b, b),
		"[1000 1000 500]": sizes(mysql, slices.Repeat([]record{a}, 2500)...),
		"[3 2]":           sizes(mysql, a, large, large, large, large),
	} {
		if got != want {
			t.Errorf("got statements of %s rows; want %s", got, want)
		}
	}
}
