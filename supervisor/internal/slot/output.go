package slot

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/galestream/gale/supervisor/internal/postmortem"
	"github.com/galestream/gale/supervisor/internal/process"
)

const (
	// tailBytes is how much of a dead worker's output is reported, unless it has crashed.
	tailBytes = 8 << 10
	// lastWordsOfChildren is how many lines a worker's children may write after its crash, before they are killed.
	lastWordsOfChildren = 20
)

// output is one worker's part of a log that its predecessors wrote to as well.
type output struct {
	path string
	// before is the file as the worker found it. It is nil for a worker that another supervisor started.
	before fs.FileInfo
}

func (o *output) makeFolder() error { return os.MkdirAll(filepath.Dir(o.path), 0o755) }

// open returns the file for a new worker to write to.
func (o *output) open() (*os.File, error) {
	if err := o.makeFolder(); err != nil {
		return nil, err
	}
	o.before, _ = os.Stat(o.path) // there may be no log yet
	return os.OpenFile(o.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
}

// explain describes a worker's end, with the crash that its log ends in or else with its last lines.
func (o *output) explain(exit process.Exit) exited {
	end := exited{how: exit.String(), failed: exit.Failed()}
	info, err := os.Stat(o.path)
	if err != nil || !info.Mode().IsRegular() {
		return end
	}
	file, err := os.Open(o.path)
	if err != nil {
		return end
	}
	defer file.Close()
	var begin int64
	if isUnrotated := os.SameFile(o.before, info) && o.before.Size() <= info.Size(); isUnrotated {
		begin = o.before.Size()
	}
	written := io.NewSectionReader(file, begin, info.Size()-begin)
	end.crash = crashIn(written, exit)
	if end.crash != "" {
		end.failed = true
		return end
	}
	end.output = tail(written)
	return end
}

// crashIn returns "" unless the worker died of a crash that output tells of.
func crashIn(output io.Reader, exit process.Exit) string {
	if exit.Known && !exit.IsThatOfAGoCrash() {
		return ""
	}
	report, found := postmortem.LastCrash(output)
	// Without the status, only being the very last thing written shows that the crash was fatal, and was this worker's.
	if !found || report.LinesAfter > lastWordsOfChildren || !exit.Known && report.LinesAfter > 0 {
		return ""
	}
	return report.Text
}

// tail returns the last whole lines.
func tail(output *io.SectionReader) string {
	from := max(0, output.Size()-tailBytes)
	data, _ := io.ReadAll(io.NewSectionReader(output, from, output.Size()-from)) // what could be read is still of use
	text := strings.TrimRight(string(data), "\r\n")
	if _, wholeLines, found := strings.Cut(text, "\n"); found && from > 0 {
		text = wholeLines
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
