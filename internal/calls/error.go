// Package calls holds the little of DRPC that every program has: how a call fails, and local mode's place for calls.
// The machinery is in the packages below it, which a program links only if it makes or serves calls.
//
//	board  matches callers with the workers that serve their functions; the heart of the server
//	link   the messages between a board and a worker
//	hub    a worker's end of its links
package calls

import (
	"errors"
	"fmt"
)

// A Kind says why a call failed. The numbers travel on links, and the first four are Storm's.
type Kind int

// The kinds. After NotServed and Overloaded, nothing has begun to work on the call.
const (
	Internal Kind = iota
	ShuttingDown
	TimedOut
	Failed
	NotServed
	Overloaded
)

// What [errors.Is] finds in an [Error] of each kind.
var (
	ErrShuttingDown = errors.New("the DRPC server is shutting down")
	ErrTimedOut     = errors.New("the call timed out")
	ErrFailed       = errors.New("the call failed")
	ErrNotServed    = errors.New("no topology serves the function")
	ErrOverloaded   = errors.New("the DRPC server has too many calls")
)

var sentinels = map[Kind]error{
	ShuttingDown: ErrShuttingDown, TimedOut: ErrTimedOut, Failed: ErrFailed, NotServed: ErrNotServed, Overloaded: ErrOverloaded,
}

// An Error is what a caller gets in place of a result.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Is matches the sentinel of e's kind.
func (e *Error) Is(target error) bool { return target == sentinels[e.Kind] }

// Errorf makes an error of a kind.
func Errorf(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// AsError returns err if it is an [Error] itself, and otherwise one of kind [Failed] with its text. One that is only
// wrapped came from some other call, so its kind says nothing about this one.
func AsError(err error) *Error {
	if own, ok := err.(*Error); ok { //nolint:errorlint // see above
		return own
	}
	return &Error{Kind: Failed, Message: err.Error()}
}

// Unserved is the error of a call to a function that nobody serves. A server knows only what workers have told it since it
// started, so it cannot say which cause applies.
func Unserved(function string) *Error {
	return Errorf(NotServed, "no active topology serves the function %.200q: "+
		"its topology is not running, or its workers are down or cannot reach this server, or the name is wrong", function)
}
