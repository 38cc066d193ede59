package file

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology/stream"
)

func expectError[T any](t *testing.T, r *rig[T], part string) {
	t.Helper()
	r.poll()
	reported := r.run.Errors()
	if len(reported) == 0 || !strings.Contains(reported[0].Error(), part) {
		t.Fatalf("got %v; want an error with %q", reported, part)
	}
}

// disturb does one of the things that return a source to a checkpoint, or nothing.
func disturb[T any](r *rig[T], random *rand.Rand) {
	switch random.IntN(8) {
	case 0:
		r.run.CrashTask()
	case 1:
		r.run.CrashWorker()
	case 2:
		r.run.Rescale("in", 1+random.IntN(4))
	case 3, 4:
		r.run.Checkpoint()
	}
}

func TestEachRecordIsReadOnceThroughCrashesAndRescales(t *testing.T) {
	type row struct{ Text string }
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		folder := newInputFolder(t)
		var want []string
		for i, store := range []func(string) string{
			strings.Clone, strings.Clone, gzipText, utf16Text, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			lines, text := numberedLines(strings.Repeat("x", 30)+strconv.Itoa(max(i, 1)), 0, 1500) // the first two are alike
			folder.write(fmt.Sprintf("day/%d.csv", i), store("Title\ntext\n"+text+"a,b\nlast"))
			for _, line := range append(lines, "last") {
				want = append(want, "{"+line+"}")
			}
			want = append(want, fmt.Sprintf("bad %d.csv:1503", i))
		}
		for _, skipped := range []string{".gale/part", "_SUCCESS", "day/5.csv.tmp", "~$1.xlsx"} {
			folder.write(skipped, "text\nunfinished\n")
		}
		r := newRig(Read(folder.dir, CSV[row]()))
		r.pause()
		r.test(t, func(t *testing.T) {
			for range 40 {
				r.step(random.IntN(3))
				disturb(r, random)
			}
			r.resume()
			r.expectInAnyOrder(t, want)
		})
	}
}

// A rotatingLog is written and rotated as logrotate and its like do, and calls between in each gap of their steps.
type rotatingLog struct {
	*inputFolder
	random  *rand.Rand
	between func()
	written []string
}

func (l *rotatingLog) log() {
	lines, text := numberedLines("line", len(l.written), 1+l.random.IntN(1+600*l.random.IntN(2)))
	l.written = append(l.written, lines...)
	cut := l.random.IntN(len(text))
	l.append("app.log", text[:cut])
	l.between()
	l.append("app.log", text[cut:])
}

func (l *rotatingLog) rotate() {
	for n := 30; n > 0; n-- {
		for _, packing := range []string{"", ".gz"} {
			if name := fmt.Sprint("app.log.", n, packing); l.has(name) {
				l.rename(name, fmt.Sprint("app.log.", n+1, packing))
			}
		}
	}
	if l.random.IntN(2) == 0 {
		l.rename("app.log", "app.log.1")
	} else {
		l.writeSlowly("app.log.1", l.text("app.log"))
	}
	l.between()
	l.write("app.log", "")
	if l.random.IntN(2) == 0 {
		l.between()
		l.writeSlowly("app.log.1.gz", gzipText(l.text("app.log.1")))
		l.between()
		l.remove("app.log.1")
	}
}

func (l *rotatingLog) writeSlowly(name, text string) {
	cut := l.random.IntN(len(text) + 1)
	l.write(name, text[:cut])
	l.between()
	l.append(name, text[cut:])
}

func TestAFollowedLogIsReadOnceThroughRotationAndCrashes(t *testing.T) {
	for seed := range testenv.Seeds(uint64(rotationSeeds)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			log := &rotatingLog{inputFolder: newInputFolder(t), random: rand.New(rand.NewPCG(seed, 1))}
			log.write("app.log", "")
			r := newRig(Follow(log.path([]string{"app.log", "*.log", "app.log*", "."}[seed%4]), Lines()))
			r.test(t, func(t *testing.T) {
				r.run.Checkpoint()
				r.pause()
				isDown := false
				log.between = func() {
					if !isDown {
						r.step(log.random.IntN(4))
						disturb(r, log.random)
					}
				}
				for range 24 {
					isDown = isDown != (log.random.IntN(5) == 0)
					if log.random.IntN(5) < 2 {
						log.rotate()
					} else {
						log.log()
					}
					log.between()
				}
				r.resume()
				r.expectInAnyOrder(t, log.written)
			})
		})
	}
}

