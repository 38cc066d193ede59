package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology/sink"
)

type sinkRow struct{ ID, Day int }

func sinkOfDays(dir string) sink.Sink[sinkRow] {
	timeOf := func(r sinkRow) time.Time { return time.Date(2026, 3, r.Day, 0, 0, 0, 0, time.UTC) }
	return JSONLinesSink(Target{Dir: dir}, ByDay(timeOf))()
}

// sinkBatch has six rows in three folders. Batch 1 has the ids 0 to 5, and so on.
func sinkBatch(number int) *sink.Batch[sinkRow] {
	var rows []sinkRow
	for i := range 6 {
		rows = append(rows, sinkRow{(number-1)*6 + i, 1 + i%3})
	}
	return sink.NewBatch("w", int64(number), rows...)
}

// writtenFiles returns the text of each file that a reader sees.
func writtenFiles(t *testing.T, dir string) map[string]string {
	t.Helper()
	visible := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(path, ".gale/") {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, path))
		visible[path] = string(text)
		return err
	})
	testenv.Must(t, err)
	return visible
}

// takeWrittenRows is a reader that takes every finished file away, with its folder. It wants each to be whole.
func takeWrittenRows(t *testing.T, dir string) (ids []int) {
	t.Helper()
	visible := writtenFiles(t, dir)
	for path, text := range visible {
		if strings.Count(text, "\n") != 2 {
			t.Errorf("%s is not whole: %q", path, text)
		}
		for line := range strings.Lines(text) {
			var row sinkRow
			testenv.Must(t, json.Unmarshal([]byte(line), &row))
			ids = append(ids, row.ID)
		}
		testenv.Must(t, os.RemoveAll(filepath.Join(dir, filepath.Dir(path))))
	}
	return ids
}

func expectWrittenOnce(t *testing.T, ids []int, count int) {
	t.Helper()
	slices.Sort(ids)
	if len(ids) != count || len(slices.Compact(slices.Clone(ids))) != count {
		t.Fatalf("got the rows %v; want each of %d once", ids, count)
	}
}

func expectOnlyMarkers(t *testing.T, dir string) {
	t.Helper()
	left, err := filepath.Glob(filepath.Join(dir, ".gale", "*", "*"))
	testenv.Must(t, err)
	for _, path := range left {
		if !strings.HasSuffix(path, ".marker") || strings.Contains(path, newWriterPrefix) {
			t.Fatalf("%s is left", path)
		}
	}
}

// atDiskStep calls do before the nth change to the disk, and reports whether work got that far.
func atDiskStep(n int, do, work func()) (isReached bool) {
	beforeDiskStep = func(string) {
		n--
		if n == 0 {
			isReached = true
			do()
		}
	}
	defer func() { beforeDiskStep = func(string) {} }()
	work()
	return isReached
}

// killedAtDiskStep returns a copy of what is on disk at the nth step of two batches, and the batch that is then under way.
func killedAtDiskStep(t *testing.T, n int) (dir string, number int, isReached bool) {
	original, dir := t.TempDir(), t.TempDir()
	var current int
	isReached = atDiskStep(n, func() {
		number = current
		testenv.Must(t, os.CopyFS(dir, os.DirFS(original)))
	}, func() {
		for current = 1; current <= 2 && number == 0; current++ {
			testenv.Must(t, sinkOfDays(original).Write(t.Context(), sinkBatch(current)))
		}
	})
	return dir, number, isReached
}

func ageSinkFolders(t *testing.T, dir string) {
	then := time.Now().Add(-2 * abandonStageAfter)
	testenv.Must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Chtimes(path, then, then))
	}))
}

// replaceSync also spares the tests that take hundreds of steps the wait for the disk.
func replaceSync(t *testing.T, see func(path string)) {
	syncFile = func(f *os.File) error {
		see(f.Name())
		return nil
	}
	t.Cleanup(func() { syncFile = (*os.File).Sync })
}

func TestASinkWritesToAFileSystemThatCannotSyncFolders(t *testing.T) {
	syncFile = func(f *os.File) error {
		info, err := f.Stat()
		if err == nil && info.IsDir() {
			return syscall.EINVAL
		}
		return err
	}
	t.Cleanup(func() { syncFile = (*os.File).Sync })
	testenv.Must(t, sinkOfDays(t.TempDir()).Write(t.Context(), sinkBatch(1)))
}

