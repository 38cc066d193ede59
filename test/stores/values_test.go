package stores

import (
	stdsql "database/sql"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"

	"github.com/galestream/gale/connect/sql"
	"github.com/galestream/gale/galetest"
)

type everything struct {
	RowID   int64
	Huge    uint64
	Words   string
	Raw     []byte
	Ratio   float64
	Small   float32
	IsOn    bool
	At      time.Time
	Until   *time.Time
	Note    *string
	Maybe   stdsql.NullInt64
	Token   uuid.UUID
	Tags    map[string]int `db:",json"`
	Skipped string         `db:"-"`
}

func testValues(t *testing.T, d *database) {
	d.exec(t, fmt.Sprintf("CREATE TABLE everything (row_id BIGINT, huge %s, words TEXT, raw %s, ratio DOUBLE PRECISION, small %s, "+
		"is_on BOOLEAN, at %s, until %[4]s, note TEXT, maybe INT, token %s, tags JSON)", d.pick("NUMERIC(20)", "BIGINT UNSIGNED", "TEXT"),
		d.pick("BYTEA", "BLOB", "BLOB"), d.pick("REAL", "FLOAT", "REAL"), d.pick("TIMESTAMPTZ", "TIMESTAMP(6) NULL", "TEXT"), d.pick("UUID", "CHAR(36)", "TEXT")))
	at := time.Date(2026, 3, 29, 2, 30, 1, 123456000, time.FixedZone("", 5*3600+1800))
	want := []everything{
		{
			math.MinInt64, math.MaxUint64, "żółw 🐢 \\ '  ", []byte("\x00\xff\\x41"), 1.0 / 3, 0.1, true, at, &at, new(""),
			stdsql.NullInt64{Int64: 7, Valid: true}, uuid.New(), map[string]int{"a": 1}, "",
		},
		{RowID: math.MaxInt64, Ratio: 1e300, At: at},
	}
	store(t, open(t, sql.Insert[everything](d.Database, "everything")), "everything", 1, want...)

	source := sql.Table(d.Database, "SELECT * FROM everything", func(e everything) int64 { return e.RowID }, 0)
	mirrorTable(t, d, source, nil, func(t *testing.T, _ *database, _ *galetest.Run, m *mirror[int64, everything]) {
		got, _ := m.values()
		if diff := cmp.Diff(want, []everything{got[math.MinInt64], got[math.MaxInt64]}); diff != "" {
			t.Error(diff, m.rejected)
		}
	})
	// The database's own view shows that an error in writing is not just undone in reading.
	seconds := d.pick("FLOOR(EXTRACT(EPOCH FROM at))", "FLOOR(UNIX_TIMESTAMP(at))", "unixepoch(at)")
	d.expect(t, "SELECT DISTINCT "+seconds+" FROM everything", fmt.Sprint(at.Unix()))
}

// tryValue writes one value to a new column, which should then hold want, unless that is "refused".
func tryValue[V any](t *testing.T, d *database, columnType string, value V, want string) {
	t.Helper()
	type cell struct{ V V }
	d.exec(t, "DROP TABLE IF EXISTS cell", "CREATE TABLE cell (v "+columnType+")")
	refused := write(t, open(t, sql.Insert[cell](d.Database, "cell")), uuid.NewString(), 1, cell{value})
	if len(refused) > 0 != (want == "refused") {
		t.Errorf("%#v in %s: got the refusal %v; want %s", value, columnType, refused[0], want)
	} else if len(refused) == 0 {
		d.expect(t, "SELECT CAST(v AS "+d.pick("TEXT", "CHAR", "TEXT")+") FROM cell", want)
	}
}

func testLossyValues(t *testing.T, d *database) {
	const refused = "refused"
	noon, tenth := time.Date(2026, 3, 14, 12, 0, 0, 0, time.UTC), 0.1
	tryValue(t, d, "BIGINT", uint64(math.MaxUint64), refused)
	tryValue(t, d, "DOUBLE PRECISION", int64(1<<53+1), refused)
	tryValue(t, d, "DOUBLE PRECISION", math.NaN(), d.pick("NaN", refused, refused))
	tryValue(t, d, "INT", 1.5, d.pick(refused, refused, "1.5"))
	tryValue(t, d, "INT", 3.0, "3")
	tryValue(t, d, "INT", true, "1")
	tryValue(t, d, "INT", "12 monkeys", d.pick(refused, refused, "12 monkeys"))
	tryValue(t, d, "SMALLINT", 70000, d.pick(refused, refused, "70000"))
	tryValue(t, d, "TEXT", "a\x00b", d.pick(refused, "a\x00b", "a\x00b"))
	tryValue(t, d, "TEXT", "a\xffb", d.pick(refused, refused, "a\xffb"))
	tryValue(t, d, "TEXT", tenth+0.2, "0.30000000000000004")
	tryValue(t, d, "VARCHAR(3)", "abc ", d.pick(refused, refused, "abc "))
	tryValue(t, d, "DECIMAL(30,2)", "1234567890123456789012.25", d.pick("1234567890123456789012.25", "1234567890123456789012.25", refused))
	tryValue(t, d, "TEXT", time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC), refused)
	if d.Driver == "sqlite" {
		return // it has none of these types
	}
	tryValue(t, d, "DECIMAL(9,2)", tenth+0.2, "0.30")
	tryValue(t, d, "DECIMAL(9,2)", 0.125, refused)
	tryValue(t, d, "DECIMAL(9,2)", "0.125", refused)
	tryValue(t, d, d.pick("REAL", "FLOAT", ""), 1.0/3, refused)
	tryValue(t, d, "DATE", noon, refused)
	tryValue(t, d, "DATE", time.Date(2026, 3, 14, 0, 0, 0, 0, time.FixedZone("", 3600)), "2026-03-14")
	seconds := d.pick("TIMESTAMP(0)", "DATETIME", "")
	tryValue(t, d, seconds, noon.Add(time.Millisecond), refused)
	tryValue(t, d, seconds, noon.In(time.FixedZone("", 3600)), "2026-03-14 12:00:00")
	if d.Driver == "pgx" {
		tryValue(t, d, "INTERVAL", 90*time.Second, "00:01:30")
	} else {
		tryValue(t, d, "TINYTEXT", strings.Repeat("x", 256), refused)
		tryValue(t, d, "TEXT CHARACTER SET latin1", "🐢", refused)
		tryValue(t, d, "ENUM('a', 'b')", "c", refused)
	}
}
