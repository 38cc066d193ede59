// Package postmortem finds why a Go program died, in what it wrote to standard error.
//
// It needs no help from the program, so it serves bundles of every release. The runtime prints the cause, then the
// goroutine at fault, and for most causes then every other goroutine, which can come to many megabytes.
package postmortem

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/galestream/gale/zkstate"
)

// The limits of a report's parts. Together they fit in a topology's error.
const (
	maxLineBytes  = 1 << 10
	maxCauseBytes = 4 << 10
	maxStackBytes = 10 << 10
	// maxReadBytes is how much of a stack is read, before its middle is cut out. The runtime prints at most 100 frames.
	maxReadBytes = 128 << 10
)

var (
	// A cause may follow the program's own unfinished line, so it can start anywhere in one.
	causeStart = regexp.MustCompile(`panic: |fatal error: |SIG[A-Z]+: `)
	// stackStart matches a stack's heading. Since Go 1.27 it may end in the goroutine's profiler labels, of any length.
	stackStart = regexp.MustCompile(`^goroutine \d+ .*\[.*\](:$| \{)|^runtime stack:$`)
	// stackLine matches a call, its place in the source, a note on left-out frames, a register, or a divider.
	stackLine = regexp.MustCompile(`^([^\s="]+\(.*|\t.*|created by .*|\.\.\..* elided\.\.\.|\w{1,7} +0x[0-9a-f]+|-----|)$`)
	// atWork matches the heading of a goroutine that was on a thread. Goroutine 0 is the runtime's own.
	atWork    = regexp.MustCompile(`^goroutine [1-9]\d* .*\[(running|syscall)`)
	addresses = regexp.MustCompile(` fp=0x\w+ sp=0x\w+ pc=0x\w+`)
)

// A Report is what a reader needs of a crash.
type Report struct {
	// Text starts with the cause, and goes on with the stack of the goroutine at fault.
	Text string
	// LinesAfter counts the lines of other output that follow the crash. A program that only printed a panic which it
	// had recovered from is likely to have many.
	LinesAfter int
}

// LastCrash returns the last crash in output. It reads until the end or the first error, in bounded memory.
func LastCrash(output io.Reader) (_ Report, found bool) {
	var f finder
	lines := bufio.NewReaderSize(output, maxLineBytes)
	for inLongLine := false; ; {
		line, isCut, err := lines.ReadLine()
		if err != nil {
			break
		}
		if !inLongLine {
			f.read(line)
		}
		inLongLine = isCut
	}
	if f.last == nil {
		return Report{}, false
	}
	return Report{f.last.text(), f.last.linesAfter}, true
}

// A finder reads output line by line.
type finder struct {
	// cause is from the latest line that looked like one. It becomes a crash if a stack follows.
	cause []byte
	// preamble has the run of lines, just read, in which the runtime explains a fatal error that it has yet to name.
	preamble []byte
	last     *dump
}

func (f *finder) read(line []byte) {
	cause := causeIn(line)
	switch {
	case cause != nil && f.last != nil && f.last.isEchoedBy(cause):
		return
	case cause != nil:
		f.cause = append(appendLine(nil, cause, maxCauseBytes), f.preamble...)
	case f.cause != nil && stackStart.Match(line):
		f.last = &dump{cause: f.cause}
		f.cause = nil
	case f.cause != nil:
		f.cause = appendLine(f.cause, line, maxCauseBytes)
	}
	if bytes.HasPrefix(line, []byte("runtime: ")) {
		f.preamble = appendLine(f.preamble, line, maxLineBytes)
	} else {
		f.preamble = nil
	}
	if f.last != nil {
		f.last.read(line)
	}
}

// causeIn returns the part of line that names the cause of a crash, or nil.
func causeIn(line []byte) []byte {
	// These go on with a cause: further lines of a panic's value, a panic during another, and the signal behind one.
	if bytes.HasPrefix(line, []byte("\t")) || bytes.HasPrefix(line, []byte("[signal ")) {
		return nil
	}
	// A log may have 100 MB of ordinary lines, which the regular expression would take many seconds over.
	if !bytes.Contains(line, []byte("panic: ")) && !bytes.Contains(line, []byte("fatal error: ")) && !bytes.Contains(line, []byte("SIG")) {
		return nil
	}
	at := causeStart.FindIndex(line)
	// A heading's labels are the user's text, which may look like a cause.
	if at == nil || stackStart.Match(line) {
		return nil
	}
	return line[at[0]:]
}

// appendLine adds a line to text, unless that has reached its limit.
func appendLine(text, line []byte, limit int) []byte {
	if len(text) >= limit {
		return text
	}
	return append(append(text, line...), '\n')
}

// maxLinesAfter is where counting ends: by then the program has clearly gone on.
const maxLinesAfter = 1000

// A dump is a cause and the stacks that follow it.
type dump struct {
	cause []byte
	// stack is that of the first goroutine if it was at work, and otherwise the first stack of any kind.
	stack []byte
	// inStack is set while the lines that are read belong to stack.
	inStack    bool
	goroutines int
	linesAfter int
}

func (d *dump) read(line []byte) {
	switch {
	case d.linesAfter >= maxLinesAfter:
		return
	case stackStart.Match(line):
		d.startStack(line)
	case !stackLine.Match(line):
		d.linesAfter++
		return
	}
	if d.inStack {
		d.stack = appendLine(d.stack, addresses.ReplaceAll(line, nil), maxReadBytes)
	}
}

// isEchoedBy reports whether cause comes from a second thread, which met the same end while the stacks were printed.
func (d *dump) isEchoedBy(cause []byte) bool {
	first, _, _ := bytes.Cut(d.cause, []byte("\n"))
	return d.linesAfter == 0 && bytes.Equal(first, cause)
}

func (d *dump) startStack(heading []byte) {
	d.linesAfter = 0 // what other threads wrote while the runtime was stopping them
	d.inStack = d.stack == nil || d.goroutines == 0 && atWork.Match(heading)
	if d.inStack {
		d.stack = nil
	}
	if bytes.HasPrefix(heading, []byte("goroutine ")) && !bytes.HasPrefix(heading, []byte("goroutine 0 ")) {
		d.goroutines++
	}
}

func (d *dump) text() string {
	text := strings.TrimSpace(string(d.cause)) + "\n\n" + zkstate.Abridge(strings.TrimSpace(string(d.stack)), maxStackBytes)
	if d.goroutines > 1 {
		text += fmt.Sprintf("\n\nAll %d goroutines are in the worker's log.", d.goroutines)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
