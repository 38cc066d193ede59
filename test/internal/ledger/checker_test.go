package ledger

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func record(event Event, number, attempt int64) []Record {
	return []Record{{Event: event, Number: number, Attempt: attempt}}
}

func arrival(number, attempt int64, parts ...uint8) (records []Record) {
	for _, part := range parts {
		records = append(records, Record{Event: Arrived, Number: number, Attempt: attempt, Part: part})
	}
	return records
}

// journey is an attempt that goes well, all at one moment.
func journey(number, attempt int64, at time.Duration) []Record {
	records := slices.Concat(record(Emitted, number, attempt), arrival(number, attempt, 0, 1), record(Acked, number, attempt))
	for i := range records {
		records[i].UnixNano = int64(at)
	}
	return records
}

func TestCheckerAccountsForEachMessage(t *testing.T) {
	emit, ack, fail, pass := record(Emitted, 0, 1), record(Acked, 0, 1), record(Failed, 0, 1), record(Stored, 1, 0)
	for name, c := range map[string]struct {
		records [][]Record
		totals  Totals
		breach  string
	}{
		"delivered":          {[][]Record{journey(0, 1, 1), pass}, Totals{Acked: 1}, ""},
		"replayed":           {[][]Record{emit, arrival(0, 1, 0), fail, journey(0, 2, 1), pass}, Totals{Acked: 1, Replayed: 1}, ""},
		"duplicated":         {[][]Record{journey(0, 1, 1), journey(0, 2, 2), pass}, Totals{Acked: 1, Replayed: 1, Duplicates: 1}, ""},
		"late after failing": {[][]Record{emit, fail, journey(0, 2, 1), arrival(0, 1, 0, 1)}, Totals{Acked: 1, Replayed: 1, Duplicates: 1}, ""},

		"never emitted":          {[][]Record{pass}, Totals{Lost: 1}, "was lost"},
		"failed and dropped":     {[][]Record{emit, arrival(0, 1, 1), fail, pass}, Totals{Lost: 1}, "was lost"},
		"acked unseen":           {[][]Record{emit, ack}, Totals{Acked: 1, FalseAcks: 1}, "without reaching the sink"},
		"acked half seen":        {[][]Record{emit, arrival(0, 1, 0, 0), ack}, Totals{Acked: 1, FalseAcks: 1}, "without reaching the sink"},
		"acked too early":        {[][]Record{emit, ack, arrival(0, 1, 0, 1)}, Totals{Acked: 1, FalseAcks: 1}, "without reaching the sink"},
		"acked for another":      {[][]Record{record(Emitted, 0, 2), emit, arrival(0, 2, 0, 1), ack}, Totals{Acked: 1, Replayed: 1, FalseAcks: 1}, "without reaching the sink"},
		"acked twice":            {[][]Record{journey(0, 1, 1), ack}, Totals{Acked: 1, StrayOutcomes: 1}, "no emit was waiting"},
		"acked, then failed":     {[][]Record{journey(0, 1, 1), fail}, Totals{Acked: 1, StrayOutcomes: 1}, "no emit was waiting"},
		"committed and restored": {[][]Record{emit, arrival(0, 0, 0, 1), record(Committed, 1, 0), record(Restored, 1, 0)}, Totals{Acked: 1}, ""},
		"committed half seen":    {[][]Record{emit, arrival(0, 0, 0), record(Committed, 1, 0)}, Totals{Acked: 1, Lost: 1}, "was lost"},
		"a commit undone":        {[][]Record{emit, arrival(0, 0, 0, 1), record(Committed, 1, 0), record(Restored, 0, 0)}, Totals{Acked: 1}, "went back"},

		"a record of nothing": {[][]Record{{{}}}, Totals{}, "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			var checker Checker
			err := checker.Observe(slices.Concat(c.records...)...)
			if (err == nil) != (c.breach == "") || err != nil && !strings.Contains(err.Error(), c.breach) {
				t.Errorf("got the breach %v; want %q", err, c.breach)
			}
			if got := checker.Totals(); got != c.totals {
				t.Errorf("got %+v; want %+v", got, c.totals)
			}
		})
	}
}

func observe(t *testing.T, checker *Checker, records ...[]Record) {
	t.Helper()
	if err := checker.Observe(slices.Concat(records...)...); err != nil {
		t.Fatal(err)
	}
}

func TestOneForgottenMessageIsNoticed(t *testing.T) {
	var checker Checker
	observe(t, &checker, journey(0, 1, 1), record(Emitted, 1, 2), journey(2, 3, 1))
	if err := checker.CheckAcked(3); err == nil || !strings.Contains(err.Error(), "message 1 ") {
		t.Errorf("got %v; want message 1 named", err)
	}
	observe(t, &checker, journey(1, 4, 2))
	if err := checker.CheckAcked(3); err != nil {
		t.Error(err)
	}
}

func TestRecoveryLastsUntilTheLastReplay(t *testing.T) {
	var checker Checker
	observe(t, &checker, journey(0, 0, time.Second), record(Emitted, 1, 1))
	mark := checker.Mark(time.Unix(10, 0))
	for number := int64(2); number < 2+Sample; number++ {
		observe(t, &checker, journey(number, number, 13*time.Second))
	}
	observe(t, &checker, record(TimedOut, 1, 1), journey(1, -1, 15*time.Second), journey(2+Sample, -2, 16*time.Second))
	span := checker.Since(mark)
	if span.Recovery != 5*time.Second || span.Pause != 3*time.Second || span.Replayed != 1 || len(span.Failures) != 1 {
		t.Errorf("got %+v; want a recovery of 5s, a pause of 3s, one replay and one failure", span)
	}
}

func TestLedgerKeepsEveryWritersRecords(t *testing.T) {
	const writers, each = 4, 200
	path := filepath.Join(t.TempDir(), "ledger")
	open := func() *File {
		file, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	var writing sync.WaitGroup
	defer writing.Wait()
	for writer := range uint8(writers) {
		file := open()
		writing.Go(func() {
			for number := range int64(each) {
				if err := file.Append(Record{Event: Arrived, Part: writer, Number: number}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	reader := open()
	var next [writers]int64
	read := func() {
		records, err := reader.News()
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range records {
			if r.Number != next[r.Part] {
				t.Fatalf("got %+v; want number %d", r, next[r.Part])
			}
			next[r.Part]++
		}
	}
	read()
	writing.Wait()
	read()
	if slices.Min(next[:]) != each {
		t.Errorf("read %v records of the writers; want %d of each", next, each)
	}
}
