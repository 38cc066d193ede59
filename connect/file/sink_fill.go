package file

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"path"
	"slices"

	"github.com/galestream/gale/topology/sink"
)

// maxGatheredRows is how many rows a sink holds in memory to sort them into their folders.
const maxGatheredRows = 100_000

// A placedRow is a row with its place in the batch.
type placedRow[T any] struct {
	place int
	row   T
}

// fill writes one file for each folder into the stage, and refuses the bad rows. Only one file is open at a time, however
// many folders a batch spans. So the batch is read once to find the folders, and then once for each group of them.
func (s *fileSink[T]) fill(ctx context.Context, staged *stage, name string, batch *sink.Batch[T]) error {
	folderOfRow, folders := s.survey(batch)
	for _, group := range groupSinkFolders(folders) {
		rows := func(yield func(*sinkFolder, placedRow[T]) bool) {
			for place, row := range batch.Rows() {
				folder := folderOfRow[place]
				if folder != nil && folder.group == group[0].group && !yield(folder, placedRow[T]{place, row}) {
					return
				}
			}
		}
		rowsOf := sortIntoFolders(rows, len(group))
		for _, folder := range group {
			err := staged.add(path.Join(folder.path, name), func(w io.Writer) error { return s.encode(ctx, w, rowsOf(folder), batch) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// A sinkFolder is one that a batch has rows for.
type sinkFolder struct {
	path        string
	rows, group int
}

// survey returns each row's folder, which is nil if the row is refused, and all the folders.
func (s *fileSink[T]) survey(batch *sink.Batch[T]) (folderOfRow, folders []*sinkFolder) {
	folderOfRow = make([]*sinkFolder, batch.Len())
	byPath := map[string]*sinkFolder{}
	for place, row := range batch.Rows() {
		folderPath, err := sinkFolderOf(s.folders, row)
		if err != nil {
			batch.Refuse(place, err)
			continue
		}
		folder := byPath[folderPath]
		if folder == nil {
			folder = &sinkFolder{path: folderPath}
			byPath[folderPath] = folder
			folders = append(folders, folder)
		}
		folder.rows++
		folderOfRow[place] = folder
	}
	return folderOfRow, folders
}

// groupSinkFolders makes groups that have at most maxGatheredRows, or else only one folder.
func groupSinkFolders(folders []*sinkFolder) (groups [][]*sinkFolder) {
	var rows int
	for _, folder := range folders {
		if len(groups) == 0 || rows+folder.rows > maxGatheredRows {
			groups, rows = append(groups, nil), 0
		}
		folder.group = len(groups) - 1
		groups[folder.group] = append(groups[folder.group], folder)
		rows += folder.rows
	}
	return groups
}

// sortIntoFolders gathers the rows in memory, unless they are all of one folder.
func sortIntoFolders[T any](rows iter.Seq2[*sinkFolder, placedRow[T]], folders int) func(*sinkFolder) iter.Seq[placedRow[T]] {
	if folders == 1 {
		return func(*sinkFolder) iter.Seq[placedRow[T]] {
			return func(yield func(placedRow[T]) bool) {
				rows(func(_ *sinkFolder, row placedRow[T]) bool { return yield(row) })
			}
		}
	}
	gathered := map[*sinkFolder][]placedRow[T]{}
	for folder, row := range rows {
		gathered[folder] = append(gathered[folder], row)
	}
	return func(folder *sinkFolder) iter.Seq[placedRow[T]] { return slices.Values(gathered[folder]) }
}

func (s *fileSink[T]) encode(ctx context.Context, w io.Writer, rows iter.Seq[placedRow[T]], batch *sink.Batch[T]) error {
	disk := &watchedWriter{ctx: ctx, to: w}
	buffer := bufio.NewWriterSize(disk, 64<<10)
	encoder, err := s.encoding.NewEncoder(buffer)
	if err != nil {
		return err
	}
	for placed := range rows {
		err := encoder.Encode(placed.row)
		if disk.err != nil {
			break
		}
		if err != nil {
			batch.Refuse(placed.place, err)
		}
	}
	err = errors.Join(encoder.Close(), buffer.Flush())
	return cmp.Or(disk.err, err)
}

// A watchedWriter remembers its error, so that a full disk is never taken for a bad row. It fails when its context ends.
type watchedWriter struct {
	ctx context.Context
	to  io.Writer
	err error
}

func (w *watchedWriter) Write(p []byte) (n int, err error) {
	w.err = cmp.Or(w.err, w.ctx.Err())
	if w.err == nil {
		n, w.err = w.to.Write(p)
	}
	return n, w.err
}