func TestASinkSyncsBeforeEachStepThatCannotBeUndone(t *testing.T) {
	dir := t.TempDir()
	testenv.Must(t, sinkOfDays(dir).Write(t.Context(), sinkBatch(1)))
	var events []string
	replaceSync(t, func(path string) {
		relative, _ := filepath.Rel(dir, path)
		events = append(events, regexp.MustCompile(`2-\w+`).ReplaceAllString(relative, "stage"))
	})
	beforeDiskStep = func(step string) {
		if step == "commit" || step == "publish" || step == "remove" && len(events) > 0 {
			events = append(events, step)
		}
	}
	defer func() { beforeDiskStep = func(string) {} }()
	testenv.Must(t, sinkOfDays(dir).Write(t.Context(), sink.NewBatch("w", 2, sinkRow{1, 9})))
	want := []string{
		".gale/w/stage/0.tmp", ".gale/w/stage/plan.tmp", ".gale/w/stage", ".gale/w", "commit", ".gale/w", "publish", ".", "date=2026-03-09", "remove",
	}
	if diff := cmp.Diff(want, events[:min(len(events), len(want))]); diff != "" {
		t.Error(diff)
	}
}

func TestASinkKilledAtAnyStepWritesEachRowOnce(t *testing.T) {
	replaceSync(t, func(string) {})
	for step := 1; ; step++ {
		dir, number, isReached := killedAtDiskStep(t, step)
		if !isReached {
			if step < 30 {
				t.Fatalf("there were only %d steps", step)
			}
			return
		}
		ids := takeWrittenRows(t, dir)
		for ; number <= 2; number++ {
			testenv.Must(t, sinkOfDays(dir).Write(t.Context(), sinkBatch(number)))
			ids = append(ids, takeWrittenRows(t, dir)...)
		}
		expectWrittenOnce(t, ids, 12)
		ageSinkFolders(t, dir)
		testenv.Must(t, sweepWriters(dir))
		expectOnlyMarkers(t, dir)
	}
}

func TestAZombiePausedAtAnyStepRepeatsNothing(t *testing.T) {
	replaceSync(t, func(string) {})
	for _, lastBatch := range []int{1, 2} {
		for step, isReached := 1, true; isReached; step++ {
			dir := t.TempDir()
			var ids []int
			successor := func() {
				for number := 1; number <= lastBatch; number++ {
					testenv.Must(t, sinkOfDays(dir).Write(t.Context(), sinkBatch(number)))
				}
				ids = takeWrittenRows(t, dir)
			}
			isReached = atDiskStep(step, successor, func() { testenv.Must(t, sinkOfDays(dir).Write(t.Context(), sinkBatch(1))) })
			if isReached {
				expectWrittenOnce(t, append(ids, takeWrittenRows(t, dir)...), 6*lastBatch)
				expectOnlyMarkers(t, dir)
			}
		}
	}
}

func TestASweepAtAnyStepOfASlowWriterLosesNothing(t *testing.T) {
	replaceSync(t, func(string) {})
	for step, isReached := 1, true; isReached; step++ {
		dir := t.TempDir()
		sweep := func() {
			ageSinkFolders(t, dir)
			_ = sweepWriters(dir) // it fails if there is nothing yet
		}
		var err error
		isReached = atDiskStep(step, sweep, func() { err = sinkOfDays(dir).Write(t.Context(), sinkBatch(1)) })
		if err != nil {
			testenv.Must(t, sinkOfDays(dir).Write(t.Context(), sinkBatch(1)))
		}
		expectWrittenOnce(t, takeWrittenRows(t, dir), 6)
	}
}

func TestAnotherSinkTidiesUpAfterAWriterThatNeverReturns(t *testing.T) {
	replaceSync(t, func(string) {})
	for step := 1; ; step += 2 {
		dir, _, isReached := killedAtDiskStep(t, step)
		if !isReached {
			return
		}
		ageSinkFolders(t, dir)
		other := sinkBatch(9)
		other.Writer = "other"
		testenv.Must(t, sinkOfDays(dir).Write(t.Context(), other))
		expectOnlyMarkers(t, dir)
		if ids := takeWrittenRows(t, dir); len(ids)%6 != 0 {
			t.Fatalf("part of a batch is left unpublished: %v", ids)
		}
	}
}

