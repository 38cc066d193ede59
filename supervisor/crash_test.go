package supervisor_test

import (
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/testenv"
)

// idleGoroutines is enough for their stacks to fill any report many times over.
const idleGoroutines = 300

// crashes are traits: each makes a worker die in one of the ways that Go programs do.
var crashes = map[string]struct {
	die func()
	// cause is a pattern for the report's first line, and culprit belongs in its stack.
	cause, culprit string
}{
	"overflow":     {overflowStack, "fatal error: stack overflow", "recurse("},
	"map-writes":   {writeMapTwice, "fatal error: concurrent map writes", "writeMapTwice."},
	"no-memory":    {askForTooMuch, "out of memory|address space collisions for -race", "askForTooMuch("},
	"nil-pointer":  {followNil, "nil pointer dereference", "followNil("},
	"long-panic":   {panicAtLength, "panic: the order is bad", "panicAtLength("},
	"mid-line":     {panicInMidLine, "panic: no newline came first", "panicInMidLine("},
	"second-panic": {panicAfterARecovery, "panic: the fatal one", "panicAfterARecovery("},
	"unlock":       {unlockTwice, "fatal error: sync: unlock of unlocked mutex", "unlockTwice("},
}

// crashIfAsked is called by a worker once it has started.
func crashIfAsked(logFile string) error {
	if has(rotating) {
		if err := rotate(logFile); err != nil {
			return err
		}
	}
	if has(crowded) {
		for range idleGoroutines {
			go idle()
		}
	}
	for trait, crash := range crashes {
		if has(trait) {
			go crash.die()
		}
	}
	if has(recovering) {
		printRecoveredPanic()
		fmt.Print(strings.Repeat("all is well\n", 100))
		syscall.Exit(2)
	}
	return nil
}

// rotate sends standard error to a new part of the log.
func rotate(logFile string) error {
	if err := os.Rename(logFile, logFile+".1"); err != nil {
		return err
	}
	fresh, err := os.Create(logFile)
	if err != nil {
		return err
	}
	defer fresh.Close()
	return unix.Dup2(int(fresh.Fd()), unix.Stderr)
}

func idle() { time.Sleep(time.Hour) }

func overflowStack() {
	debug.SetMaxStack(1 << 20)
	fmt.Println(recurse(0))
}

func recurse(depth int) int {
	if depth < 0 {
		return 0
	}
	return recurse(depth+1) + 1
}

//go:norace
func writeMapTwice() {
	shared := map[int]int{}
	for range 8 {
		go func() {
			for i := 0; ; i++ {
				shared[i%100_000] = i
			}
		}()
	}
}

var (
	hoard   []byte
	nowhere *int
)

// askForTooMuch asks for more than the address space has room for, so it takes none of the machine's memory.
func askForTooMuch() { hoard = make([]byte, 1<<48-1<<30) }

func followNil() { *nowhere = len(hoard) }

func panicAtLength() { panic("the order is bad\n\n" + strings.Repeat("panic: an item\n", 10_000)) }

func panicInMidLine() {
	fmt.Print("working...")
	panic("no newline came first")
}

func printRecoveredPanic() { fmt.Printf("panic: a recovered one\n\n%s", debug.Stack()) }

func panicAfterARecovery() {
	printRecoveredPanic()
	panic("the fatal one")
}

func unlockTwice() {
	var lock sync.Mutex
	lock.Unlock()
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func TestACrashIsReportedWithItsCauseAndTheFailingGoroutine(t *testing.T) {
	for trait, crash := range crashes {
		t.Run(trait, func(t *testing.T) {
			c := newCluster(t)
			p := c.newTopology("crash", trait, crowded).assign(c.startNode(), 0)
			report := p.awaitError("exited with status 2").Text
			if !regexp.MustCompile(crash.cause).MatchString(firstLine(report)) {
				t.Errorf("the first line is %q, want %q in it", firstLine(report), crash.cause)
			}
			contains(t, report, crash.culprit, "crash_test.go:")
			equal(t, "idle goroutines", strings.Count(report, ".idle("), 0)
			equal(t, "mentions of an earlier panic", strings.Count(report, "a recovered one"), 0)
		})
	}
}

func TestAQuitSignalIsReportedAsTheCause(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	p := c.newTopology("quit", crowded).assign(n, 0)
	worker := p.awaitLife(1)
	testenv.Eventually(t, "a heartbeat", func() bool { return n.workerLog(worker) != "" })
	must(t, syscall.Kill(worker.PID, syscall.SIGQUIT))
	report := p.awaitError("exited with status 2").Text
	contains(t, firstLine(report), "SIGQUIT: quit")
	contains(t, report, "goroutines are in the worker's log")
	equal(t, "idle goroutines", strings.Count(report, ".idle("), 0)
}

func TestACrashIsReportedThoughTheSupervisorIsNotTheWorkersParent(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	adopted, unseen := c.newTopology("adopted", crowded).assign(n, 0), c.newTopology("unseen", crowded).assign(n, 1)
	later, sooner := adopted.awaitLife(1), unseen.awaitLife(1)
	n.stop(syscall.SIGTERM)
	must(t, syscall.Kill(sooner.PID, syscall.SIGQUIT))
	awaitDeath(t, sooner.PID)
	n.start()
	n.awaitRegistration()
	must(t, syscall.Kill(later.PID, syscall.SIGQUIT))

	contains(t, firstLine(adopted.awaitError("the worker exited").Text), "SIGQUIT: quit")
	contains(t, firstLine(unseen.awaitError("while no supervisor ran").Text), "SIGQUIT: quit")
}

func TestACrashIsFoundInALogThatWasRotated(t *testing.T) {
	c := newCluster(t)
	n := c.startNode()
	p := c.newTopology("rotated", "nil-pointer", rotating)
	writeFile(t, n.workerLogPath(p.id, n.ports[0]), "a line of an earlier worker\n")
	p.assign(n, 0).awaitError("exited with status 2")
	reports := p.errors()
	contains(t, firstLine(reports[len(reports)-1].Text), "panic: runtime error")
}

func TestARecoveredPanicIsNotTakenForTheCauseOfAnExit(t *testing.T) {
	c := newCluster(t)
	report := c.newTopology("recovering", recovering).assign(c.startNode(), 0).awaitError("exited with status 2")
	equal(t, "the first line", firstLine(report.Text), "the worker exited with status 2. Its last output:")
	equal(t, "the headline", report.Headline, "the worker exited with status 2")
}
