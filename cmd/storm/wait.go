package main

import (
	"fmt"
	"time"

	"github.com/galestream/gale/thriftapi"
)

// A shownWait is what a killed or changing topology waits for, with its deadline by this machine's clock.
type shownWait struct {
	Reason   string    `json:"reason"`
	Deadline time.Time `json:"deadline"`
	left     time.Duration
}

// showWait returns nil if the topology waits for nothing.
func showWait(w thriftapi.Wait) *shownWait {
	if w.Reason == "" {
		return nil
	}
	return &shownWait{Reason: w.Reason, Deadline: time.Now().Add(w.Left).UTC().Round(time.Second), left: w.Left.Round(time.Second)}
}

// String completes "the topology is".
func (w *shownWait) String() string {
	return fmt.Sprintf("%s. The wait ends by %s, in %v.", printable(w.Reason), w.Deadline.Local().Format(time.DateTime+" MST"), w.left)
}
