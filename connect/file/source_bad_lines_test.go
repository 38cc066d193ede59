package file

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

type meterReading struct {
	Note string
	At   int64
}

func followReadings(folder *inputFolder) *rig[meterReading] {
	r := newRig(Follow(folder.dir, CSV[meterReading](), IdleTimeout(time.Second)))
	r.eventTime = func(m meterReading) time.Time { return unixTime(m.At) }
	return r
}

func TestAStrayQuoteInAFollowedFileCostsOnlyItsLine(t *testing.T) {
	for _, isGrowing := range []bool{false, true} {
		folder := newInputFolder(t)
		folder.write("a.csv", "note,at\na,100\n\"stray,101\nb,102\n")
		folder.write("b.csv", "note,at\nc,500\n")
		want := []string{"{a 100}", "bad a.csv:3", "{b 102}", "{c 500}"}
		r := followReadings(folder)
		r.test(t, func(t *testing.T) {
			for second := range 12 {
				if isGrowing {
					folder.append("a.csv", fmt.Sprintf("d,%d\n", 200+second))
					want = append(want, fmt.Sprintf("{d %d}", 200+second))
				}
				r.run.Advance(time.Second)
			}
			r.expectInAnyOrder(t, want)
			if r.late.Load() > 0 {
				t.Errorf("%d records were late", r.late.Load())
			}
		})
	}
}

func TestAHalfWrittenCellOfSeveralLinesWaitsForItsWriter(t *testing.T) {
	folder := newInputFolder(t)
	folder.write("a.csv", "note,at\n\"one\ntwo\n")
	r := followReadings(folder)
	r.test(t, func(t *testing.T) {
		r.run.Advance(2 * settleTime)
		folder.append("a.csv", "like a row,7\n")
		r.run.Advance(settleTime / 2)
		folder.append("a.csv", "\",100\n")
		r.expect(t, "{one\ntwo\nlike a row,7\n 100}")
	})
}

func TestARecordFromAWrongClockMakesNoFollowedRecordLate(t *testing.T) {
	const year2062 = 2_900_000_000
	folder := newInputFolder(t)
	folder.write("a.csv", fmt.Sprintf("note,at\na,100\nwrong,%d\n", int64(year2062)))
	r := followReadings(folder)
	r.test(t, func(t *testing.T) {
		r.run.Advance(2 * time.Second)
		folder.append("a.csv", "b,101\n")
		r.expect(t, "{a 100}", "{wrong 2900000000}", "{b 101}")
		if r.late.Load() > 0 || r.watermark.Load() != 101 {
			t.Errorf("%d records were late, and the watermark is %d", r.late.Load(), r.watermark.Load())
		}
		if reported := fmt.Sprint(r.run.Errors()); !strings.Contains(reported, "line 3 of") {
			t.Errorf("the errors are %s", reported)
		}
	})
}

func TestFollowedRecordsThatAreAllFromTheFutureMoveTheWatermark(t *testing.T) {
	folder := newInputFolder(t)
	folder.write("a.csv", "note,at\na,2900000000\nb,2900000001\n")
	r := followReadings(folder)
	r.test(t, func(t *testing.T) {
		r.poll()
		if r.watermark.Load() != 2_900_000_001 {
			t.Errorf("the watermark is %d", r.watermark.Load())
		}
	})
}