const rotationSeeds = 8

func TestFollowLeavesOutWhatWasRotatedBeforeItBegan(t *testing.T) {
	folder := newInputFolder(t)
	folder.write("app.log.1", "history\n")
	folder.write("app-worker.log", "another's\n")
	folder.write("app.log", "one\r")
	r := newRig(Follow(folder.path("app.log"), Lines()))
	r.test(t, func(t *testing.T) {
		r.expect(t, "one")
		folder.append("app.log", "\ntw")
		r.expect(t, "one")
		folder.append("app.log", "o\r\nthree")
		folder.rename("app.log", "app-2025-01-31T09-30-00.000.log")
		r.expect(t, "one", "two")
		r.run.Advance(settleTime)
		folder.write("app.log", "one\r\n")
		r.expect(t, "one", "two", "three", "one")
	})
}

func TestLinesReadBetweenCopyAndTruncateRepeatNothing(t *testing.T) {
	folder := newInputFolder(t)
	lines, text := numberedLines("line", 0, 200)
	folder.write("app.log", text)
	r := newRig(Follow(folder.path("app.log"), Lines()))
	r.test(t, func(t *testing.T) {
		folder.write("app.log.1", text)
		folder.append("app.log", "between\n")
		r.poll()
		folder.write("app.log", strings.Repeat("\x00", len(text)+8)+"after\n")
		r.expect(t, append(lines, "between", "after")...)
	})
}

func TestALogThatIsTruncatedAndRegrowsInMidReadGivesNoMixedLine(t *testing.T) {
	folder := newInputFolder(t)
	before, beforeText := numberedLines("before", 0, 6000)
	after, afterText := numberedLines("afterwards", 0, 6000)
	folder.write("app.log", beforeText)
	r := newRig(Follow(folder.path("app.log"), Lines()))
	r.pause()
	r.test(t, func(t *testing.T) {
		r.step(1)
		folder.write("app.log.1", beforeText)
		folder.write("app.log", afterText)
		r.resume()
		r.expectInAnyOrder(t, append(before, after...))
	})
}

func TestAFollowedFolderGoesOnPastAFileThatItCannotRead(t *testing.T) {
	folder := newInputFolder(t)
	r := newRig(Follow(folder.path("drop"), CSV[stockItem](), Whole()))
	r.test(t, func(t *testing.T) {
		folder.write("drop/empty.gz", gzipText("")[:1])
		r.poll()
		folder.write("drop/empty.gz", gzipText(""))
		folder.write("drop/a.xlsx", "PK\x03\x04")
		folder.write("drop/b.csv", "name,unit price\ntea,1")
		r.expect(t, "{tea 1}")
		expectError(t, r, "a.xlsx: it is a workbook")
		folder.write("drop/c.csv", "name,unit price\ntea,1")
		r.expect(t, "{tea 1}", "{tea 1}")

		folder.rename("drop", "unmounted")
		r.run.Advance(time.Second)
		folder.rename("unmounted", "drop")
		r.expect(t, "{tea 1}", "{tea 1}")

		folder.remove("drop/a.xlsx")
		folder.remove("drop/b.csv")
		r.run.Advance(time.Second)
		kept := 0
		for range storedPositions.All(r.run.Context("in", 0)) {
			kept++
		}
		if kept != 1 || len(r.run.Errors()) != 1 {
			t.Errorf("%d positions are kept for one file, with the errors %v", kept, r.run.Errors())
		}
	})
}

