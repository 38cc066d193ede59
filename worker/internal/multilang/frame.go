package multilang

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

const (
	// terminator follows each message.
	terminator = "\nend\n"
	// maxMessageBytes leaves room for the escapes in the largest tuple.
	maxMessageBytes = 128 << 20
	// MaxSpareBytes is the largest buffer that is kept for the next message.
	MaxSpareBytes = 1 << 20
)

// A frameReader tells a child's messages from whatever else it prints.
type frameReader struct {
	lines *bufio.Reader
	stray func(text string)
	frame []byte
}

// next returns the text of a JSON object.
func (r *frameReader) next() (string, error) {
	for {
		if err := r.readFrame(); err != nil {
			// A child that was cut off may have been halfway through a message.
			before, _, _ := bytes.Cut(r.frame, []byte(`{"`))
			r.skip(before)
			return "", err
		}
		start, end := findMessage(r.frame)
		if start < end {
			r.skip(r.frame[:start])
			r.skip(r.frame[end:])
			return strictJSON(r.frame[start:end]), nil
		}
		// Skipping what may have been an emit would lose a tuple whose anchor is then acked.
		if text := bytes.TrimSpace(r.frame); bytes.Contains(text, []byte("command")) && bytes.Contains(text, []byte("{")) {
			return "", fmt.Errorf("sent a message that is not JSON, %.300q (if something else prints to its stdout, send that to stderr)", text)
		}
		r.skip(append(r.frame, "end"...))
	}
}

func (r *frameReader) skip(text []byte) {
	text = bytes.TrimSpace(text)
	if len(text) > 0 {
		r.stray(string(text))
	}
}

// readFrame reads up to the next line that says end, and leaves that out.
func (r *frameReader) readFrame() error {
	r.frame = r.frame[:0]
	if cap(r.frame) > MaxSpareBytes {
		r.frame = nil
	}
	for previousStart, lineStart := 0, 0; ; {
		part, err := r.lines.ReadSlice('\n')
		r.frame = append(r.frame, part...)
		if len(r.frame) > maxMessageBytes {
			r.frame = nil
			return fmt.Errorf("sent more than %d MiB, the limit of a message, with no line that says end", maxMessageBytes>>20)
		}
		switch line := r.frame[lineStart:]; {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil:
			return err
		case string(line) == "end\n" || string(line) == "end\r\n":
			r.frame = r.frame[:lineStart]
			return nil
		case bytes.HasSuffix(line, []byte("end\n")) && isMessage(r.frame[previousStart:lineStart]):
			// Text with no line break has come between a message and its end.
			r.frame = r.frame[:len(r.frame)-len("end\n")]
			return nil
		default:
			previousStart, lineStart = lineStart, len(r.frame)
		}
	}
}

// findMessage returns the place of the message in a frame, or an empty one. Nearly always it is the whole frame.
func findMessage(frame []byte) (start, end int) {
	if isObject(frame) {
		return 0, len(frame)
	}
	// Stray text comes before it, and may lack a line break.
	for start, b := range frame {
		if b == '{' && isMessage(frame[start:]) {
			return start, len(frame)
		}
	}
	// Or another thread has printed between the message and its end.
	end = len(frame)
	for _, line := range slices.Backward(bytes.SplitAfter(frame, []byte("\n"))) {
		if isMessage(line) {
			return end - len(line), end
		}
		end -= len(line)
	}
	return 0, 0
}

// notANumber stands for NaN, as a number that nobody writes.
const notANumber = "0e999"

var (
	stringOrFloatWord = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|Infinity`)
	floatWords        = map[string]string{"NaN": notANumber, "Infinity": "1e999"}
)

// strictJSON replaces the bare words that Python writes for some floats.
func strictJSON(text []byte) string {
	if !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Infinity")) {
		return string(text)
	}
	return stringOrFloatWord.ReplaceAllStringFunc(string(text), func(token string) string { return cmp.Or(floatWords[token], token) })
}

func isObject(text []byte) bool {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return false
	}
	if json.Valid(text) {
		return true
	}
	syntax, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(struct{})))
	atWord := syntax != nil && syntax.Offset > 0 && (text[syntax.Offset-1] == 'N' || text[syntax.Offset-1] == 'I')
	return atWord && json.Valid([]byte(strictJSON(text)))
}

func isMessage(text []byte) bool {
	return isObject(text) && (gjson.GetBytes(text, "command").Exists() || gjson.GetBytes(text, pid).Exists())
}
