package stream

import (
	"testing"
	"time"
)

func TestUnderATrueClockOneRecordFromTheFutureGivesNoWatermark(t *testing.T) {
	latest := judgingBy(new(ClockCheck), func(err error) { t.Error(err) })
	ahead := time.Now().AddDate(30, 0, 0).UnixMilli()
	expect := func(when string, want int64) {
		if got := latest.forWatermark(); got != want {
			t.Errorf("%s: got %d, want %d", when, got, want)
		}
	}
	latest.raise(ahead)
	expect("after one record", noTime)
	latest.rewind(noTime)
	latest.raise(ahead)
	expect("after the same one again", noTime)
	latest.raise(ahead + 1)
	expect("after a second", ahead+1)
	latest.raise(ahead + 2)
	expect("after a third", ahead+2)
}
