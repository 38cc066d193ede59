package parquet_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/connect/file/parquet"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology/sink"
)

type visit struct {
	ID    uint64    `parquet:"id"`
	At    time.Time `parquet:"at"`
	Born  time.Time `parquet:"born,timestamp(microsecond)"`
	Pages []string  `parquet:"pages,list"`
	Note  *string   `parquet:"note"`
}

var noon = time.Date(2026, 3, 14, 12, 0, 0, 1, time.UTC)

func TestRowsAreReadBackFromTheirFoldersOnce(t *testing.T) {
	var rows []visit
	for id := range uint64(3000) {
		rows = append(rows, visit{ID: 1<<63 + id, At: noon.AddDate(0, 0, int(id/2500)), Pages: []string{"/", "/ż"}[:id%3]})
	}
	rows[1].Note = new("")
	dir := t.TempDir()
	for range 2 {
		s := parquet.Sink(file.Target{Dir: dir}, file.ByDay(func(v visit) time.Time { return v.At }))()
		testenv.Must(t, s.Write(t.Context(), sink.NewBatch("w", 1, rows...)))
	}
	paths, err := filepath.Glob(filepath.Join(dir, "date=*", "*"))
	testenv.Must(t, err)
	var got []visit
	for _, path := range paths {
		read, err := parquetgo.ReadFile[visit](path)
		testenv.Must(t, err)
		got = append(got, read...)
	}
	if diff := cmp.Diff(rows, got, cmpopts.EquateEmpty()); diff != "" || len(paths) != 2 {
		t.Errorf("in %v: %.2000s", paths, diff)
	}
}

func TestAValueThatParquetWouldGarbleIsRefused(t *testing.T) {
	batch := sink.NewBatch("w", 1, visit{}, visit{At: noon}, visit{At: noon, Pages: []string{"\xff"}}, visit{At: noon.AddDate(300, 0, 0)})
	testenv.Must(t, parquet.Sink[visit](file.Target{Dir: t.TempDir()})().Write(t.Context(), batch))
	if got := slices.Sorted(maps.Keys(batch.Refused())); !slices.Equal(got, []int{0, 2, 3}) {
		t.Errorf("refused %v", batch.Refused())
	}
}

func mistake[T any]() error { return parquet.Sink[T](file.Target{Dir: "out"})().(sink.Checker).Check() }

func TestATypeThatCannotBeWrittenIsNamedAtSubmit(t *testing.T) {
	testenv.Must(t, mistake[visit]())
	type badTag struct {
		Name string `parquet:"name,date"`
	}
	type twice struct {
		A int `parquet:"a"`
		B int `parquet:"a"`
	}
	for want, err := range map[string]error{
		"must be a struct": mistake[int](), "cannot be written as Parquet": mistake[badTag](), "no exported field": mistake[struct{ n int }](),
		"same parquet column name": mistake[twice](),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}
