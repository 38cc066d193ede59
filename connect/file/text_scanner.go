package file

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
)

// excerptBytes is how much of an overlong line is kept, to show.
const excerptBytes = 1 << 10

// A scanner cuts text into lines, or into the rows of CSV. A line ends with LF, CRLF or CR.
type scanner struct {
	in io.Reader
	// err ended the reading of in.
	err    error
	isGzip bool
	// isWhole says that nothing will be added to the text, so its last line needs no line break.
	isWhole bool
	limit   int
	// separators are those of CSV, where a quoted cell may hold line breaks. They are "" for plain lines.
	separators string

	// buf[start:] is unread. Before it are at least the last tailBytes that were read.
	buf   []byte
	start int
	// offset and lines count the bytes and the line breaks that were read.
	offset, lines int64
	// hasRest says that the text ended in the middle of a line, which was not returned.
	hasRest bool
}

// A textLine is a line or a row without its line break. Its text is good until the scanner is next used.
type textLine struct {
	text   []byte
	number int64
	// problem says why it cannot be a record in any format.
	problem error
}

var (
	errUnclosedQuote = errors.New(`a quoted cell is never closed: add the quote, and write one inside a cell as ""`)
	errStrayQuote    = errors.New(`a quoted cell is not closed, or has text after its closing quote: write a quote inside a cell as ""`)
)

// next returns the next line, or the error that ended the text.
func (s *scanner) next() (textLine, error) {
	s.finishLineBreak()
	s.skipZeros()
	for {
		unread := s.buf[s.start:]
		isLast := isEnd(s.err) && (s.isWhole || s.isGzip)
		end, problem := s.endOfRecord(unread, isLast)
		switch {
		case end > s.limit, end < 0 && len(unread) > s.limit:
			return s.skipLongLine()
		case end >= 0:
			return s.take(end, problem), nil
		case s.err != nil:
			s.hasRest = len(unread) > 0
			return textLine{}, s.err
		}
		s.fill()
	}
}

// endOfRecord returns the length of the first line or row in text, or -1 if that needs more text. A row with bad quotes
// is cut at its first line break, so that it takes no other row with it.
func (s *scanner) endOfRecord(text []byte, isLast bool) (int, error) {
	firstEnd := indexLineBreak(text)
	if firstEnd < 0 && isLast && len(text) > 0 {
		firstEnd = len(text)
	}
	if firstEnd < 0 || s.separators == "" || bytes.IndexByte(text[:firstEnd], '"') < 0 {
		return firstEnd, nil
	}
	end, isQuoted, err := endOfRow(text, s.separators)
	switch {
	case err != nil:
		return firstEnd, err
	case end > s.limit:
		return firstEnd, s.tooLong()
	case end < len(text), isLast && !isQuoted:
		return end, nil
	case isLast:
		return firstEnd, errUnclosedQuote
	}
	return -1, nil
}

// endOfRow returns the place of the first line break outside quotes, or else the length of text, and whether that ends
// inside quotes. A quote is special only at the start of a cell.
func endOfRow(text []byte, separators string) (end int, isQuoted bool, err error) {
	const (
		cellStart = iota
		unquoted
		quoted
		afterQuote
	)
	state := cellStart
	for i, b := range text {
		switch {
		case state == quoted && b == '"':
			state = afterQuote
		case state == quoted:
		case isLineBreak(b):
			return i, false, nil
		case strings.IndexByte(separators, b) >= 0:
			state = cellStart
		case b == '"' && state != unquoted:
			state = quoted
		case state == afterQuote:
			return 0, false, errStrayQuote
		case state == cellStart && b == ' ' && skipsSpaces(separators):
		default:
			state = unquoted
		}
	}
	return len(text), state == quoted, nil
}

// skipsSpaces reports whether spaces at the start of a cell are padding. Where white space divides the cells, skipping
// it would skip empty cells.
func skipsSpaces(separators string) bool { return separators != "\t" && separators != " " }

// take reads a line of that length, and its line break if it has one.
func (s *scanner) take(length int, problem error) textLine {
	line := textLine{text: s.buf[s.start : s.start+length], number: s.lines + 1, problem: problem}
	if s.separators != "" && indexLineBreak(line.text) >= 0 {
		s.lines += int64(bytes.Count(line.text, []byte("\n")) + bytes.Count(line.text, []byte("\r")) - bytes.Count(line.text, []byte("\r\n")))
	}
	s.advance(length)
	if s.start < len(s.buf) {
		s.advance(1)
		s.lines++
	}
	return line
}