func TestSinksThatRaceWriteEachRowOnce(t *testing.T) {
	dir := t.TempDir()
	var racers sync.WaitGroup
	for range 3 {
		racers.Go(func() {
			s := sinkOfDays(dir)
			for number, failures := 1, 0; number <= 10 && failures < 100; number++ {
				if s.Write(t.Context(), sinkBatch(number)) != nil {
					number, failures = number-1, failures+1
				}
			}
		})
	}
	racers.Wait()
	expectOnlyMarkers(t, dir)
	expectWrittenOnce(t, takeWrittenRows(t, dir), 60)
}

func TestAStoredStageIsPublished(t *testing.T) {
	const writer = "visits-5f1c0de2a9b84c7d3e60-1of1"
	dir := t.TempDir()
	testenv.Must(t, os.CopyFS(filepath.Join(dir, ".gale"), os.DirFS("testdata/sink/dot-gale")))
	testenv.Must(t, sinkOfDays(dir).Write(t.Context(), sink.NewBatch(writer, 41, sinkRow{1, 13}, sinkRow{2, 14})))
	expectWritten(t, dir, map[string]string{"date=2026-03-14/" + writer + "-000000000041.jsonl": `{"ID":2,"Day":14}` + "\n"})
}

func expectWritten(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := writtenFiles(t, dir)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	expectOnlyMarkers(t, dir)
}

func TestASinkSortsALargeBatchIntoItsFolders(t *testing.T) {
	dir, rows := t.TempDir(), make([]int, maxGatheredRows+600)
	want := map[string]*strings.Builder{}
	nameOf := func(n int) string {
		if n%400 != 7 {
			return "most"
		}
		return fmt.Sprint(n % 3)
	}
	for n := range rows {
		rows[n] = n
		path := "part=" + nameOf(n) + "/w-000000000001.jsonl"
		if want[path] == nil {
			want[path] = new(strings.Builder)
		}
		fmt.Fprintln(want[path], n)
	}
	testenv.Must(t, JSONLinesSink(Target{Dir: dir}, ByValue("part", nameOf))().Write(t.Context(), sink.NewBatch("w", 1, rows...)))
	got := writtenFiles(t, dir)
	if !maps.EqualFunc(got, want, func(text string, b *strings.Builder) bool { return text == b.String() }) {
		t.Errorf("the files %v do not have their rows in order", slices.Sorted(maps.Keys(got)))
	}
}

func TestValuesStayValuesInASinksPaths(t *testing.T) {
	dir, want := t.TempDir(), map[string]string{}
	var rows []string
	for value, folder := range map[string]string{
		"../../x": "%2E%2E%2F%2E%2E%2Fx", "a=b*\x00": "a%3Db%2A%00", "%2F": "%252F", "Zürich": "Zürich", "x.tmp": "x%2Etmp",
		"": "__HIVE_DEFAULT_PARTITION__", "__HIVE_DEFAULT_PARTITION__": "%5F_HIVE_DEFAULT_PARTITION__",
	} {
		rows = append(rows, value)
		line, _ := json.Marshal(value)
		want["date=2026-03-13/hour=23/city="+folder+"/w-000000000001.jsonl"] = string(line) + "\n"
	}
	at := func(string) time.Time { return time.Date(2026, 3, 14, 0, 30, 0, 0, time.FixedZone("", 3600)) }
	s := JSONLinesSink(Target{Dir: dir}, ByHour(at), ByValue("city", func(s string) string { return s }))()
	testenv.Must(t, s.Write(t.Context(), sink.NewBatch("w", 1, rows...)))
	expectWritten(t, dir, want)
}

