package vault

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/galestream/gale/internal/manifest"
)

const (
	// basePatience is how long a supervisor may be silent before another is tried.
	basePatience = 5 * time.Second
	// sharedPatience is added for a shared store, which is as slow through any other supervisor.
	sharedPatience = 25 * time.Second
	// slowestDisk, in bytes a second, adds to that while the supervisor syncs or sums a file.
	slowestDisk = 4 << 20

	maxListBytes  = 64 << 20
	maxErrorBytes = 64 << 10
)

var errSilent = errors.New("its supervisor has stopped answering")

// A refusal is a supervisor's answer that is not a success.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

// A call is one request of the route.
type call struct {
	method, path string
	query        url.Values
	header       http.Header
	// body is what a PUT sends.
	body io.ReaderAt
	// size is that of the body, or of a file that the supervisor must read before it answers.
	size int64
}

// do makes a call, and has read take a successful answer. It gives up when no byte has moved for a while.
func (r *Remote) do(ctx context.Context, place Place, c call, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := basePatience + time.Duration(c.size/slowestDisk)*time.Second
	if place.IsShared {
		patience += sharedPatience
	}
	watchdog := time.AfterFunc(patience, func() { cancel(errSilent) })
	defer watchdog.Stop()
	moved := func(int) { watchdog.Reset(patience) }

	request, err := c.request(ctx, place, moved)
	if err != nil {
		return err
	}
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
		var failure struct{ ErrorMessage string }
		_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(&failure) // or else the status must do
		return &refusal{response.StatusCode, cmp.Or(failure.ErrorMessage, response.Status)}
	}
	if err := read(watched{response.Body, moved}); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (c call) request(ctx context.Context, place Place, moved func(int)) (*http.Request, error) {
	query := url.Values{}
	if c.query != nil {
		query = c.query
	}
	if place.IsShared {
		query.Set(SharedParameter, "true")
	}
	// Any TLS is the dialler's business.
	request, err := http.NewRequestWithContext(ctx, c.method, "http://"+place.Address+c.path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	if c.header != nil {
		request.Header = c.header
	}
	if c.body != nil && c.size > 0 {
		request.ContentLength = c.size
		request.GetBody = func() (io.ReadCloser, error) {
			return io.NopCloser(watched{io.NewSectionReader(c.body, 0, c.size), moved}), nil
		}
		request.Body, _ = request.GetBody()
	}
	return request, nil
}

// A watched reader tells of each read that brings bytes.
type watched struct {
	io.Reader
	moved func(bytes int)
}

func (w watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if n > 0 {
		w.moved(n)
	}
	return n, err
}

func (r *Remote) getJSON(ctx context.Context, place Place, c call, answer any) error {
	c.method = http.MethodGet
	return r.do(ctx, place, c, func(body io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(body, maxListBytes))
		if err != nil {
			return err
		}
		return json.Unmarshal(data, answer)
	})
}

// List returns the files of a state that are in one place.
func (r *Remote) List(ctx context.Context, place Place, state State) ([]Held, error) {
	var files []Held
	err := r.getJSON(ctx, place, call{path: state.path()}, &files)
	return files, err
}

// Verify has a place read its copy of f, and returns [ErrDamaged] if that is not whole.
func (r *Remote) Verify(ctx context.Context, place Place, state State, f manifest.File) error {
	var held Held
	if err := r.getJSON(ctx, place, call{path: state.pathOf(f.Name) + "/sum", size: f.Size}, &held); err != nil {
		return err
	}
	if held.Size != f.Size || held.SHA256 != f.SHA256 {
		return ErrDamaged
	}
	return nil
}

// Put copies f to the first of the places that takes it, and returns that place once the copy is synced.
func (r *Remote) Put(ctx context.Context, places []Place, state State, f manifest.File, content io.ReaderAt) (Place, error) {
	if f.Size > MaxFileBytes {
		return Place{}, fmt.Errorf("the state's file %s has %d bytes, and the limit is %d", f.Name, f.Size, int64(MaxFileBytes))
	}
	if len(places) == 0 {
		return Place{}, fmt.Errorf("no supervisor that could store the state's file %s is running", f.Name)
	}
	var reasons []error
	for _, place := range preferring(places, r.wasAnswering) {
		put := call{
			method: http.MethodPut, path: state.pathOf(f.Name), query: url.Values{SumParameter: {f.SHA256}}, body: content, size: f.Size,
			// With this key, which is not sent, package http repeats a call whose idle connection turns out to be closed.
			header: http.Header{"Idempotency-Key": nil},
		}
		err := r.do(ctx, place, put, func(body io.Reader) error {
			_, err := io.Copy(io.Discard, io.LimitReader(body, maxErrorBytes))
			return err
		})
		if err != nil && ctx.Err() != nil {
			return Place{}, ctx.Err()
		}
		r.noteAnswer(place, err)
		if err == nil {
			return place, nil
		}
		reasons = append(reasons, fmt.Errorf("%s: %w", place.Holder(), err))
	}
	return Place{}, fmt.Errorf("no supervisor took a copy of the state's file %s: %w", f.Name, errors.Join(reasons...))
}
