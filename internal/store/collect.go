package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store/table"
)

// Collect waits until every task has sealed a checkpoint, and returns the worker's part of it once all its files are kept.
// It retries what fails, and [Worker.Problem] says why, until ctx or the run ends. Checkpoints are collected in order, each once.
func (w *Worker) Collect(ctx context.Context, checkpoint int64) (manifest.Part, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stopFollowing := context.AfterFunc(w.ctx, func() { cancel(context.Cause(w.ctx)) })
	defer stopFollowing()
	stopWaking := context.AfterFunc(ctx, w.wake)
	defer stopWaking()

	part, files, err := w.awaitPart(ctx, checkpoint)
	if err == nil {
		err = checkValueNames(part)
	}
	if err == nil {
		part.Files, err = w.keep(ctx, files)
	}
	if err != nil {
		return manifest.Part{}, fmt.Errorf("checkpoint %d: %w", checkpoint, err)
	}
	return part, nil
}

// Committed says that a checkpoint is the one to which the topology would return, so that what only earlier ones need is free.
func (w *Worker) Committed(checkpoint int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.committed = max(w.committed, checkpoint)
	w.changed.Broadcast()
}

func (w *Worker) awaitPart(ctx context.Context, checkpoint int64) (manifest.Part, []*file, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return manifest.Part{}, nil, context.Cause(w.ctx)
	}
	if checkpoint <= w.collected {
		return manifest.Part{}, nil, fmt.Errorf("checkpoint %d has been collected already", w.collected)
	}
	if err := w.await(ctx, func() bool { return w.isSealed(checkpoint) }); err != nil {
		return manifest.Part{}, nil, err
	}
	w.wanted = checkpoint
	w.changed.Broadcast()
	isIncluded := func(l *layer) bool { return l.after < checkpoint }
	if err := w.await(ctx, func() bool { return len(w.buffers(isIncluded)) == 0 }); err != nil {
		return manifest.Part{}, nil, err
	}
	part, files := w.takePart(checkpoint)
	w.collected = checkpoint
	w.changed.Broadcast()
	return part, files, nil
}

func (w *Worker) isSealed(checkpoint int64) bool {
	for _, t := range w.tasks {
		if _, sealed := t.seals[checkpoint]; !sealed {
			return false
		}
	}
	return true
}

// takePart lists a checkpoint's tables, which are all written, and the files that they are in. The caller holds the lock.
func (w *Worker) takePart(checkpoint int64) (manifest.Part, []*file) {
	part := manifest.Part{Run: w.setup.Run, Number: checkpoint, Writer: w.setup.Writer, Serials: manifest.Serials{Next: w.serial}}
	named := map[string]bool{}
	for _, s := range w.setup.Tasks {
		t := w.tasks[s.ID]
		sealed := t.seals[checkpoint]
		delete(t.seals, checkpoint)
		task := manifest.TaskPart{
			ID: s.ID, Component: s.Component, Range: s.Range,
			Watermark: sealed.watermark, Values: sealed.values, Tables: map[string][]manifest.Table{},
		}
		for state, stack := range t.stacks {
			for _, included := range stack.tablesIn(checkpoint) {
				task.Tables[state] = append(task.Tables[state], included)
				named[included.File] = true
			}
		}
		part.Tasks = append(part.Tasks, task)
	}
	var files []*file
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		f := w.files[name]
		switch {
		case named[name]:
			f.named = true
			files = append(files, f)
		case f.serial > 0:
			part.Serials.Unfinished = append(part.Serials.Unfinished, f.serial)
		}
	}
	return part, files
}

// tablesIn returns the tables that a checkpoint includes, the newest first.
func (s *stack) tablesIn(checkpoint int64) []manifest.Table {
	var tables []manifest.Table
	layers := s.snapshot()
	for i, l := range layers {
		if l.after >= checkpoint {
			continue
		}
		for _, p := range l.pieces {
			t := p.Table
			t.Layer = len(layers) - 1 - i
			tables = append(tables, t)
		}
	}
	return tables
}

// checkValueNames refuses the names that JSON would change.
func checkValueNames(part manifest.Part) error {
	for _, task := range part.Tasks {
		for state, changes := range task.Values {
			for name := range changes {
				if !utf8.ValidString(name) {
					return fmt.Errorf("the table %q of %q has an entry named %q, but a name must be UTF-8", state, task.Component, name)
				}
			}
		}
	}
	return nil
}

// keep has those of the files copied that are not yet, and describes them all. It fails only if ctx ends, or a file has been cut
// or could not be synced.
func (w *Worker) keep(ctx context.Context, files []*file) ([]manifest.File, error) {
	described := make([]manifest.File, len(files))
	var group errgroup.Group
	group.SetLimit(transfers)
	for i, f := range files {
		w.mu.Lock()
		kept := f.kept
		w.mu.Unlock()
		if kept != nil {
			described[i] = *kept
			continue
		}
		group.Go(func() (err error) {
			described[i], err = w.keepFile(ctx, f)
			return err
		})
	}
	return described, group.Wait()
}

func (w *Worker) keepFile(ctx context.Context, f *file) (kept manifest.File, err error) {
	err = w.retry(ctx, "syncing and copying the state's file "+f.name, func() (err error) {
		kept, err = w.setup.Files.Keep(ctx, f.name)
		if errors.Is(err, manifest.ErrUnsynced) {
			w.fail(err) // the next run writes its state anew
		}
		return err
	})
	if err != nil {
		return kept, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if kept.Size != f.size {
		return kept, fmt.Errorf("the state's file %s is %w: it has %d bytes, but %d were written", f.path(), table.ErrDamaged, kept.Size, f.size)
	}
	copied := kept
	f.kept = &copied
	return kept, nil
}
