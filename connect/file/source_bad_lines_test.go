package file

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology/stream"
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

// readingsAt returns a file with a reading for each second of the given spans, which have their first second and their length.
func readingsAt(spans ...[2]int64) string {
	var text strings.Builder
	text.WriteString("note,at\n")
	for _, span := range spans {
		for second := range span[1] {
			fmt.Fprintf(&text, "a,%d\n", span[0]+second)
		}
	}
	return text.String()
}

func TestNoTimeInTheFutureMakesARecordOfABoundedInputLate(t *testing.T) {
	const year2062, many = 2_900_000_000, 2 * linesPerCall
	for name, c := range map[string]struct {
		text      string
		watermark int64
		reported  string
	}{
		"old data":                {readingsAt([2]int64{100, many}), 99 + many, ""},
		"all in the future":       {readingsAt([2]int64{year2062, many}), year2062 + many - 1, ""},
		"one wrong time":          {readingsAt([2]int64{99, 1}, [2]int64{year2062, 1}, [2]int64{100, many}), 99 + many, "line 3 of"},
		"a wrong first time":      {readingsAt([2]int64{year2062, 1}, [2]int64{100, many}), 99 + many, "line 2 of"},
		"a long run of them":      {readingsAt([2]int64{99, 1}, [2]int64{year2062, many}, [2]int64{100, many}), 99 + many, "line 3 of"},
		"running into the future": {readingsAt([2]int64{100, many}, [2]int64{year2062, many}), 99 + many, "ahead of the clock"},
	} {
		folder := newInputFolder(t)
		folder.write("a.csv", c.text)
		for kind, source := range map[string]func() stream.Source[meterReading]{
			"Read": Read(folder.dir, CSV[meterReading]()), "Stdin": Stdin(CSV[meterReading]()),
		} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				input, err := os.Open(folder.path("a.csv"))
				testenv.Must(t, err)
				defer input.Close()
				defer func(original *os.File) { os.Stdin = original }(os.Stdin)
				os.Stdin = input
				r := newRig(source)
				r.eventTime = func(m meterReading) time.Time { return unixTime(m.At) }
				r.pause()
				r.test(t, func(t *testing.T) {
					r.poll() // all of standard input has then been read ahead, so each run has the same batches
					r.resume()
					r.poll()
					if got, want := len(r.read()), strings.Count(c.text, "\n")-1; got != want {
						t.Errorf("%d of %d records were read", got, want)
					}
					if r.late.Load() > 0 || r.watermark.Load() != c.watermark {
						t.Errorf("%d records were late, and the watermark is %d", r.late.Load(), r.watermark.Load())
					}
					errors := r.run.Errors()
					if (len(errors) == 0) != (c.reported == "") || !strings.Contains(fmt.Sprint(errors), c.reported) {
						t.Errorf("the errors are %v", errors)
					}
				})
			})
		}
	}
}

func TestAStrayQuoteInAnOpenPipeCostsOnlyItsLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		defer writer.Close()
		input := startPipedInput(reader, CSV[meterReading](), newReadOptions(nil))
		defer func() { testenv.Must(t, input.stop()) }()
		var taken int64
		// expect writes some text, waits, and checks the lines that have come since it was last called.
		expect := func(text string, wait time.Duration, want ...string) {
			t.Helper()
			go func() { _, _ = io.WriteString(writer, text) }()
			time.Sleep(wait)
			synctest.Wait()
			var got []string
			for ; ; taken++ {
				line, isReady, err := input.line(taken)
				testenv.Must(t, err)
				if !isReady {
					break
				}
				got = append(got, fmt.Sprintf("%d %s %t", line.number, line.text, line.problem != nil))
			}
			if !slices.Equal(got, want) {
				t.Errorf("after %q came %q, and not %q", text, got, want)
			}
		}
		expect("note,at\na,100\n\"stray,101\nb,102\n", settleTime/2, "2 a,100 false")
		expect("c,103\n", settleTime*3/4, `3 "stray,101 true`, "4 b,102 false", "5 c,103 false")

		// A cell of several lines waits for its writer, and so does half a line.
		expect("\"one\ntwo\n", 3*settleTime)
		expect("like a row,7\n", settleTime/2)
		expect("\",104\nd,1", 3*settleTime, "6 \"one\ntwo\nlike a row,7\n\",104 false")
		expect("05\n", time.Second, "10 d,105 false")
	})
}
