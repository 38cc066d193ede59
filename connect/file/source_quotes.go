package file

import (
	"bytes"
	"time"
)

// A strayQuote is a quote in a followed CSV file, or a pipe, that is still open where the text ends, with good rows after it.
// Its cell may only be half written, so the writer has settleTime to close it.
type strayQuote struct {
	// offset is the file's position before the quote's row. Once the position has moved on, the quote is forgotten.
	offset int64
	since  time.Time
}

// waitsForQuote reports whether a stray quote keeps rows of the file from being read.
func (t *trackedFile) waitsForQuote() bool {
	return !t.stray.since.IsZero() && t.stray.offset == t.offset && t.file != nil
}

func (t *trackedFile) isQuoteOverdue(now time.Time) bool {
	return t.waitsForQuote() && now.Sub(t.stray.since) >= settleTime
}

// passStrayQuote is for a file whose text has ended. It returns the line of an overdue stray quote as a bad one, after
// which the rows behind it can be read. Otherwise it returns end.
func (s *fileSource[T]) passStrayQuote(t *trackedFile, c *cursor[T], end error) (textLine, error) {
	rest := c.buf[c.start:]
	if !holdsRecord(rest, c.decode) {
		return textLine{}, end
	}
	if !t.waitsForQuote() {
		t.stray = strayQuote{offset: t.offset, since: s.scannedAt}
	}
	if !t.isQuoteOverdue(s.scannedAt) {
		return textLine{}, end
	}
	return c.takeStrayLine(), nil
}

// takeStrayLine reads the first line of an unfinished row as a bad one.
func (s *scanner) takeStrayLine() textLine {
	s.hasRest = false
	return s.take(indexLineBreak(s.buf[s.start:]), errUnclosedQuote)
}

// holdsRecord reports whether a whole line of an unfinished row, other than its first, is a good record by itself.
func holdsRecord[T any](row []byte, decode decoder[T]) bool {
	first := indexLineBreak(row)
	if first < 0 {
		return false
	}
	wholeLines := row[first:bytes.LastIndexAny(row, "\r\n")]
	for line := range bytes.FieldsFuncSeq(wholeLines, func(r rune) bool { return r == '\r' || r == '\n' }) {
		_, err := decode.record(textLine{text: line})
		if err == nil {
			return true
		}
	}
	return false
}