// skipLongLine reads to the end of a line without keeping it.
func (s *scanner) skipLongLine() (textLine, error) {
	unread := s.buf[s.start:]
	excerpt := slices.Clone(unread[:min(len(unread), excerptBytes, s.limit)])
	for {
		end := indexLineBreak(s.buf[s.start:])
		if end >= 0 {
			return textLine{text: excerpt, number: s.take(end, nil).number, problem: s.tooLong()}, nil
		}
		s.advance(len(s.buf) - s.start)
		if isEnd(s.err) && (s.isWhole || s.isGzip) {
			return textLine{text: excerpt, number: s.lines + 1, problem: s.tooLong()}, nil
		}
		if s.err != nil {
			s.hasRest = true
			return textLine{}, s.err
		}
		s.fill()
	}
}

func (s *scanner) tooLong() error {
	if s.separators != "" {
		return fmt.Errorf("the row is longer than %d bytes: close its quotes, or raise file.MaxRecordBytes", s.limit)
	}
	return fmt.Errorf("the line is longer than %d bytes: raise file.MaxRecordBytes", s.limit)
}

// finishLineBreak reads what is left of the last line's break: the LF of a CRLF, or all of one that was added later.
func (s *scanner) finishLineBreak() {
	for s.start > 0 && s.buf[s.start-1] != '\n' && len(s.peek(1)) > 0 {
		last, next := s.buf[s.start-1], s.buf[s.start]
		if !isLineBreak(next) || last == '\r' && next == '\r' {
			return
		}
		if last != '\r' {
			s.lines++
		}
		s.advance(1)
	}
}

// skipZeros passes over the hole that truncation leaves in a log whose writer keeps its place.
func (s *scanner) skipZeros() {
	for len(s.peek(1)) > 0 && s.buf[s.start] == 0 {
		s.advance(len(s.buf) - s.start - len(bytes.TrimLeft(s.buf[s.start:], "\x00")))
	}
}

// peek returns the next n bytes, or all that are left, without reading them.
func (s *scanner) peek(n int) []byte {
	for len(s.buf)-s.start < n && s.err == nil {
		s.fill()
	}
	return s.buf[s.start:min(s.start+n, len(s.buf))]
}

// buffered returns some of the next bytes, and waits only if there are none.
func (s *scanner) buffered() []byte {
	s.peek(1)
	return s.buf[s.start:]
}

// skipTo reads up to an offset, and reports whether the text is that long.
func (s *scanner) skipTo(offset int64) bool {
	for s.offset < offset && len(s.peek(1)) > 0 {
		s.advance(int(min(offset-s.offset, int64(len(s.buf)-s.start))))
	}
	return s.offset >= offset
}

// jump goes on with in, which holds the text from offset on.
func (s *scanner) jump(in io.Reader, offset int64) {
	s.in, s.err, s.offset = in, nil, offset
	s.buf, s.start = s.buf[:0], 0
}

// mark returns how far the text has been read.
func (s *scanner) mark() mark {
	return mark{offset: s.offset, lines: s.lines, tail: crc32.Checksum(s.buf[max(0, s.start-tailBytes):s.start], tailChecksum)}
}

func (s *scanner) advance(n int) {
	s.start += n
	s.offset += int64(n)
}

// fill adds to the unread text, or sets err.
func (s *scanner) fill() {
	stale := max(0, s.start-tailBytes)
	s.buf = slices.Delete(s.buf, 0, stale)
	s.start -= stale
	s.buf = slices.Grow(s.buf, readBufferBytes/2)
	n, err := s.in.Read(s.buf[len(s.buf):cap(s.buf)])
	s.buf, s.err = s.buf[:len(s.buf)+n], err
}

func isLineBreak(b byte) bool { return b == '\n' || b == '\r' }

// indexLineBreak is bytes.IndexAny(text, "\r\n"), several times as fast.
func indexLineBreak(text []byte) int {
	feed := bytes.IndexByte(text, '\n')
	if feed >= 0 {
		text = text[:feed]
	}
	carriageReturn := bytes.IndexByte(text, '\r')
	if carriageReturn >= 0 {
		return carriageReturn
	}
	return feed
}
