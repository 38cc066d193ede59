package logs

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/galestream/gale/internal/wait"
)

const followInterval = 100 * time.Millisecond

// A Reader reads one log across its parts.
type Reader struct {
	root *os.Root
	name string
	// files are oldest first, and each is at the place to read from.
	files []*os.File
}

// Open starts so many lines before the end of a log, or with a negative count at its start. No name leads out of d.
func (d Dir) Open(name string, lines int) (*Reader, error) {
	if !logFile.MatchString(name) || !fs.ValidPath(name) {
		return nil, fmt.Errorf("%.300q is not TOPOLOGY-ID/PORT/worker.log: %w", name, fs.ErrNotExist)
	}
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return nil, err
	}
	r := &Reader{root: root, name: name}
	for age := 0; age == 0 || lines != 0; age++ {
		file, err := root.Open(r.part(age))
		if err != nil && age == 0 {
			r.Close()
			return nil, err
		}
		if err != nil {
			break
		}
		r.files = slices.Insert(r.files, 0, file)
		if lines >= 0 {
			lines -= seekBack(file, lines)
		}
	}
	return r, nil
}

func (r *Reader) part(age int) string {
	if age == 0 {
		return r.name
	}
	return fmt.Sprintf("%s.%d", r.name, age)
}

// seekBack goes to the start of a file's last lines, and returns how many it has.
func seekBack(file *os.File, lines int) (found int) {
	size, _ := file.Seek(0, io.SeekEnd) // a file that cannot seek is read from where it is
	buffer := make([]byte, 64<<10)
	for end := size - 1; end > 0 && found < lines; { // the last byte ends a line, and starts none
		start := max(0, end-int64(len(buffer)))
		n, _ := file.ReadAt(buffer[:end-start], start)
		for i := n - 1; i >= 0; i-- {
			if buffer[i] != '\n' {
				continue
			}
			found++
			if found == lines {
				_, _ = file.Seek(start+int64(i)+1, io.SeekStart)
				return found
			}
		}
		end = start
	}
	if size > 0 && found < lines {
		_, _ = file.Seek(0, io.SeekStart)
		found++
	}
	return found
}

// Copy writes the log to w. With follow it goes on, through rotations and restarts, until ctx ends.
func (r *Reader) Copy(ctx context.Context, w io.Writer, follow bool) error {
	for {
		if _, err := io.Copy(w, r.files[0]); err != nil {
			return err
		}
		if len(r.files) > 1 {
			_ = r.files[0].Close()
			r.files = r.files[1:]
			continue
		}
		goesOn := follow && wait.For(ctx, followInterval) == nil
		if !goesOn {
			return nil
		}
		r.addNewer()
	}
}

// addNewer opens the parts that have been started since the one in hand.
func (r *Reader) addNewer() {
	inHand, err := r.files[0].Stat()
	if err != nil {
		return
	}
	for age := 0; ; age++ {
		info, err := r.root.Stat(r.part(age))
		if err != nil || os.SameFile(info, inHand) || age > 0 && info.ModTime().Before(inHand.ModTime()) {
			return
		}
		if file, err := r.root.Open(r.part(age)); err == nil {
			r.files = slices.Insert(r.files, 1, file)
		}
	}
}

// Close closes the files, none of which was written to.
func (r *Reader) Close() {
	for _, file := range r.files {
		_ = file.Close()
	}
	_ = r.root.Close()
}
