package file

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/galestream/gale/topology"
)

// rotatedBeforeKey names, in storedNumbers, the time of the newest file that had been rotated when the source first started.
const rotatedBeforeKey = "rotated-before"

// A trackedFile is a text that a source reads, under whatever name it now has.
type trackedFile struct {
	key string
	position
	// isMine says that this task reads it, and isUnsaved that the table lacks its position.
	isMine, isUnsaved bool
	// file is nil if the last scan did not find it. Misses counts such scans in a row.
	file   *foundFile
	misses int

	// tried is how it was last read as far as it could be, without being finished, and obstacle says what stopped that.
	tried    readAttempt
	obstacle string
	// mayRecover says that the obstacle lay in the system and not in the file, so it may go while the file stays the same.
	mayRecover bool
	stray      strayQuote
	inputTime
	// busyAt is the last scan at which it had any records to read.
	busyAt time.Time
	// rank is its place in the order of [compareFiles].
	rank int
}

// A readAttempt need not be made twice.
type readAttempt struct {
	version uint64
	isWhole bool
}

// A tracker keeps a source's positions in step with its files. Each task knows all of them, and changes only its own.
type tracker struct {
	pattern    string
	isFollowed bool
	options    *readOptions
	task       *topology.Task
	// readers is the number of tasks that share the files.
	readers int

	tracked []*trackedFile
	keys    map[string]bool
	files   listing
	// leftOut counts the followed files for which there is no room.
	leftOut int
}

func (k *tracker) restore(ctx context.Context) error {
	k.keys = map[string]bool{}
	for key, data := range storedPositions.All(ctx) {
		stored, err := decodePosition(data)
		if err != nil {
			return topology.Permanent(err)
		}
		k.track(key, stored)
	}
	return nil
}

func (k *tracker) track(key string, p position) *trackedFile {
	isMine := int(xxh3.HashString(key)%uint64(k.readers)) == k.task.Index()
	t := &trackedFile{key: key, position: p, isMine: isMine, busyAt: time.Now()}
	k.tracked = append(k.tracked, t)
	k.keys[key] = true
	return t
}

// scan looks at the files. After [errFileChanged] it is worth trying again at once. IsOpen tells which are being read.
func (k *tracker) scan(ctx context.Context, isOpen func(*trackedFile) bool) error {
	files, err := listFiles(k.pattern, k.isFollowed, k.files)
	if err != nil {
		return k.forGood(err)
	}
	k.files = files
	if !k.isFollowed {
		err = k.checkCount()
		if err != nil {
			return topology.Permanent(err)
		}
	}
	m, err := matchFiles(ctx, k.tracked, files, k.options)
	if err != nil {
		return err
	}
	for _, t := range k.tracked {
		t.moveTo(m.matches[t])
	}
	err = k.dropLost(ctx, m, isOpen)
	if err != nil {
		return err
	}
	return k.admitNew(ctx, m)
}

// forGood marks the error of a source that reads once, which has nothing to wait for.
func (k *tracker) forGood(err error) error {
	if k.isFollowed {
		return err
	}
	return topology.Permanent(err)
}

func (k *tracker) checkCount() error {
	if len(k.files) == 0 {
		return errors.New(k.describeNoMatch())
	}
	if len(k.files) > maxFiles {
		return fmt.Errorf("%s has %d files, and a source reads at most %d: join them, or read a part at a time", k.pattern, len(k.files), maxFiles)
	}
	return nil
}

func (k *tracker) describeNoMatch() string {
	absolute, err := filepath.Abs(k.pattern)
	if err != nil {
		absolute = k.pattern
	}
	text := "there is no file to read at " + absolute + ": check the name"
	if !k.task.IsLocal() {
		text += ". On a cluster, give an absolute path that every supervisor's machine has"
	}
	return text
}

// moveTo notes where a scan has found the text.
func (t *trackedFile) moveTo(found match) {
	t.file = found.file
	if t.file == nil {
		t.misses++
		return
	}
	t.misses = 0
	before := t.position
	t.nameHash, t.version, t.isFinished = hashName(t.file.path), t.file.version, found.fit != fitsWithMore
	if len(t.file.head) > t.head.size {
		t.head = fingerprintOf(t.file.head)
	}
	t.isUnsaved = t.isUnsaved || t.position != before
}

// doubt makes the next scan look at the text, even if the file's size and time are the same.
func (t *trackedFile) doubt() {
	t.version = 0
	if t.file != nil {
		t.file.hasHead = false
	}
}

// dropLost forgets the positions whose files are gone, and says so if records went with them.
func (k *tracker) dropLost(ctx context.Context, m *matcher, isOpen func(*trackedFile) bool) error {
	if len(m.matches) == len(k.tracked) {
		return nil
	}
	strangers := map[uint32]*foundFile{}
	for _, f := range m.free() {
		strangers[hashName(f.path)] = f
	}
	var kept []*trackedFile
	for _, t := range k.tracked {
		namesake := strangers[t.nameHash]
		// A listing can miss a file that is being renamed, so one miss of a followed file means nothing.
		mayReturn := k.isFollowed && t.misses < 2 || namesake != nil && namesake.problem != nil
		if t.file != nil || isOpen(t) || mayReturn {
			kept = append(kept, t)
			continue
		}
		if !k.isFollowed && t.offset > 0 && (namesake != nil || !t.isFinished) {
			return topology.Permanent(t.notTheSame(namesake))
		}
		// An empty folder may be a disk that is not mounted, whose files must not be read again when it is back.
		isKept := len(k.files) == 0
		wasUnreadable := t.offset == 0 && t.obstacle != ""
		if t.isMine && !t.isFinished && !wasUnreadable && (!isKept || t.misses == 2) {
			k.task.ReportError(fmt.Errorf("%s was deleted, truncated or moved out of %s before it was read to its end: what followed line %d is lost",
				cmp.Or(t.name, "a file"), k.pattern, t.lines))
		}
		if isKept {
			kept = append(kept, t)
			continue
		}
		delete(k.keys, t.key)
		t.isUnsaved = false
		if t.isMine {
			storedPositions.Delete(ctx, t.key)
		}
	}
	k.tracked = kept
	return nil
}

