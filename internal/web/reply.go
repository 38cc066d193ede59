package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A response remembers whether it has begun, and drops a client that has stopped reading.
type response struct {
	http.ResponseWriter
	begun bool
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *response) Write(data []byte) (int, error) {
	w.begun = true
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
	return w.ResponseWriter.Write(data)
}

type statusError struct {
	error
	status int
}

// WithStatus returns nil, or err as the reason for an answer with that status.
func WithStatus(status int, err error) error {
	if err == nil {
		return nil
	}
	return statusError{err, status}
}

// writeError has the form of Storm's.
func writeError(w http.ResponseWriter, err error) {
	status, phrase := http.StatusInternalServerError, "Server Error"
	if e, ok := errors.AsType[statusError](err); ok {
		status, phrase = e.status, http.StatusText(e.status)
	}
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": fmt.Sprint(status, " ", phrase), "errorMessage": err.Error()})
}

const jsonType = "application/json;charset=utf-8"

// JSON makes a handler of a function that returns the body.
func JSON[T any](body func(*http.Request) (T, error)) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		value, err := body(r)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", jsonType)
		return json.NewEncoder(w).Encode(value)
	}
}

// Stream begins an answer of plain text, in which each write leaves at once.
func Stream(w http.ResponseWriter) io.Writer {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	stream := flushing{w}
	_, _ = stream.Write(nil) // the next write fails too
	return stream
}

type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	return n, errors.Join(err, http.NewResponseController(f.w).Flush())
}
