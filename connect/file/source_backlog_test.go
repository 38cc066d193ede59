package file

import (
	"strings"
	"testing"
	"time"
)

func TestTheBacklogIsTheBytesThatHaveYetToBeRead(t *testing.T) {
	in := newInputFolder(t)
	_, text := numberedLines("line ", 0, 3*linesPerCall)
	in.write("a.txt", text)
	in.write("b.txt", text)
	r := newRig(Follow(in.dir, Lines()))
	r.pause()
	r.test(t, func(t *testing.T) {
		for range 3 {
			r.run.Advance(time.Second)
			r.step(1)
			left := 2*len(text) - len(strings.Join(r.read(), "\n")+"\n")
			if got := r.run.Metric("in", "source.backlog.bytes"); got != float64(left) || left == 0 {
				t.Errorf("%d bytes are left, and the backlog is %v", left, got)
			}
		}
		r.resume()
		r.poll()
		if got := r.run.Metric("in", "source.backlog.bytes"); got != 0 {
			t.Errorf("with all read, the backlog is %v", got)
		}
	})
}
