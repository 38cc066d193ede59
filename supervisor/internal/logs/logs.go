// Package logs lists, reads and cleans the workers' logs, which the workers write and rotate.
package logs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/galestream/gale/internal/nodeapi"
)

// A Dir holds {topology-id}/{port}/worker.log, and its older parts.
type Dir string

// logFile is all that is ever read or removed, so a Dir may be shared with other files.
var logFile = regexp.MustCompile(`^([^/]+)/(\d{1,5})/worker\.log(\.\d+)?$`)

// A part is one file of a log.
type part struct {
	nodeapi.Log
	name    string
	current bool
}

// parts returns the parts of the wanted topologies' logs, in order of name. It goes on after a failure.
func (d Dir) parts(isWanted func(topologyID string) bool) (parts []part, _ error) {
	folder := os.DirFS(string(d))
	var failures []error
	visit := func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			failures = append(failures, unlessAbsent(err))
			return nil
		}
		if entry.IsDir() && !mayHoldLogs(name, isWanted) {
			return fs.SkipDir
		}
		match := logFile.FindStringSubmatch(name)
		if match == nil || !entry.Type().IsRegular() {
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			failures = append(failures, unlessAbsent(err))
			return nil
		}
		port, _ := strconv.Atoi(match[2])
		parts = append(parts, part{nodeapi.Log{TopologyID: match[1], Port: port, Bytes: info.Size(), Modified: info.ModTime()}, name, match[3] == ""})
		return nil
	}
	_ = fs.WalkDir(folder, ".", visit) // visit returns no failure
	return parts, errors.Join(failures...)
}

// mayHoldLogs reports whether a folder is the Dir itself, a wanted topology's, or one directly below that.
func mayHoldLogs(name string, isWanted func(topologyID string) bool) bool {
	steps := strings.Split(name, "/")
	return name == "." || len(steps) <= 2 && isWanted(steps[0])
}

// unlessAbsent excuses a file that was rotated or cleaned away while its folder was read.
func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// List returns the logs of the topologies with that name or id, or with "" of all, the latest first. It fails rather
// than leave out a log that it could not look at, as when the process has no file descriptor left.
func (d Dir) List(topology string) ([]nodeapi.Log, error) {
	parts, err := d.parts(func(id string) bool { return topology == "" || topology == id || topology == nodeapi.NameOf(id) })
	// A Dir may be shared with folders that are not the supervisor's to read, such as lost+found.
	if isForeign := topology == "" && errors.Is(err, fs.ErrPermission); err != nil && !isForeign {
		return nil, fmt.Errorf("cannot list the logs in %s: %w", d, err)
	}
	logs := []nodeapi.Log{}
	for _, p := range parts { // each log's current part is its first
		if last := len(logs) - 1; last >= 0 && logs[last].File() == p.File() {
			logs[last].Bytes += p.Bytes
		} else {
			logs = append(logs, p.Log)
		}
	}
	slices.SortFunc(logs, func(a, b nodeapi.Log) int { return b.Modified.Compare(a.Modified) })
	return logs, nil
}

// Clean removes the parts that are older than age, and then the oldest until the rest fit in limit bytes.
// It spares the current part of each live log, and goes on after a failure.
func (d Dir) Clean(age time.Duration, limit int64, isLive func(topologyID string, port int) bool) error {
	root, err := os.OpenRoot(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	parts, _ := d.parts(func(string) bool { return true }) // what cannot be read cannot be removed either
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
		total -= p.Bytes
		if !isLive(p.TopologyID, p.Port) {
			_ = root.Remove(filepath.Dir(p.name)) // these go only once they are empty
			_ = root.Remove(p.TopologyID)
		}
	}
	return errors.Join(failures...)
}
