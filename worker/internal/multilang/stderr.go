package multilang

import (
	"bufio"
	"bytes"
	"io"
	"log/slog"
	"strings"
)

const (
	// maxLineBytes is the most of a child's text that one log entry holds.
	maxLineBytes = 16 << 10
	// tailBytes is how much of its stderr the report of a child's end holds.
	tailBytes = 4 << 10
)

// A tail keeps the end of a child's stderr.
type tail struct{ text []byte }

// follow logs each line until the input ends. Only then may the tail be read.
func (t *tail) follow(stderr io.Reader, log *slog.Logger) {
	for lines := bufio.NewReaderSize(stderr, maxLineBytes); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		log.Info("stderr", "text", string(line))
		t.text = append(append(t.text, line...), '\n')
		t.text = t.text[max(0, len(t.text)-tailBytes):]
	}
}

func (t *tail) String() string { return strings.ToValidUTF8(string(bytes.TrimSpace(t.text)), "\uFFFD") }

func shorten(text string, size int) string { return text[:min(len(text), size)] }
