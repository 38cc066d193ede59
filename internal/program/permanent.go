package program

import "errors"

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks err as one that trying again cannot mend.
func Permanent(err error) error { return permanentError{err} }

// IsPermanent reports whether err, or one that it wraps, has been marked.
func IsPermanent(err error) bool {
	_, isMarked := errors.AsType[permanentError](err)
	return isMarked
}
