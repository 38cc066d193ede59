package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// errFileChanged says that a file is no longer as it was listed, so the files must be listed again.
var errFileChanged = errors.New("a file was replaced or truncated while it was read")

// An openFile reads the text of one version of a file. What was appended since is left for the next version.
type openFile struct {
	*scanner
	found  *foundFile
	handle *os.File
	raw    *rawSection
	// head is the start of the text.
	head []byte
	// mayJump says that no decoding stands between the text and the bytes, unless the head shows otherwise.
	mayJump bool
}

func openFound(ctx context.Context, found *foundFile, options *readOptions) (*openFile, error) {
	handle, err := os.Open(found.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errFileChanged
	}
	if err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err == nil && (inodeOf(info) != found.inode || info.Size() < found.size) {
		err = errFileChanged
	}
	if err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	f := &openFile{found: found, handle: handle, mayJump: options.encoding == nil}
	f.raw = &rawSection{ctx: ctx, file: handle, end: found.size}
	f.scanner = newTextScanner(f.raw, options)
	f.head = slices.Clone(f.peek(headBytes))
	if len(f.head) < headBytes {
		if !isEnd(f.err) {
			return nil, errors.Join(f.err, handle.Close())
		}
		// Half a UTF-16 character at the end is decoded as U+FFFD, and will not stay so.
		f.head = bytes.TrimRight(f.head, "\ufffd")
		if isHalfASignature(f.head) {
			f.head = nil
		}
	}
	return f, nil
}

// isHalfASignature is true for the first bytes of a file that cannot yet be told from text, and will not stay text.
func isHalfASignature(head []byte) bool {
	signatures := []string{gzipSignature, string(byteOrderMark), "\xff\xfe", "\xfe\xff"}
	return slices.ContainsFunc(signatures, func(signature string) bool { return strings.HasPrefix(signature, string(head)) })
}

func (f *openFile) close() { _ = f.handle.Close() } // nothing was written

// A fit is how a file's text compares with a position.
type fit int

const (
	differs fit = iota
	// fitsWithMore and fitsExactly say that the text has the mark, and whether anything follows.
	fitsWithMore
	fitsExactly
	// endsEarly says that the text begins alike, but ends before the mark.
	endsEarly
)

// goTo moves on to a position's mark, if that is ahead.
func (f *openFile) goTo(p position) (fit, error) {
	if !p.head.begins(f.head) {
		return differs, nil
	}
	if p.offset >= f.offset {
		f.jumpNear(p.offset)
		if !f.skipTo(p.offset) {
			if isEnd(f.err) {
				return endsEarly, nil
			}
			return endsEarly, f.err
		}
		f.lines = p.lines
		if f.mark() != p.mark {
			return differs, nil
		}
	}
	if len(f.peek(1)) == 0 && isEnd(f.err) {
		return fitsExactly, nil
	}
	return fitsWithMore, nil
}

// jumpNear seeks to just before offset, if the file holds its text as it is. Any other text must be read to be skipped.
func (f *openFile) jumpNear(offset int64) {
	target := offset - tailBytes
	if !f.mayJump || len(f.head) < headBytes || target <= f.offset+int64(len(f.buf)-f.start) {
		return
	}
	stored := make([]byte, len(byteOrderMark)+headBytes)
	n, _ := f.handle.ReadAt(stored, 0) // after an error the head is not found, and reading meets the error again
	shift := bytes.Index(stored[:n], f.head)
	if shift != 0 && shift != len(byteOrderMark) {
		return
	}
	f.raw.at, f.raw.last = target+int64(shift), nil
	f.jump(f.raw, target)
}

// A rawSection reads a file's bytes up to end. It fails if the file is truncated meanwhile, even if it has grown again.
type rawSection struct {
	ctx     context.Context
	file    *os.File
	at, end int64
	// last are the bytes just before at, as they were read.
	last []byte
}

func (r *rawSection) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, r.ctx.Err()
	}
	if r.at >= r.end {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.end-r.at)]
	_, err := r.file.ReadAt(p, r.at)
	var room [tailBytes]byte
	again := room[:len(r.last)]
	if err == nil {
		_, err = r.file.ReadAt(again, r.at-int64(len(again)))
	}
	if isEnd(err) || err == nil && !bytes.Equal(again, r.last) {
		return 0, errFileChanged
	}
	if err != nil {
		return 0, err
	}
	r.at += int64(len(p))
	r.last = append(r.last[:0], p[max(0, len(p)-tailBytes):]...)
	return len(p), nil
}
