package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/internal/wait"
)

const longestPause = 2 * time.Second

// Problem says what the store keeps trying and failing to do, as when the disk is full. It is empty if there is nothing.
func (w *Worker) Problem() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.problems) == 0 {
		return ""
	}
	// Writing comes last in order of name, and is what most directly holds up a checkpoint.
	doing := slices.Max(slices.Collect(maps.Keys(w.problems)))
	return fmt.Sprintf("%s: %v", doing, w.problems[doing])
}

// retry calls attempt until it succeeds or ctx ends. Meanwhile its error is a [Worker.Problem].
func (w *Worker) retry(ctx context.Context, doing string, attempt func() error) error {
	for pause := w.limits.retry; ; pause = min(2*pause, longestPause) {
		err := attempt()
		w.setProblem(doing, err)
		if err == nil {
			return nil
		}
		if ended := wait.For(ctx, pause); ended != nil {
			w.setProblem(doing, nil)
			return fmt.Errorf("%s: %w (%w)", doing, err, ended)
		}
	}
}

func (w *Worker) setProblem(doing string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		delete(w.problems, doing)
	} else {
		w.problems[doing] = err
	}
}
