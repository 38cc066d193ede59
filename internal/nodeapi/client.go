package nodeapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

// A Worker is where one is found.
type Worker struct {
	TopologyID string `json:"-"`
	Host       string `json:"host"`
	Port       int    `json:"port"`
	// Logviewer is its supervisor's HTTP address, or "" while that is down.
	Logviewer string `json:"-"`
}

func (w Worker) String() string { return network.Address(w.Host, w.Port) }

// A Client calls supervisors.
type Client struct{ dial network.Dialer }

// NewClient returns a client with conf's certificate, if it has one.
func NewClient(conf config.Config) Client { return Client{network.Secure(conf, network.Dial)} }

// Get returns the body of a successful answer, on a connection of its own. Any TLS is dial's business.
func Get(ctx context.Context, dial network.Dialer, address, path string, query url.Values) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	transport := http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return dial(ctx, address) },
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure struct{ ErrorMessage string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&failure) // or else the status must do
	return nil, errors.New(cmp.Or(failure.ErrorMessage, response.Status))
}

func (c Client) get(ctx context.Context, logviewer, path string, query url.Values) (io.ReadCloser, error) {
	if logviewer == "" {
		return nil, errors.New("its supervisor is not running")
	}
	body, err := Get(ctx, c.dial, logviewer, path, query)
	if isHangUp(err) {
		return nil, fmt.Errorf("the connection was closed unanswered, as it is when all of a daemon's 1,024 connections are in use: %w", err)
	}
	return body, err
}

// isHangUp reports whether a server took a connection and closed it. What the client sees depends on how far it had got.
func isHangUp(err error) bool {
	if err == nil {
		return false
	}
	// Package http does not export its error for a connection that closes before the request is written.
	wasIdle := strings.Contains(err.Error(), "server closed idle connection")
	return wasIdle || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// Health returns what keeps the daemon at an HTTP address from its work, or from answering.
func (c Client) Health(ctx context.Context, address string) error {
	body, err := c.get(ctx, address, "/health", nil)
	if err != nil {
		return err
	}
	return body.Close()
}

func (c Client) ask(ctx context.Context, w Worker, path string, query url.Values) (io.ReadCloser, error) {
	body, err := c.get(ctx, w.Logviewer, fmt.Sprintf("/api/gale/workers/%s/%d%s", url.PathEscape(w.TopologyID), w.Port, path), query)
	if err != nil {
		return nil, fmt.Errorf("the worker at %s: %w", w, err)
	}
	return body, nil
}

const listTimeout = 5 * time.Second

// Logs lists a supervisor's logs: of the topology with that name or id, or with "" of all.
func (c Client) Logs(ctx context.Context, logviewer, topology string) (logs []Log, _ error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	body, err := c.get(ctx, logviewer, "/api/gale/logs", url.Values{"topology": {topology}})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&logs)
	return logs, err
}

// Log returns the last lines of a worker's log, or with a negative count all of it, and if asked, what is then added.
func (c Client) Log(ctx context.Context, w Worker, lines int, follow bool) (io.ReadCloser, error) {
	return c.get(ctx, w.Logviewer, "/api/v1/log", url.Values{
		"file": {Log{TopologyID: w.TopologyID, Port: w.Port}.File()}, "lines": {strconv.Itoa(lines)}, "follow": {strconv.FormatBool(follow)},
	})
}

// Profile returns a pprof profile, or for the kind goroutine a text. Only the kind cpu takes seconds.
func (c Client) Profile(ctx context.Context, w Worker, kind string, seconds int) (io.ReadCloser, error) {
	return c.ask(ctx, w, ProfilePath, url.Values{"kind": {kind}, "seconds": {strconv.Itoa(seconds)}})
}
