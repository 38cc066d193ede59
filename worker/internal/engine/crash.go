package engine

import (
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
)

// A crashError ends an instance: a panic or a call of runtime.Goexit with its stack, or the loss of a child with its stderr.
type crashError struct{ summary, detail string }

func (c *crashError) Error() string { return strings.TrimSpace(c.summary + "\n\n" + c.detail) }

// summaryOf returns what a spout is told of a crash: all but its detail.
func summaryOf(err error) string {
	if crash, isCrash := errors.AsType[*crashError](err); isCrash {
		return crash.summary
	}
	return err.Error()
}

// detailOf returns the rest of a crash, or "" for another error.
func detailOf(err error) string {
	if crash, isCrash := errors.AsType[*crashError](err); isCrash {
		return crash.detail
	}
	return ""
}

// ownFrames are the top of a stack that [guard] takes, above the function that panicked or ended its goroutine.
var ownFrames = regexp.MustCompile(`(?s)^.*?\n(?:panic|runtime\.Goexit)\([^\n]*\n[^\n]*\n`)

// guard runs call, which runs user code, and gives then how it ended: its own result, or a [*crashError].
//
// The result goes to a function, and is not returned, because after runtime.Goexit only deferred calls still run. In
// that case guard does not return either, and the goroutine ends once its callers' deferred calls have run.
func guard(call func() error, then func(error)) {
	var err error
	didReturn := false
	defer func() {
		if !didReturn {
			summary := "the component ended its goroutine with runtime.Goexit, as t.Fatal and t.FailNow do"
			if cause := recover(); cause != nil {
				summary = fmt.Sprintf("panic: %v", cause)
			}
			err = &crashError{summary, string(ownFrames.ReplaceAll(debug.Stack(), nil))}
		}
		then(err)
	}()
	err = call()
	didReturn = true
}

// isolate is [guard] for a caller whose own goroutine must survive.
func isolate(call func() error) (err error) {
	var calling sync.WaitGroup
	calling.Go(func() { guard(call, func(result error) { err = result }) })
	calling.Wait()
	return err
}