func TestASinkRefusesAllBadRowsAndWritesNothing(t *testing.T) {
	type row struct {
		Folder, Text string
		N            float64
	}
	dir := t.TempDir()
	s := JSONLinesSink(Target{Dir: dir}, ByValue("f", func(r row) string { return r.Folder }))()
	good := row{"a", `\ufffd is <�>`, 1}
	batch := sink.NewBatch("w", 1, row{"a", "", math.NaN()}, good, row{strings.Repeat("/", 90), "", 0}, row{"b", "\xff", 0})
	testenv.Must(t, s.Write(t.Context(), batch))
	if got := slices.Sorted(maps.Keys(batch.Refused())); !slices.Equal(got, []int{0, 2, 3}) {
		t.Errorf("refused %v", batch.Refused())
	}
	expectWritten(t, dir, map[string]string{})
	testenv.Must(t, s.Write(t.Context(), sink.NewBatch("w", 1, good)))
	expectWritten(t, dir, map[string]string{"f=a/w-000000000001.jsonl": `{"Folder":"a","Text":"\\ufffd is <�>","N":1}` + "\n"})
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, io.ErrShortWrite }

func TestADiskThatFailsRefusesNoRow(t *testing.T) {
	s, _ := JSONLinesSink[string](Target{})().(*fileSink[string])
	rows := slices.Repeat([]placedRow[string]{{0, strings.Repeat("x", 50_000)}}, 3)
	batch := sink.NewBatch("w", 1, "")
	err := s.encode(t.Context(), fullDisk{}, slices.Values(rows), batch)
	if !errors.Is(err, io.ErrShortWrite) || len(batch.Refused()) > 0 {
		t.Errorf("got %v, and refused %v", err, batch.Refused())
	}
}

func TestACSVSinkDefusesFormulasAndKeepsNumbers(t *testing.T) {
	type row struct {
		Text   string  `csv:"text"`
		Amount float64 `csv:"amount"`
		Secret string  `csv:"-"`
	}
	rows := []row{{"=1+1", -1250000.5, "x"}, {"-5", 0, ""}, {"-5+cmd", math.Inf(-1), ""}, {"'@x", 1, ""}, {"'tis, \"so\"\n", 2, ""}}
	dir := t.TempDir()
	testenv.Must(t, CSVSink[row](Target{Dir: dir})().Write(t.Context(), sink.NewBatch("a", 1, rows...)))
	testenv.Must(t, VerbatimCSVSink[row](Target{Dir: dir})().Write(t.Context(), sink.NewBatch("b", 1, rows[0])))
	type lone struct{ Text string }
	testenv.Must(t, CSVSink[lone](Target{Dir: dir})().Write(t.Context(), sink.NewBatch("c", 1, lone{"x"}, lone{}, lone{"y"})))
	expectWritten(t, dir, map[string]string{
		"a-000000000001.csv": "text,amount\n'=1+1,-1250000.5\n-5,0\n'-5+cmd,-Inf\n''@x,1\n\"'tis, \"\"so\"\"\n\",2\n",
		"b-000000000001.csv": "text,amount\n=1+1,-1250000.5\n",
		"c-000000000001.csv": "Text\nx\n\"\"\ny\n",
	})
}

func sinkMistake[T any](newSink func() sink.Sink[T]) error { return newSink().(sink.Checker).Check() }

func TestASinksMistakeIsNamedAtSubmit(t *testing.T) {
	to, at := Target{Dir: "out"}, func(int) time.Time { return time.Time{} }
	testenv.Must(t, sinkMistake(JSONLinesSink(to, ByHour(at))))
	for want, err := range map[string]error{
		"needs a Dir":              sinkMistake(JSONLinesSink[int](Target{})),
		"cannot be negative":       sinkMistake(JSONLinesSink[int](Target{Dir: "out", RollAge: -1})),
		`the name "date"`:          sinkMistake(JSONLinesSink(to, ByDay(at), ByHour(at))),
		"must be a letter":         sinkMistake(JSONLinesSink(to, ByValue("../x", func(int) string { return "" }))),
		"every row would be {}":    sinkMistake(JSONLinesSink[struct{ n int }](to)),
		"must be a struct":         sinkMistake(CSVSink[int](to)),
		"cannot be written as CSV": sinkMistake(CSVSink[struct{ Tags []string }](to)),
		"needs a NewEncoder":       sinkMistake(Sink(to, Encoding[int]{})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}
