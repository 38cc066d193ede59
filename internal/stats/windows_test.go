package stats

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// steady is a task in which each figure grows by a rate of its own. Its first input appears at lateStart.
func steady(from, to time.Duration) Task {
	const lateStart = 2 * time.Hour
	n := int64((to - from).Seconds())
	t := Task{
		Millis:  (to - from).Milliseconds(),
		Outputs: []Output{{Stream: "a", Emitted: n, Transferred: 2 * n, Acked: 3 * n, Failed: 4 * n, CompleteNanos: float64(5 * n)}},
	}
	if to > lateStart {
		t.Inputs = []Input{{Source: "late", Stream: "a", Executed: int64((to - max(from, lateStart)).Seconds())}}
	}
	t.Inputs = append(t.Inputs,
		Input{Source: "s", Stream: "a", Executed: 6 * n, Acked: 7 * n, Failed: 8 * n, ExecuteNanos: float64(9 * n), ProcessNanos: float64(10 * n)})
	return t
}

func TestEachWindowHasExactlyTheCountsOfItsTime(t *testing.T) {
	const beat = 7 * time.Second
	var history History
	for age := beat; age < 50*time.Hour; age += beat {
		recorded := history.Record(steady(0, age), age)
		if age%(101*beat) != 0 && age > time.Hour/4 {
			continue
		}
		stored, err := json.Marshal(recorded)
		var read Task
		if err != nil || json.Unmarshal(stored, &read) != nil {
			t.Fatalf("cannot store %+v: %v", recorded, err)
		}
		if plain, _ := json.Marshal(steady(0, age)); len(stored) > 3*len(plain) {
			t.Fatalf("windows take a task from %d bytes to %d", len(plain), len(stored))
		}
		for _, window := range Windows {
			got := read.Over(window)
			got.Windows, got.Recent = nil, nil
			covered := time.Duration(got.Millis) * time.Millisecond
			if covered > window || covered < min(age, window-window/steps-beat) {
				t.Fatalf("at %v, the window of %v covers %v", age, window, covered)
			}
			if diff := cmp.Diff(steady(age-covered, age), got); diff != "" {
				t.Fatalf("at %v, over %v (-want +got):\n%s", age, window, diff)
			}
		}
	}
	for _, readings := range history.readings {
		if len(readings) > steps+1 {
			t.Errorf("%d readings are kept for one window", len(readings))
		}
	}
}
