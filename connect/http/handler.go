package http

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// A handler puts good requests in an inbox, and answers each when its fate is known.
type handler struct {
	endpoint Endpoint
	// token is "" if clients need none.
	token string
	inbox *inbox
	// check counts the records in a body, or says what is wrong with it.
	check func(body []byte) (int, error)
	// stopping is closed when no more checkpoints will come.
	stopping <-chan struct{}
}

// A refusal is the answer to a request that is not known to be safe.
type refusal struct {
	status int
	reason string
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	count, refused := h.receive(w, r)
	if refused == nil {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, "{\"records\":%d}\n", count)
		return
	}
	switch refused.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, refused.reason, refused.status)
}

func (h *handler) receive(w http.ResponseWriter, r *http.Request) (int, *refusal) {
	refused := h.checkHeader(r)
	if refused != nil {
		return 0, refused
	}
	if !h.inbox.reserve() {
		return 0, &refusal{http.StatusTooManyRequests, fmt.Sprintf("%d requests are waiting, so this one was not taken: send it again", h.endpoint.MaxRequests)}
	}
	var queued *request
	defer func() {
		if queued == nil { // also if the record's UnmarshalJSON panics
			h.inbox.unreserve()
		}
	}()
	body, refused := h.readBody(w, r)
	if refused != nil {
		return 0, refused
	}
	count, err := h.check(body)
	if err != nil {
		return 0, &refusal{http.StatusBadRequest, fmt.Sprintf("%v. No record was taken", err)}
	}
	if count == 0 {
		return 0, &refusal{http.StatusBadRequest, "the body is empty: send a record as JSON, or several as JSON Lines"}
	}
	queued = h.inbox.add(body)
	return count, h.await(r, queued)
}

func (h *handler) checkHeader(r *http.Request) *refusal {
	switch encoding := r.Header.Get("Content-Encoding"); {
	case r.Header.Get("Origin") != "":
		// Browsers send an Origin with every POST. This server has no pages, so even one that seems its own is another's.
		return &refusal{http.StatusForbidden, "a web page may not post here: send the records from a program"}
	case !h.isAuthorized(r):
		return &refusal{http.StatusUnauthorized, "send the endpoint's token in the header Authorization: Bearer TOKEN"}
	case r.Method != http.MethodPost:
		return &refusal{http.StatusMethodNotAllowed, "POST a record as JSON, or several as JSON Lines"}
	case encoding != "" && encoding != "identity":
		return &refusal{http.StatusUnsupportedMediaType, "send the body with no Content-Encoding"}
	case r.ContentLength > int64(h.endpoint.MaxBodyBytes):
		return h.tooLarge()
	}
	return nil
}

func (h *handler) isAuthorized(r *http.Request) bool {
	if h.token == "" {
		return true
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(h.token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (h *handler) readBody(w http.ResponseWriter, r *http.Request) ([]byte, *refusal) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(h.endpoint.MaxBodyBytes)))
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, h.tooLarge()
	}
	if err != nil {
		return nil, &refusal{http.StatusBadRequest, fmt.Sprintf("the body did not arrive whole: %v. No record was taken", err)}
	}
	return bytes.TrimPrefix(body, []byte("\ufeff")), nil
}

func (h *handler) tooLarge() *refusal {
	return &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("a body may have at most %d bytes: send fewer records at a time", h.endpoint.MaxBodyBytes)}
}

// await returns nil once a request is safe.
func (h *handler) await(r *http.Request, queued *request) *refusal {
	timeout := time.NewTimer(h.endpoint.Timeout)
	defer timeout.Stop()
	select {
	case <-queued.safe:
	case <-timeout.C:
	case <-h.stopping:
	case <-r.Context().Done():
	}
	if h.inbox.withdraw(queued) {
		return &refusal{http.StatusServiceUnavailable, "the topology is paused, behind or stopping, so no record was taken: send the request again"}
	}
	select {
	case <-queued.safe:
		return nil
	default:
		return &refusal{http.StatusGatewayTimeout, "no checkpoint was committed in time, so either all the records count or none does: sending them again may count them twice"}
	}
}
