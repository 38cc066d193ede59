package thriftapi

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/galestream/gale/thriftapi/internal/wire"
)

// Storm's declared exceptions. An error of a [Nimbus] that wraps one reaches the [Client] with the same text, and
// still wraps it. The first two complete Storm's phrase "NAME is".
var (
	ErrAlreadyAlive    = errors.New("already alive")
	ErrNotAlive        = errors.New("not alive")
	ErrInvalidTopology = errors.New("invalid topology")
	ErrKeyNotFound     = errors.New("no such blob")
	ErrKeyExists       = errors.New("already exists")
	ErrBlobInUse       = errors.New("in use")
)

// NotAlive says in Storm's words that no topology has a name or an id. It wraps [ErrNotAlive].
func NotAlive(topology string) error { return fmt.Errorf("%s is %w", topology, ErrNotAlive) }

// invalid returns nil, or an ErrInvalidTopology that lists the problems.
func invalid(problems ...error) error {
	if err := errors.Join(problems...); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalidTopology, err)
	}
	return nil
}

// The generated code recognises an exception only if it is unwrapped, and only in a call that declares it.

func declareNotAlive(err error) error {
	if errors.Is(err, ErrNotAlive) {
		return &wire.NotAliveException{Msg: err.Error()}
	}
	return err
}

func declareKeyNotFound(err error) error {
	if errors.Is(err, ErrKeyNotFound) {
		return &wire.KeyNotFoundException{Msg: err.Error()}
	}
	return err
}

func declareRefusal(err error) error {
	switch {
	case errors.Is(err, ErrAlreadyAlive):
		return &wire.AlreadyAliveException{Msg: err.Error()}
	case errors.Is(err, ErrInvalidTopology):
		return &wire.InvalidTopologyException{Msg: err.Error()}
	}
	return err
}

// An answer is an error that nimbus sent, as opposed to a failure to hear from it.
type answer struct {
	text string
	// declared is nil for an exception that the call does not declare.
	declared error
}

func (a *answer) Error() string { return a.text }
func (a *answer) Unwrap() error { return a.declared }

// answerIn returns the answer that err, from the generated client, holds; or nil.
func answerIn(err error) *answer {
	if e, ok := errors.AsType[*wire.AlreadyAliveException](err); ok {
		return &answer{e.Msg, ErrAlreadyAlive}
	}
	if e, ok := errors.AsType[*wire.NotAliveException](err); ok {
		return &answer{e.Msg, ErrNotAlive}
	}
	if e, ok := errors.AsType[*wire.InvalidTopologyException](err); ok {
		return &answer{e.Msg, ErrInvalidTopology}
	}
	if e, ok := errors.AsType[*wire.KeyNotFoundException](err); ok {
		return &answer{e.Msg, ErrKeyNotFound}
	}
	if e, ok := errors.AsType[*wire.KeyAlreadyExistsException](err); ok {
		return &answer{e.Msg, ErrKeyExists}
	}
	if e, ok := errors.AsType[*wire.IllegalStateException](err); ok {
		return &answer{e.Msg, ErrBlobInUse}
	}
	if e, ok := errors.AsType[*wire.AuthorizationException](err); ok {
		return &answer{text: "not authorized: " + e.Msg}
	}
	e, ok := errors.AsType[thrift.TApplicationException](err)
	if !ok {
		return nil
	}
	// The generated server puts "Internal error processing CALL: " before a handler's own words.
	if preamble, reason, found := strings.Cut(e.Error(), ": "); found && strings.HasPrefix(preamble, "Internal error processing ") {
		return &answer{text: reason}
	}
	return &answer{text: e.Error()}
}
