package program

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/secret"
)

// Limits on a task's standing warnings, which travel in each of its heartbeats.
const (
	maxWarnings     = 8
	maxWarningBytes = 512
)

// SetWarning replaces the warning called name. An empty text withdraws it.
func (t *Task) SetWarning(name, text string) {
	text = secret.Scrub(text)
	text = strings.ToValidUTF8(text[:min(len(text), maxWarningBytes)], "")
	if !t.keepWarning(name, text) {
		t.surroundings.Report(fmt.Errorf("the warning %q is not shown: a task has at most %d at once", text, maxWarnings))
	}
}

func (t *Task) keepWarning(name, text string) (fits bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.warnings, name)
	if text == "" {
		return true
	}
	if len(t.warnings) == maxWarnings {
		return false
	}
	t.warnings[name] = text
	return true
}

// Warnings returns the texts of the standing warnings, in order.
func (t *Task) Warnings() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Values(t.warnings))
}

// SetWatermarkHolder replaces what [Task.WatermarkHolder] returns.
func (t *Task) SetWatermarkHolder(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watermarkHolder = text
}

// WatermarkHolder returns what a spout says that its watermark waits for, cut as a warning is.
func (t *Task) WatermarkHolder() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := secret.Scrub(t.watermarkHolder)
	return strings.ToValidUTF8(text[:min(len(text), maxWarningBytes)], "")
}