func TestLostLinesAreReported(t *testing.T) {
	for want, source := range map[string]func(string, Format[string], ...Option) func() stream.Source[string]{
		"a.log is gone, and only 256 lines of it were read": Read[string],
		"what followed line 256 is lost":                    Follow[string],
	} {
		folder := newInputFolder(t)
		_, text := numberedLines("line", 0, 1000)
		folder.write("a.log", text)
		folder.write("b.log", "b\n")
		r := newRig(source(folder.dir, Lines()))
		r.pause()
		r.test(t, func(t *testing.T) {
			r.step(1)
			r.run.Checkpoint()
			folder.remove("a.log")
			r.run.CrashWorker()
			r.resume()
			r.poll()
			expectError(t, r, want)
		})
	}
}

func TestReadGoesOnWithWhatIsNewButRefusesAChangedFile(t *testing.T) {
	folder := newInputFolder(t)
	folder.write("a", "one\ntwo")
	r := newRig(Read(folder.dir, Lines()))
	r.test(t, func(t *testing.T) {
		r.expect(t, "one", "two")
		folder.append("a", "\r\nthree\n")
		folder.write("b", "four\n")
		r.run.CrashWorker()
		r.expect(t, "one", "two", "three", "four")
		folder.write("b", "five\n")
		r.run.CrashWorker()
		expectError(t, r, "b has changed")
	})
}

func TestReadStaysBeforeWhatItCannotPassOn(t *testing.T) {
	folder := newInputFolder(t)
	r := newRig(Read(folder.path("*.jsonl"), JSONLines[int]()))
	r.isStrict = true
	r.test(t, func(t *testing.T) {
		expectError(t, r, "there is no file to read at "+folder.path("*.jsonl"))
		folder.write("a.jsonl", "1\nx\n3\n")
		r.run.Advance(time.Second)
		r.expect(t, "1")
		if reported := r.run.Errors(); !strings.Contains(reported[len(reported)-1].Error(), "a.jsonl:2: ") {
			t.Errorf("got %v", reported)
		}
	})
}

func TestResumingSeeksInAPlainFile(t *testing.T) {
	folder := newInputFolder(t)
	_, text := numberedLines("line", 0, 50_000)
	folder.write("a", "\ufeff"+text)
	files, err := listFiles(folder.dir, false, nil)
	testenv.Must(t, err)
	open := func() *openFile {
		f, err := openFound(t.Context(), files[folder.path("a")], newReadOptions(nil))
		testenv.Must(t, err)
		t.Cleanup(f.close)
		return f
	}
	first := open()
	for range 49_999 {
		_, err = first.next()
		testenv.Must(t, err)
	}
	second := open()
	second.in = nil // only a seek gets past what is buffered
	_, err = second.goTo(position{head: fingerprintOf(first.head), mark: first.mark()})
	testenv.Must(t, err)
	line, err := second.next()
	if string(line.text) != "line 049999" || line.number != 50_000 {
		t.Errorf("got %q on line %d, %v", line.text, line.number, err)
	}
}

func unixTime(seconds int64) time.Time { return time.Unix(seconds, 0) }

func TestFilesThatOverlapInTimeMakeNoRecordLate(t *testing.T) {
	for files, lines := range map[int]int{3: 2000, maxOpenFiles + 20: 5} {
		folder := newInputFolder(t)
		var want []string
		for i := range files {
			var text strings.Builder
			for n := range lines {
				want = append(want, strconv.Itoa(1000+n*files-i))
				text.WriteString(want[len(want)-1] + "\n")
			}
			folder.write(fmt.Sprintf("%03d", i), text.String())
		}
		r := newRig(Read(folder.dir, JSONLines[int64]()))
		r.eventTime = unixTime
		r.pause()
		r.test(t, func(t *testing.T) {
			r.step(3)
			if r.watermark.Load() == 0 {
				t.Error("the watermark waits for the end")
			}
			r.run.Checkpoint()
			r.run.CrashWorker()
			r.resume()
			r.expectInAnyOrder(t, want)
			if r.late.Load() > 0 {
				t.Errorf("%d records of %d files were late", r.late.Load(), files)
			}
		})
	}
}

