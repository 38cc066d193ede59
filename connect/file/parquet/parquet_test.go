package parquet_test

import (
	"maps"
	"math"
	"net/netip"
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

func TestAFieldThatWouldBeLeftOutIsNamedAtSubmit(t *testing.T) {
	type embeds struct {
		time.Time
		N int
	}
	type opaque struct {
		N     int
		Hosts []netip.Addr
	}
	type lap struct {
		Took time.Duration `parquet:"took,time(microsecond)"`
	}
	for want, err := range map[string]error{"Time": mistake[embeds](), "Hosts": mistake[opaque](), "Took": mistake[lap]()} {
		if err == nil || !strings.Contains(err.Error(), "field "+want) {
			t.Errorf("got %v; want the field %s", err, want)
		}
	}
	type tagged struct {
		N      int
		Host   netip.Addr `parquet:"host,json"`
		Secret netip.Addr `parquet:"-"`
	}
	testenv.Must(t, mistake[tagged]())
}

type reading struct {
	Small  int                `parquet:"small,int(32)"`
	Count  int                `parquet:"count,uint(16)"`
	Levels map[string]float64 `parquet:"levels,json"`
	Price  []byte             `parquet:"price,decimal(2:9)"`
}

func TestANumberThatWouldBeCutIsRefused(t *testing.T) {
	batch := sink.NewBatch("w", 1, reading{Small: -1 << 31, Count: 65535}, reading{Small: 1 << 31}, reading{Count: -1}, reading{Count: 65536})
	testenv.Must(t, parquet.Sink[reading](file.Target{Dir: t.TempDir()})().Write(t.Context(), batch))
	if got := slices.Sorted(maps.Keys(batch.Refused())); !slices.Equal(got, []int{1, 2, 3}) {
		t.Errorf("refused %v", batch.Refused())
	}
}

func TestARowAtWhichTheLibraryPanicsIsRefused(t *testing.T) {
	batch := sink.NewBatch("w", 1, reading{Levels: map[string]float64{"a": math.NaN()}}, reading{}, reading{Price: []byte{1}}, reading{})
	testenv.Must(t, parquet.Sink[reading](file.Target{Dir: t.TempDir()})().Write(t.Context(), batch))
	if got := slices.Sorted(maps.Keys(batch.Refused())); !slices.Equal(got, []int{0, 2}) {
		t.Errorf("refused %v", batch.Refused())
	}
}
