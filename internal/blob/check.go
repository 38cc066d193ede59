package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
)

// Check reads the file at source as [Mapping.Install] would, and writes nothing. So it finds what is wrong with an
// archive's format, checksums, paths and size, but not entries that clash or links that lead nowhere.
func (m Mapping) Check(ctx context.Context, source string, limits Limits) error {
	if !m.Unpacks() {
		return nil
	}
	left := allowance{limits: limits}
	err := readArchive(source, m.Key, func(e entry) error {
		if err := left.admit(e); err != nil {
			return err
		}
		return left.copy(ctx, io.Discard, e.contents)
	})
	return blame(ctx, err)
}

// blame marks a failure as the archive's, unless it may pass.
func blame(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || isMachinesFault(err) {
		return err
	}
	return fmt.Errorf("the archive %w: %w", ErrBadArchive, err)
}

// An allowance counts what one archive has used of its limits.
type allowance struct{ limits, used Limits }

// admit counts an entry, and refuses one that no archive may have.
func (a *allowance) admit(e entry) error {
	a.used.Entries++
	name := filepath.Clean(e.name)
	isLink := e.mode&fs.ModeSymlink != 0
	switch {
	case a.used.Entries > a.limits.Entries:
		return fmt.Errorf("an archive may have at most %d entries", a.limits.Entries)
	case !filepath.IsLocal(name):
		return errOutside
	case isLink && (filepath.IsAbs(e.target) || !filepath.IsLocal(filepath.Join(filepath.Dir(name), e.target))):
		return errOutside
	case !isLink && !e.mode.IsDir() && !e.mode.IsRegular():
		return errors.New("it is not a file, a folder or a link")
	}
	return nil
}

// copy counts an entry's contents. It works in pieces, so that a large one can be given up.
func (a *allowance) copy(ctx context.Context, to io.Writer, contents io.Reader) error {
	const pieceBytes = 4 << 20
	for ctx.Err() == nil {
		piece := min(pieceBytes, a.limits.Bytes-a.used.Bytes+1)
		written, err := io.Copy(to, io.LimitReader(contents, piece))
		a.used.Bytes += written
		if a.used.Bytes > a.limits.Bytes {
			return fmt.Errorf("an archive may unpack to at most %d MB", a.limits.Bytes>>20)
		}
		if err != nil || written < piece {
			return err
		}
	}
	return ctx.Err()
}
