//go:build pipelines

//nolint:errcheck // the sink below is as the manual prints it
package stores

import (
	"context"
	"database/sql"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology/sink"
)

type payment struct {
	Account string
	Cents   int64
}

type ledger struct{ db *sql.DB }

func (l ledger) Write(ctx context.Context, batch *sink.Batch[payment]) error {
	tx, err := l.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	result, err := tx.ExecContext(ctx, `INSERT INTO batches VALUES ($1, $2)
		ON CONFLICT (writer) DO UPDATE SET number = $2 WHERE batches.number < $2`, batch.Writer, batch.Number)
	if err != nil {
		return err
	}
	if isNew, err := result.RowsAffected(); isNew == 0 {
		return err // the batch has been written before
	}
	for _, p := range batch.Rows() {
		if _, err := tx.ExecContext(ctx, `UPDATE accounts SET cents = cents + $1 WHERE id = $2`, p.Cents, p.Account); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// testManualsSink runs the sink above, which must be the one that the manual shows. Its SQL is PostgreSQL's.
func testManualsSink(t *testing.T, d *database) {
	manual, err := os.ReadFile("../../docs/sinks.md")
	testenv.Must(t, err)
	own, err := os.ReadFile("manual_test.go")
	testenv.Must(t, err)
	shown := regexp.MustCompile("(?s)type payment struct[^`]*`.*?\n}\n").Find(manual)
	if shown == nil || !strings.Contains(string(own), string(shown)) {
		t.Fatalf("the manual shows another sink:\n%s", shown)
	}

	d.exec(t, "CREATE TABLE batches (writer TEXT PRIMARY KEY, number BIGINT)",
		"CREATE TABLE accounts (id TEXT PRIMARY KEY, cents BIGINT)", "INSERT INTO accounts VALUES ('ann', 0)")
	for _, number := range []int64{1_000_001, 9_000_000_001, 1_000_001} {
		var zombies sync.WaitGroup
		for range 3 {
			zombies.Go(func() {
				batch := sink.NewBatch("writer", number, payment{"ann", 100}, payment{"ann", 5})
				if err := (ledger{d.db}).Write(t.Context(), batch); err != nil {
					t.Error(err)
				}
			})
		}
		zombies.Wait()
	}
	d.expect(t, "SELECT cents FROM accounts", "210")
}
