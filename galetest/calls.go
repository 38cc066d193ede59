package galetest

import (
	"context"
	"errors"
	"testing/synctest"
	"time"
)

// Call calls a DRPC function that the topology serves, and returns what a client would get: see package topology/drpc.
// It lets as much time pass as the call takes, so one that gets no result ends with its timeout.
func (r *Run) Call(function, args string) (string, error) {
	r.t.Helper()
	r.keepSeeds()
	r.local.SetActive(true)
	synctest.Wait() // for spouts that a drain had paused
	ctx, cancel := context.WithTimeout(r.t.Context(), callPatience)
	defer cancel()
	result, err := r.local.Call(ctx, function, args)
	if errors.Is(err, context.DeadlineExceeded) {
		r.t.Fatalf("%q was still not served after %v: does its spout start, and is it not replaced with Feed?", function, callPatience)
	}
	r.settle()
	r.expectsErrors = r.expectsErrors || err != nil
	return result, err
}

// callPatience is longer than the default of drpc.request.timeout.secs.
const callPatience = time.Hour
