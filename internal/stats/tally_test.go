package stats

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

func stackAt(line, goroutine int) string {
	return fmt.Sprintf("\n\ngoroutine %d [running]:\nmain.f(0x%x)\n\t/src/main.go:%d +0x1d", goroutine, goroutine, line)
}

func TestATallyCountsEveryErrorAndKeepsCrashesApart(t *testing.T) {
	var tally Tally
	start := time.Unix(1000, 0)
	for i := range 1000 {
		now := start.Add(time.Duration(i) * time.Second / 100)
		tally.Add("the store is down", false, now)
		tally.Add(fmt.Sprint("status ", 404+96*(i%2)), false, now)
		tally.Add(fmt.Sprintf("order a%x7 is unknown", i), false, now)
		if i >= 10 {
			tally.Add("no user "+strings.Repeat("x", i), false, now)
		}
		if i%400 == 399 {
			tally.Add(fmt.Sprint("panic: bad order ", i, stackAt(7, i)), false, now)
			tally.Add("panic: elsewhere"+stackAt(8, i), false, now)
		}
	}
	var total int64
	found := map[string]string{}
	reports := tally.Take()
	for _, e := range reports {
		total += e.Count
		found[e.Summary()] = fmt.Sprint(e.Count, e.Crash, e.Varies, e.First.Sub(start), e.Time.Sub(start))
	}
	for summary, want := range map[string]string{
		"the store is down":      "1000 false false 0s 9.99s",
		"status 404":             "500 false false 0s 9.98s",
		"status 500":             "500 false false 10ms 9.99s",
		"order a3e77 is unknown": "997 false true 30ms 9.99s",
		"panic: bad order 799":   "2 true true 3.99s 7.99s",
		"panic: elsewhere":       "2 true false 3.99s 7.99s",
	} {
		if found[summary] != want {
			t.Errorf("%s: got %q, want %q", summary, found[summary], want)
		}
	}
	if total != 3994 || len(reports) > 11 {
		t.Errorf("%d reports count %d errors", len(reports), total)
	}

	tally.Add("a new one", false, start.Add(time.Hour))
	if later := tally.Take(); len(later) != 1 || later[0].Count != 1 || later[0].Varies {
		t.Errorf("an hour later: %+v", later)
	}
}

func TestATrickleHasASteadyRateAndAFloodThatStopsHasNone(t *testing.T) {
	emitted := func(t Task) int64 { return t.Outputs[0].Emitted }
	var trickle, flood History
	for second := int64(0); second < 400; second += 3 {
		age := time.Duration(second) * time.Second
		slow := trickle.Record(Task{Outputs: []Output{{Emitted: second / 8}}}, age).Rate(emitted)
		if second > 120 && math.Abs(slow-0.125) > 0.01 {
			t.Errorf("after %v, a tuple in 8 s is %.3f a second", age, slow)
		}
		stopped := flood.Record(Task{Outputs: []Output{{Emitted: 1000 * min(second, 60)}}}, age).Rate(emitted)
		if second > 66 && stopped != 0 {
			t.Errorf("after %v, a stream that stopped at 60 s has %.3f a second", age, stopped)
		}
	}
}

func TestSizesMoveToTheNextUnitBeforeTheyRoundToAThousand(t *testing.T) {
	for bytes, want := range map[int64]string{999: "999 bytes", 999_949: "999.9 kB", 999_999: "1.0 MB", 1_290_000: "1.3 MB", 2e12: "2.0 TB"} {
		if got := Size(bytes); got != want {
			t.Errorf("%d is %s, want %s", bytes, got, want)
		}
	}
}
