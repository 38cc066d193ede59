package program

import (
	"reflect"
	"time"
)

// A WatermarkHolder is a bolt whose results may be older than its watermark, as a window's are.
type WatermarkHolder interface {
	// HoldBack returns the watermark to send on for one that the bolt has dealt with. It is never the later of the two, and
	// never falls when heard rises.
	HoldBack(heard time.Time) time.Time
}

// Lasting returns a task's one value of type T, which outlives its instances and its runs. Create makes it the first time.
func Lasting[T any](t *Task, create func() T) T {
	t.mu.Lock()
	defer t.mu.Unlock()
	kind := reflect.TypeFor[T]()
	if t.lasting[kind] == nil {
		t.lasting[kind] = create()
	}
	return t.lasting[kind].(T)
}
