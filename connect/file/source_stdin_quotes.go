package file

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// quoteCheckInterval is how often a pipe's unfinished row is looked at.
const quoteCheckInterval = time.Second

// errQuoteOverdue interrupts a scanner whose unread text starts with an overdue [strayQuote].
var errQuoteOverdue = errors.New("a stray quote is overdue")

// A quoteWatch stands between a pipe and the scanner of its CSV. A read of a pipe cannot be given up, so a goroutine does
// the reading, and hands the text over through a connection that has deadlines.
type quoteWatch struct {
	text *scanner
	// holdsRecord is given the scanner's unread text.
	holdsRecord func([]byte) bool
	stray       strayQuote

	handover net.Conn
	// readErr is set before the other end of handover is closed.
	readErr error
}

// watchQuotes makes text return errQuoteOverdue rather than wait for ever. The watch must be closed. It also returns the
// decoder that the source is to use from then on.
func watchQuotes[T any](text *scanner, decode decoder[T]) (*quoteWatch, decoder[T]) {
	// A decoder reuses its memory, and the watch calls it on another goroutine than the task's.
	var mu sync.Mutex
	shared := func(row []byte) (T, error) {
		mu.Lock()
		defer mu.Unlock()
		return decode(row)
	}
	w := &quoteWatch{text: text}
	w.holdsRecord = func(row []byte) (holds bool) {
		// If a user's UnmarshalText panics, the line is passed on, so that the panic costs a task and not the process.
		defer func() { holds = recover() != nil || holds }()
		return holdsRecord(row, shared)
	}

	pipe := text.in
	near, far := net.Pipe()
	w.handover, text.in = near, w
	w.setNextCheck()
	go func() {
		defer far.Close()
		_, w.readErr = io.Copy(far, pipe)
	}()
	return w, shared
}

func (w *quoteWatch) Read(p []byte) (int, error) {
	for {
		n, err := w.handover.Read(p)
		if isEnd(err) {
			return n, cmp.Or(w.readErr, io.EOF)
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		w.setNextCheck()
		if w.isOverdue(time.Now()) {
			return 0, errQuoteOverdue
		}
	}
}

func (w *quoteWatch) setNextCheck() {
	_ = w.handover.SetReadDeadline(time.Now().Add(quoteCheckInterval)) // it fails only once an end is closed, which Read sees
}

func (w *quoteWatch) isOverdue(now time.Time) bool {
	if !w.holdsRecord(w.text.buf[w.text.start:]) {
		return false
	}
	if w.stray.since.IsZero() || w.stray.offset != w.text.offset {
		w.stray = strayQuote{offset: w.text.offset, since: now}
	}
	return now.Sub(w.stray.since) >= settleTime
}

// close does not wait for the goroutine, which ends after its next read of the pipe.
func (w *quoteWatch) close() { _ = w.handover.Close() }
