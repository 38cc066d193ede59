package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/wait"
)

// A meter is the folder through which the runner steers a job and reads it, the same for every system.
//
// The runner writes "PHASE RATE EVENT UNIX-NANOS" to the file control. Each of the job's processes reads it ten times a
// second, and when its figures have changed, renames a line of the numbers in a [reading] to PID.meter. A new phase restarts
// the clock of due times and the latencies. Sources of events instead share one clock, on which EVENT is due at UNIX-NANOS.
// On being stopped, a process first writes "STRETCH ROWS HASH" to PID.digest, for each stretch of its results.
type meter struct {
	dir   string
	phase int64
	// checkAlive, if set, ends a wait for a job that has died.
	checkAlive func() error
}

func newMeter(scratch string) (*meter, error) {
	dir, err := os.MkdirTemp(scratch, "meter-")
	return &meter{dir: dir}, err
}

// Rates with a meaning of their own.
const (
	fullSpeed = 0
	stopped   = -1
)

// A reading sums a job's processes.
type reading struct {
	pids []int
	// millis is the time of the newest figures, and firstMillis that of the first ack.
	millis, phase, firstMillis   int64
	emitted, acked, failed, seen int64
	// micros are the latency's percentiles, each from the process in which it is worst.
	micros  [len(percentiles)]int64
	sources []sourceReading
	// spoutPID is a process that has a spout or a source.
	spoutPID int
}

// A sourceReading is how far one task of a source of events had got, at a time.
type sourceReading struct {
	millis, next int64
	// settled is its position at the last checkpoint but one. Its earlier events have had all their effects, watermarks included.
	settled int64
}

var percentiles = [...]string{"p50", "p99", "p99.9", "p99.99"}

func (m *meter) read() (reading, error) {
	sum := reading{phase: m.phase}
	files, err := filepath.Glob(filepath.Join(m.dir, "*.meter"))
	if err != nil {
		return sum, err
	}
	for _, file := range files {
		r, err := readProcess(file)
		if err != nil {
			return sum, fmt.Errorf("%s: %w", file, err)
		}
		sum.pids, sum.phase, sum.seen = append(sum.pids, r.pids...), min(sum.phase, r.phase), sum.seen+r.seen
		sum.sources = append(sum.sources, r.sources...)
		if r.emitted > 0 || len(r.sources) > 0 {
			sum.spoutPID = r.pids[0]
		}
		for i, micros := range r.micros {
			sum.micros[i] = max(sum.micros[i], micros)
		}
		if r.emitted > 0 { // the spout's process
			sum.millis, sum.firstMillis = r.millis, r.firstMillis
			sum.emitted, sum.acked, sum.failed = sum.emitted+r.emitted, sum.acked+r.acked, sum.failed+r.failed
		}
	}
	return sum, nil
}

func readProcess(file string) (r reading, err error) {
	line, err := os.ReadFile(file)
	if err != nil {
		return r, err
	}
	pid, err := strconv.Atoi(strings.TrimSuffix(filepath.Base(file), ".meter"))
	if err != nil {
		return r, err
	}
	r.pids = []int{pid}
	figures := strings.NewReader(strings.TrimSpace(string(line)))
	_, err = fmt.Fscan(figures, &r.millis, &r.phase, &r.firstMillis, &r.emitted, &r.acked, &r.failed, &r.seen,
		&r.micros[0], &r.micros[1], &r.micros[2], &r.micros[3])
	for err == nil && figures.Len() > 0 {
		source := sourceReading{millis: r.millis}
		_, err = fmt.Fscan(figures, &source.next, &source.settled)
		r.sources = append(r.sources, source)
	}
	return r, err
}

const patience = 3 * time.Minute

// await returns the first reading that satisfies done.
func (m *meter) await(ctx context.Context, what string, done func(reading) bool) (reading, error) {
	for deadline := time.Now().Add(patience); ; {
		r, err := m.read()
		if err == nil && m.checkAlive != nil {
			err = m.checkAlive()
		}
		if err != nil || done(r) {
			return r, err
		}
		if time.Now().After(deadline) {
			return r, fmt.Errorf("gave up waiting until %s; the meter reads %+v", what, r)
		}
		if err := wait.For(ctx, 50*time.Millisecond); err != nil {
			return r, err
		}
	}
}

// setRate starts a phase, and returns once every running process has seen it.
func (m *meter) setRate(ctx context.Context, rate int) error {
	return m.setSchedule(ctx, rate, 0, time.Now())
}

// setSchedule is setRate for sources of events. Those before the given one are due at once.
func (m *meter) setSchedule(ctx context.Context, rate int, event int64, due time.Time) error {
	m.phase++
	if err := renameio.WriteFile(filepath.Join(m.dir, "control"), fmt.Appendln(nil, m.phase, rate, event, due.UnixNano()), 0o600); err != nil {
		return err
	}
	_, err := m.await(ctx, "the job has its new rate", func(r reading) bool { return r.phase == m.phase })
	return err
}

// after lets the job run for a time, and then reads it.
func (m *meter) after(ctx context.Context, d time.Duration) (reading, error) {
	if err := wait.For(ctx, d); err != nil {
		return reading{}, err
	}
	return m.read()
}

// usage returns the processor time that the processes have used so far, and their resident megabytes.
func usage(pids []int) (cpu time.Duration, megabytes float64, err error) {
	for _, pid := range pids {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0, 0, fmt.Errorf("a measured process has ended: %w", err)
		}
		status, err := process.NewStatus()
		if err != nil {
			return 0, 0, err
		}
		// This is the clock that clock_getcpuclockid gives. The ticks in /proc are too coarse for an idle job.
		var used unix.Timespec
		if err := unix.ClockGettime(int32(^pid<<3|2), &used); err != nil {
			return 0, 0, err
		}
		cpu, megabytes = cpu+time.Duration(used.Nano()), megabytes+float64(status.VmRSS)/(1<<20)
	}
	return cpu, megabytes, nil
}
