// Package logs lists, reads and cleans the workers' logs, which the workers write and rotate.
package logs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/galestream/gale/internal/inspect"
)

// A Dir holds {topology-id}/{port}/worker.log, and its older parts.
type Dir string

// logFile is all that is ever read or removed, so a Dir may be shared with other files.
var logFile = regexp.MustCompile(`^([^/]+)/(\d{1,5})/worker\.log(\.\d+)?$`)

// A part is one file of a log.
type part struct {
	inspect.Log
	name    string
	current bool
}

// parts passes over whatever it cannot read.
func (d Dir) parts() (parts []part) {
	folder := os.DirFS(string(d))
	names, _ := fs.Glob(folder, "*/*/"+inspect.LogName+"*")
	for _, name := range names {
		match := logFile.FindStringSubmatch(name)
		if info, err := fs.Lstat(folder, name); err == nil && match != nil && info.Mode().IsRegular() {
			port, _ := strconv.Atoi(match[2])
			parts = append(parts, part{inspect.Log{TopologyID: match[1], Port: port, Bytes: info.Size(), Modified: info.ModTime()}, name, match[3] == ""})
		}
	}
	return parts
}

// List returns the logs of the topologies with that name or id, or with "" of all, the latest first.
func (d Dir) List(topology string) []inspect.Log {
	logs := []inspect.Log{}
	for _, p := range d.parts() { // in order of name, so each log's current part is its first
		switch last := len(logs) - 1; {
		case topology != "" && topology != p.TopologyID && topology != inspect.NameOf(p.TopologyID):
		case last >= 0 && logs[last].File() == p.File():
			logs[last].Bytes += p.Bytes
		default:
			logs = append(logs, p.Log)
		}
	}
	slices.SortFunc(logs, func(a, b inspect.Log) int { return b.Modified.Compare(a.Modified) })
	return logs
}

// Clean removes the parts that are older than age, and then the oldest until the rest fit in limit bytes.
// It spares the current part of each live log, and goes on after a failure.
func (d Dir) Clean(age time.Duration, limit int64, isLive func(topologyID string, port int) bool) error {
	root, err := os.OpenRoot(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	parts := d.parts()
	slices.SortFunc(parts, func(a, b part) int { return cmp.Or(a.Modified.Compare(b.Modified), strings.Compare(b.name, a.name)) })
	var total int64
	for _, p := range parts {
		total += p.Bytes
	}
	var failures []error
	for _, p := range parts {
		if p.current && isLive(p.TopologyID, p.Port) || total <= limit && time.Since(p.Modified) < age {
			continue
		}
		if err := root.Remove(p.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, err)
			continue
		}
		if total -= p.Bytes; !isLive(p.TopologyID, p.Port) {
			_ = root.Remove(filepath.Dir(p.name)) // these go only once they are empty
			_ = root.Remove(p.TopologyID)
		}
	}
	return errors.Join(failures...)
}
