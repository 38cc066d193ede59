package windowing

import (
	"time"

	"github.com/galestream/gale/internal/keyed"
)

// This file keeps a total for each window. That is all that windows need which do not overlap, or whose totals cannot
// merge. Windows of panes come here too, once they have ended and only await late records.

func (e *Engine[R, A]) addDirectly(key keyed.Key, position int64, apply step[A]) (isLate bool, err error) {
	first := e.grid.FirstEnd(position)
	last := first
	if e.shape.overlaps() {
		last = e.grid.LastEnd(position)
	}
	if last <= e.expired {
		return true, nil
	}

	firstOpen := first
	if first <= e.watermark {
		firstOpen = e.grid.FirstEnd(e.watermark)
	}
	for end := firstOpen; end <= last; end += e.grid.slide {
		_, isNew, err := e.applyToWindow(key, end, apply)
		if err != nil {
			return false, err
		}
		if isNew {
			e.awaitEnd(key, end)
		}
	}
	if firstOpen <= last && e.shape.Early > 0 {
		e.noteChange(e.id(key, firstOpen))
	}
	return false, e.correct(key, first, last, apply)
}

// applyToWindow returns the window's new total, which is shared with the state.
func (e *Engine[R, A]) applyToWindow(key keyed.Key, end int64, apply step[A]) (total *A, isNew bool, err error) {
	id := e.id(key, end)
	if e.fold.TryAdd == nil {
		stored := e.windows.Edit(id)
		isNew, stored.IsUsed = !stored.IsUsed, true
		return &stored.Total, isNew, apply(&stored.Total, isNew)
	}

	// The entry is edited only once the fold has succeeded, so that a failure costs no rollback.
	e.trial, _ = e.windows.Get(id)
	isNew, e.trial.IsUsed = !e.trial.IsUsed, true
	if err := apply(&e.trial.Total, isNew); err != nil {
		return nil, false, err
	}
	e.windows.Set(id, e.trial)
	return &e.trial.Total, isNew, nil
}

// correct adds a record to those of its windows, from the first end to the last, that have ended but still take records.
// It fires each of them again.
func (e *Engine[R, A]) correct(key keyed.Key, first, last int64, apply step[A]) error {
	if first > e.watermark || e.shape.Lateness == 0 {
		return nil
	}
	first = max(first, e.grid.FirstEnd(e.expired))
	for end := first; end <= min(last, e.watermark); end += e.grid.slide {
		if e.isGivenUp(key, end) {
			continue
		}
		total, isNew, err := e.applyToWindow(key, end, apply)
		if err != nil {
			return err
		}
		if isNew {
			e.awaitExpiry(key, end)
		}
		if err := e.fire(key, e.grid.window(end, Correction), e.clone(*total)); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine[R, A]) endDirectWindow(key keyed.Key, end int64) error {
	stored := e.windows.Take(e.id(key, end))
	if !stored.IsUsed {
		return nil
	}
	return e.fireOnTime(key, end, stored.Total)
}

// fireOnTime fires a window with a total that is not in the state. It keeps a copy for as long as late records may come.
func (e *Engine[R, A]) fireOnTime(key keyed.Key, end int64, total A) error {
	w := e.grid.window(end, OnTime)
	if e.shape.Lateness > 0 {
		e.windows.Set(e.id(key, end), entry[A]{Total: e.clone(total), IsUsed: true})
		e.awaitExpiry(key, end)
		return e.fire(key, w, total)
	}
	err := e.fire(key, w, total)
	if e.expire != nil {
		e.expire(key, w, total)
	}
	return err
}

func (e *Engine[R, A]) awaitExpiry(key keyed.Key, end int64) {
	e.ends.Set(e.id(key, end), time.UnixMilli(end+e.shape.Lateness))
}

// forgetWindow deletes one that takes no more late records.
func (e *Engine[R, A]) forgetWindow(key keyed.Key, end int64) {
	stored := e.windows.Take(e.id(key, end))
	if e.expire != nil && stored.IsUsed {
		e.expire(key, e.grid.window(end, OnTime), stored.Total)
	}
}