func (t *trackedFile) notTheSame(namesake *foundFile) error {
	const fix = "or start afresh: with --fresh on a cluster, and with an empty --gale-state folder in local mode"
	if namesake != nil {
		return fmt.Errorf("%s has changed within the %d lines that were read of it: put it back and give new records a new file, %s", namesake.path, t.lines, fix)
	}
	return fmt.Errorf("%s is gone, and only %d lines of it were read: put it back, %s", cmp.Or(t.name, "a file"), t.lines, fix)
}

// admitNew starts to track the files that hold a text not seen before.
func (k *tracker) admitNew(ctx context.Context, m *matcher) error {
	rotatedBefore := k.rotatedBefore(ctx)
	free := m.free()
	// An original has a shorter name than its copy, and must be tracked before that is judged.
	slices.SortStableFunc(free, func(a, b *foundFile) int { return cmp.Compare(len(a.path), len(b.path)) })
	k.leftOut = 0
	for _, f := range free {
		if f.isExtra && f.modified.UnixNano() <= rotatedBefore {
			continue
		}
		err := m.loadHead(f)
		if err != nil {
			return err
		}
		if f.problem != nil && !k.isFollowed {
			return topology.Permanent(cannotRead(f.path, f.problem))
		}
		if len(f.head) == 0 && !k.isFollowed && k.task.Index() == 0 {
			k.task.Logger().Warn("a file is empty", "file", f.path)
		}
		if f.problem != nil || len(f.head) == 0 {
			continue
		}
		if k.isFollowed {
			isCopy, err := m.isCopy(f)
			if err != nil {
				return err
			}
			if isCopy {
				continue
			}
			if len(k.tracked) >= maxFiles {
				k.leftOut++
				continue
			}
		}
		t := k.track(k.newKey(f.path), position{})
		m.assign(t, match{f, fitsWithMore})
		t.moveTo(m.matches[t])
	}
	return nil
}

// rotatedBefore tells the rotated files that are history from those that were rotated while the source was down.
func (k *tracker) rotatedBefore(ctx context.Context) int64 {
	newest, isStored := storedNumbers.Lookup(ctx, rotatedBeforeKey)
	if isStored || !k.isFollowed {
		return newest
	}
	for _, f := range k.files {
		if f.isExtra {
			newest = max(newest, f.modified.UnixNano())
		}
	}
	storedNumbers.Set(ctx, rotatedBeforeKey, newest)
	return newest
}

// newKey depends only on what every task knows, so that they agree on whose a new file is.
func (k *tracker) newKey(path string) string {
	for seed := uint64(0); ; seed++ {
		hash := binary.BigEndian.AppendUint64(nil, xxh3.HashStringSeed(path, seed))
		key := base64.RawURLEncoding.EncodeToString(hash[:6])
		if !k.keys[key] {
			return key
		}
	}
}

// save puts a position in the table if it has changed.
func (k *tracker) save(ctx context.Context, t *trackedFile) {
	if !t.isMine || !t.isUnsaved {
		return
	}
	t.isUnsaved = false
	if t.isFinished || len(k.tracked) > maxNamedFiles {
		t.name = ""
	} else if t.file != nil {
		name := filepath.Base(t.file.path)
		t.name = name[max(0, len(name)-maxNameBytes):]
	}
	storedPositions.Set(ctx, t.key, t.encode())
}

// warning says what keeps followed files from being read, or is "".
func (k *tracker) warning(now time.Time) string {
	if len(k.files) == 0 {
		return k.describeNoMatch()
	}
	if k.leftOut > 0 {
		return fmt.Sprintf("%d files wait, since a source follows at most %d: move old ones out of %s", k.leftOut, maxFiles, k.pattern)
	}
	var obstacles []string
	for _, f := range k.files {
		isBeingWritten := errors.Is(f.problem, io.ErrUnexpectedEOF) && now.Sub(f.foundAt) < settleTime
		if f.problem != nil && !isBeingWritten {
			obstacles = append(obstacles, cannotRead(f.path, f.problem).Error())
		}
	}
	for _, t := range k.tracked {
		if t.obstacle != "" && t.file != nil && !t.isFinished && now.Sub(t.file.foundAt) >= settleTime {
			obstacles = append(obstacles, t.obstacle)
		}
	}
	switch len(obstacles) {
	case 0:
		return ""
	case 1:
		return obstacles[0]
	}
	return fmt.Sprintf("%s (and %d more files)", slices.Min(obstacles), len(obstacles)-1)
}

func cannotRead(name string, cause error) error {
	return fmt.Errorf("cannot read %s: %w", name, explainReadError(cause))
}
