package file

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
)

// copyBytes is how much of two files is compared to see whether one is a copy of the other.
const copyBytes = 64 << 10

// A match is the file in which a position's text now is.
type match struct {
	file *foundFile
	fit  fit
}

// A matcher finds out which of the listed files each position belongs to. No two get the same file. If several files
// fit, they have the same text up to the mark, so the choice does not change which records are read.
type matcher struct {
	ctx     context.Context
	options *readOptions
	files   listing

	matches map[*trackedFile]match
	owners  map[*foundFile]*trackedFile
}

func matchFiles(ctx context.Context, tracked []*trackedFile, files listing, options *readOptions) (*matcher, error) {
	m := &matcher{ctx: ctx, options: options, files: files, matches: map[*trackedFile]match{}, owners: map[*foundFile]*trackedFile{}}
	rest, err := m.matchUnchanged(tracked)
	if err != nil || len(rest) == 0 {
		return m, err
	}
	candidates, err := m.candidatesFor(rest)
	if err != nil {
		return nil, err
	}
	// A file that fits a position may fit one with a shorter mark too, so the longer chooses first.
	slices.SortStableFunc(rest, func(a, b *trackedFile) int { return cmp.Compare(b.offset, a.offset) })
	for _, t := range rest {
		err = m.matchByText(t, candidates[t.head])
		if err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *matcher) assign(t *trackedFile, found match) {
	m.matches[t], m.owners[found.file] = found, t
}

// matchUnchanged pairs off the files that were at most renamed, and returns the other positions. It opens no file whose
// name has stayed.
func (m *matcher) matchUnchanged(tracked []*trackedFile) (rest []*trackedFile, err error) {
	byVersion := make(map[uint64]*foundFile, len(m.files))
	for _, f := range m.files {
		byVersion[f.version] = f
	}
	for _, t := range tracked {
		f := byVersion[t.version]
		isSame := f != nil && m.owners[f] == nil
		if isSame && hashName(f.path) != t.nameHash {
			err = m.loadHead(f)
			if err != nil {
				return nil, err
			}
			isSame = t.head.begins(f.head)
		}
		switch {
		case !isSame:
			rest = append(rest, t)
		case t.isFinished:
			m.assign(t, match{f, fitsExactly})
		default:
			m.assign(t, match{f, fitsWithMore})
		}
	}
	return rest, nil
}

// candidatesFor returns, for each position's head, the free files that begin with it.
func (m *matcher) candidatesFor(tracked []*trackedFile) (map[fingerprint][]*foundFile, error) {
	candidates := map[fingerprint][]*foundFile{}
	var sizes []int
	for _, t := range tracked {
		candidates[t.head] = nil
		sizes = append(sizes, t.head.size)
	}
	slices.Sort(sizes)
	sizes = slices.Compact(sizes)
	for _, f := range m.free() {
		err := m.loadHead(f)
		if err != nil {
			return nil, err
		}
		for _, size := range sizes {
			if size > len(f.head) {
				break
			}
			head := fingerprintOf(f.head[:size])
			if others, isWanted := candidates[head]; isWanted {
				candidates[head] = append(others, f)
			}
		}
	}
	return candidates, nil
}

func (m *matcher) matchByText(t *trackedFile, candidates []*foundFile) error {
	namesake := slices.IndexFunc(candidates, func(f *foundFile) bool { return hashName(f.path) == t.nameHash })
	if namesake > 0 {
		candidates[0], candidates[namesake] = candidates[namesake], candidates[0]
	}
	var shorter match
	for _, f := range candidates {
		if m.owners[f] != nil {
			continue
		}
		found, err := m.compare(f, t.position)
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF):
			shorter = match{f, fitsWithMore} // it is still being compressed
		case m.mustStartOver(err):
			return err
		case err != nil:
			f.problem = err
		case found == fitsWithMore || found == fitsExactly:
			m.assign(t, match{f, found})
			return nil
		case found == endsEarly && f.isRotated:
			shorter = match{f, endsEarly} // lines were read between the copying and the truncating of a log
		}
	}
	if shorter.file != nil {
		m.assign(t, shorter)
	}
	return nil
}

func (m *matcher) compare(f *foundFile, p position) (fit, error) {
	open, err := openFound(m.ctx, f, m.options)
	if err != nil {
		return differs, err
	}
	defer open.close()
	return open.goTo(p)
}

// free returns the files that belong to no position, in order of name. So a file comes before its compressed form.
func (m *matcher) free() (files []*foundFile) {
	for _, f := range m.files {
		if m.owners[f] == nil {
			files = append(files, f)
		}
	}
	slices.SortFunc(files, func(a, b *foundFile) int { return cmp.Compare(a.path, b.path) })
	return files
}

// loadHead sets a file's head or its problem. It returns an error only if the scan must start over.
func (m *matcher) loadHead(f *foundFile) error {
	if f.hasHead || f.problem != nil {
		return nil
	}
	open, err := openFound(m.ctx, f, m.options)
	if m.mustStartOver(err) {
		return err
	}
	if err != nil {
		f.problem = err
		return nil
	}
	open.close()
	f.head, f.hasHead = open.head, true
	return nil
}

func (m *matcher) mustStartOver(err error) bool {
	return err != nil && (errors.Is(err, errFileChanged) || m.ctx.Err() != nil)
}

// isCopy reports whether a free file is, by its name and its text, a copy of one that is being followed. Rotation has
// both for a while, before it truncates or deletes the original; the copy then takes over its position.
func (m *matcher) isCopy(f *foundFile) (bool, error) {
	for _, name := range formerNames(f.path) {
		original := m.files[name]
		owner := m.owners[original]
		if owner == nil {
			continue
		}
		if f.copyOf == original.version {
			return true, nil
		}
		copied, err := m.startOf(f)
		if err != nil {
			return false, err
		}
		text, err := m.startOf(original)
		if err != nil {
			return false, err
		}
		// Unless the original is still as it was matched, the copy may be the one that has its text.
		found, err := m.compare(original, position{head: owner.head})
		if err != nil || found == differs {
			owner.doubt()
			return false, errFileChanged
		}
		if bytes.HasPrefix(text, copied) {
			f.copyOf = original.version
			return true, nil
		}
		// The original may have grown, and been copied, since it was listed.
		if bytes.HasPrefix(copied, text) && hasChanged(original) {
			return false, errFileChanged
		}
	}
	return false, nil
}

// startOf returns the first copyBytes of a file's text, or as much as can be read.
func (m *matcher) startOf(f *foundFile) ([]byte, error) {
	open, err := openFound(m.ctx, f, m.options)
	if m.mustStartOver(err) {
		return nil, err
	}
	if err != nil {
		return f.head, nil
	}
	defer open.close()
	open.skipZeros()
	text := open.peek(copyBytes)
	if m.mustStartOver(open.err) {
		return nil, open.err
	}
	return text, nil
}