func TestASlowFollowedFileHoldsTheWatermarkUntilItIsIdle(t *testing.T) {
	folder := newInputFolder(t)
	folder.write("slow", "100\n")
	folder.write("fast", "101\n200\n")
	r := newRig(Follow(folder.dir, JSONLines[int64](), IdleTimeout(time.Second)))
	r.eventTime = unixTime
	r.test(t, func(t *testing.T) {
		r.poll()
		folder.append("slow", "150\n")
		r.poll()
		if r.late.Load() > 0 || r.watermark.Load() != 150 {
			t.Errorf("%d records were late, and the watermark is %d", r.late.Load(), r.watermark.Load())
		}
		r.run.Advance(2 * time.Second)
		if r.watermark.Load() != 200 {
			t.Errorf("the watermark is %d", r.watermark.Load())
		}
	})
}

func TestATableIsReadAgainOnlyIfItsFilesHaveChanged(t *testing.T) {
	folder := newInputFolder(t)
	folder.write("stock.csv", "name,unit price\ntea,1\nrum,2\n")
	table := Table(folder.dir, CSV[stockItem](), func(item stockItem) string { return item.Name })
	r := newRig(func() stream.Source[stream.Change[string, stockItem]] { return table() })
	r.test(t, func(t *testing.T) {
		first := []string{"{tea {tea 1} false 1 false}", "{rum {rum 2} false 1 false}"}
		r.run.Rescale("in", 3)
		r.expect(t, first...)
		folder.write("stock.csv", "name,unit price\ntea,3\n")
		r.run.CrashWorker()
		r.expect(t, append(first, "{tea {tea 3} false 2 false}", "{ { 0} false 2 true}")...)
	})
}

func TestStandardInputLosesNothingInARollback(t *testing.T) {
	folder := newInputFolder(t)
	lines, text := numberedLines("line", 0, 6000)
	folder.write("input", text)
	input, err := os.Open(folder.path("input"))
	testenv.Must(t, err)
	defer input.Close()
	defer func(original *os.File) { os.Stdin = original }(os.Stdin)
	os.Stdin = input
	r := newRig(Stdin(Lines()))
	r.pause()
	r.test(t, func(t *testing.T) {
		for range 5 {
			r.step(2)
			r.run.Checkpoint()
			r.step(3)
			r.run.CrashTask()
		}
		r.resume()
		r.expect(t, lines...)
	})
}

func TestAStoredPositionOpens(t *testing.T) {
	sample, err := os.ReadFile("testdata/position.txt")
	testenv.Must(t, err)
	data, err := hex.DecodeString(strings.TrimSpace(string(sample)))
	testenv.Must(t, err)
	stored, err := decodePosition(data)
	testenv.Must(t, err)
	folder := newInputFolder(t)
	_, text := numberedLines("line", 0, 1000)
	folder.write("app.log", text)
	files, err := listFiles(folder.dir, false, nil)
	testenv.Must(t, err)
	f, err := openFound(t.Context(), files[folder.path("app.log")], newReadOptions(nil))
	testenv.Must(t, err)
	defer f.close()
	found, err := f.goTo(stored)
	line, _ := f.next()
	if found != fitsWithMore || string(line.text) != "line 000500" || line.number != 501 || stored.name != "app.log" {
		t.Errorf("got %v, %v, and %q on line %d, from %+v", found, err, line.text, line.number, stored)
	}
}

func TestTheMostFilesFitInATable(t *testing.T) {
	const keyAndHeader = 8 + 2
	large := position{mark: mark{offset: 4 << 40, lines: 30 << 30}}
	if size := maxFiles * (keyAndHeader + len(large.encode())); size > 1<<20 {
		t.Errorf("positions take %d bytes", size)
	}
	large.name = strings.Repeat("x", maxNameBytes)
	if size := maxNamedFiles * (keyAndHeader + len(large.encode())); size > 1<<20 {
		t.Errorf("positions with names take %d bytes", size)
	}
}
