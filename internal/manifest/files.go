package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A File is one that is complete, and never changes again.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// Holders are those who had a copy when the file was written.
	Holders []string `json:"holders,omitempty"`
}

// ErrUnsynced says that the disk has failed to store a file. The system may then drop what it could not write, and report
// success at the next sync, so the file must be given up and not synced again.
var ErrUnsynced = errors.New("the disk may have lost what was written")

func compareFiles(a, b File) int { return strings.Compare(a.Name, b.Name) }

const (
	fileFormat     = "%d-%d-%d.tables"
	manifestFormat = "%d-%d.manifest"
)

// FileName names a file of tables. A writer is a worker's lowest task id, and counts its files from 1 in each run.
func FileName(run int64, writer int, serial int64) string {
	return fmt.Sprintf(fileFormat, run, writer, serial)
}

// ParseFileName reverses [FileName], and refuses any other name.
func ParseFileName(name string) (run int64, writer int, serial int64, ok bool) {
	_, err := fmt.Sscanf(name, fileFormat, &run, &writer, &serial)
	ok = err == nil && min(run, int64(writer), serial) >= 0 && name == FileName(run, writer, serial)
	return run, writer, serial, ok
}

// Name names the file of a checkpoint's manifest.
func Name(run, checkpoint int64) string { return fmt.Sprintf(manifestFormat, run, checkpoint) }

// ParseName reverses [Name], and refuses any other name.
func ParseName(name string) (run, checkpoint int64, ok bool) {
	_, err := fmt.Sscanf(name, manifestFormat, &run, &checkpoint)
	ok = err == nil && min(run, checkpoint) >= 0 && name == Name(run, checkpoint)
	return run, checkpoint, ok
}

// IsName reports whether name is that of a file of tables or of a manifest. Such a name is safe in a path and a URL.
func IsName(name string) bool {
	_, _, _, isTables := ParseFileName(name)
	_, _, isManifest := ParseName(name)
	return isTables || isManifest
}

// Serials says which of a writer's files a later checkpoint may name, although this one does not.
type Serials struct {
	// Next and all above it had not been begun.
	Next int64 `json:"next"`
	// Unfinished are the files of merges that were under way, and of writes that came after the barrier.
	Unfinished []int64 `json:"unfinished,omitempty"`
}

// IsGarbage reports whether no checkpoint needs the file of that name, or ever will. That stays true if committed is not
// the latest, provided that the pins were read with it. Without a committed manifest nothing is garbage, and a file with
// a name of any other form never is.
func IsGarbage(name string, committed *Manifest, pinned []*Manifest) bool {
	needsIt := func(m *Manifest) bool {
		_, named := m.File(name)
		return named || name == m.Name()
	}
	if committed == nil || needsIt(committed) || slices.ContainsFunc(pinned, needsIt) {
		return false
	}
	if run, checkpoint, ok := ParseName(name); ok {
		return run < committed.Run || run == committed.Run && checkpoint < committed.Number
	}
	run, writer, serial, ok := ParseFileName(name)
	if !ok || run > committed.Run {
		return false
	}
	serials := committed.Writers[writer]
	return run < committed.Run || serial < serials.Next && !slices.Contains(serials.Unfinished, serial)
}
