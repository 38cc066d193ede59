package file

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A writerFolder is ROOT/.gale/WRITER. It holds the writer's stages, and one empty file, the marker, which is named after
// the last stage that was committed.
//
// To commit is to rename the marker. No name is ever used twice, so of all who have seen one name, only the first can
// rename it. That is the only agreement that a worker and its zombie need, and it takes no lock and no clock.
type writerFolder struct{ root, writer string }

const (
	writersFolder = ".gale"
	markerSuffix  = ".marker"
	// newWriterPrefix begins the name of a writer's folder until that has its marker.
	newWriterPrefix = ".new-"
	// abandonStageAfter is the age at which a stage that was never committed is removed, though its batch has not been stored.
	abandonStageAfter = 24 * time.Hour
)

// A stageID is a batch's number, and a random token for one attempt at it.
type stageID struct {
	number int64
	token  string
}

func newStageID(number int64) stageID { return stageID{number, strings.ToLower(rand.Text())} }

func (id stageID) String() string { return fmt.Sprintf("%d-%s", id.number, id.token) }

var stageSyntax = regexp.MustCompile(`^(\d+)-([a-z0-9]+)$`)

func parseStageID(name string) (stageID, bool) {
	parts := stageSyntax.FindStringSubmatch(name)
	if parts == nil {
		return stageID{}, false
	}
	number, err := strconv.ParseInt(parts[1], 10, 64)
	return stageID{number, parts[2]}, err == nil
}

func (w *writerFolder) dir() string { return filepath.Join(w.root, writersFolder, w.writer) }

func (w *writerFolder) stage(id stageID) *stage {
	return &stage{id: id, dir: filepath.Join(w.dir(), id.String())}
}

// create makes the folder and its first marker appear in one step, so that it can never get two.
func (w *writerFolder) create() error {
	parent := filepath.Dir(w.dir())
	draft := filepath.Join(parent, newWriterPrefix+newStageID(0).token)
	beforeDiskStep("make the writer's folder")
	err := os.MkdirAll(draft, 0o777)
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	err = writeSynced(filepath.Join(draft, newStageID(0).String()+markerSuffix), func(io.Writer) error { return nil })
	if err == nil {
		err = syncFolders(draft)
	}
	if err != nil {
		return err
	}
	beforeDiskStep("name the writer's folder")
	err = os.Rename(draft, w.dir())
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// The root and any of its parents may be new too. One that cannot be read was not made here.
	dir, err := filepath.Abs(parent)
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		err = syncFolders(dir)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
			return nil
		}
	}
	return err
}

// list returns the marker and the stages. It fails if it happens to see the marker being renamed.
func (w *writerFolder) list() (marker stageID, stages []*stage, err error) {
	entries, err := os.ReadDir(w.dir())
	if err != nil {
		return stageID{}, nil, err
	}
	var markers []stageID
	for _, entry := range entries {
		name, isMarker := strings.CutSuffix(entry.Name(), markerSuffix)
		id, isOurs := parseStageID(name)
		if isOurs && isMarker {
			markers = append(markers, id)
		} else if isOurs {
			stages = append(stages, w.stage(id))
		}
	}
	if len(markers) != 1 {
		return stageID{}, nil, fmt.Errorf("%s has %d markers and needs one. If this lasts, something else has changed it: "+
			"remove that folder, after which one batch may be written twice, and have other programs leave %s alone", w.dir(), len(markers), writersFolder)
	}
	return markers[0], stages, nil
}

// recover finishes what the last commit began, and returns the marker.
func (w *writerFolder) recover() (stageID, error) {
	marker, stages, err := w.list()
	if errors.Is(err, fs.ErrNotExist) {
		err = w.create()
		if err != nil {
			return stageID{}, err
		}
		marker, stages, err = w.list()
	}
	if err != nil {
		return stageID{}, err
	}
	err = w.stage(marker).publish(w.root)
	if err != nil {
		return stageID{}, err
	}
	for _, other := range stages {
		if other.id.number <= marker.number {
			_ = other.remove() // it can no longer be committed. If its zombie is still filling it, that removes it
		}
	}
	return marker, nil
}

// newStage must follow the recover whose marker is given to commit.
func (w *writerFolder) newStage(number int64) (*stage, error) {
	staged := w.stage(newStageID(number))
	beforeDiskStep("make the stage")
	return staged, os.Mkdir(staged.dir, 0o777)
}

// commit renames the marker, and so fails unless that is still from.
func (w *writerFolder) commit(from, to stageID) error {
	beforeDiskStep("commit")
	return os.Rename(filepath.Join(w.dir(), from.String()+markerSuffix), filepath.Join(w.dir(), to.String()+markerSuffix))
}

// sweep is recover for a writer that may never run again. It also removes the stages that were abandoned long ago. The
// marker gets a new token first, so even if one of them is in use after all, it cannot be committed with files missing.
func (w *writerFolder) sweep() error {
	_, stages, err := w.list()
	if err != nil || len(stages) == 0 {
		return err
	}
	marker, err := w.recover()
	if err != nil {
		return err
	}
	stages = slices.DeleteFunc(stages, func(s *stage) bool { return !isAbandoned(s.dir) })
	if len(stages) == 0 {
		return nil
	}
	err = w.commit(marker, newStageID(marker.number))
	for _, abandoned := range stages {
		if err == nil {
			err = abandoned.remove()
		}
	}
	return err
}

func isAbandoned(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && time.Since(info.ModTime()) > abandonStageAfter
}

func sweepWriters(root string) error {
	entries, err := os.ReadDir(filepath.Join(root, writersFolder))
	failures := []error{err}
	for _, entry := range entries {
		w := &writerFolder{root: root, writer: entry.Name()}
		if writerSyntax.MatchString(entry.Name()) {
			failures = append(failures, w.sweep())
		} else if strings.HasPrefix(entry.Name(), newWriterPrefix) && isAbandoned(w.dir()) {
			failures = append(failures, os.RemoveAll(w.dir()))
		}
	}
	return errors.Join(failures...)
}
