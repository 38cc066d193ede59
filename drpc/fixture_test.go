package drpc

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/hub"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/thriftapi/drpcapi"
)

// A site is one server's configuration, with ports that stay the same across restarts.
type site struct {
	t    *testing.T
	conf config.Config
}

func newSite(t *testing.T, conf config.Config) site {
	t.Parallel()
	conf = config.Merge(config.Config{"drpc.servers": []string{"127.0.0.1"}}, conf)
	for _, key := range portKeys {
		conf[key.Name] = testenv.FreePort(t)
	}
	return site{t, conf}
}

func (s site) with(key string, value any) site {
	return site{s.t, config.Merge(s.conf, config.Config{key: value})}
}

// start runs a server until stop is called or the test ends.
func (s site) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(s.t.Context()))
	server, err := Listen(ctx, s.conf)
	testenv.Must(s.t, err)
	ended := make(chan error)
	log := testenv.Logger(s.t)
	go func() { ended <- server.Serve(ctx, log) }()
	stop = sync.OnceFunc(func() {
		cancel()
		testenv.Must(s.t, <-ended)
	})
	s.t.Cleanup(stop)
	return stop
}

// worker serves "echo", which adds a mark, "fail", and "hold", whose calls it leaves to the test.
func (s site) worker() (_ *hub.Hub, held <-chan *hub.Call) {
	h := hub.Open(s.conf, nil, nil, testenv.Logger(s.t))
	s.t.Cleanup(func() { _ = h.Close() })
	holding := make(chan *hub.Call, 16)
	h.Serve("hold", func(c *hub.Call) { holding <- c })
	h.Serve("fail", func(c *hub.Call) { c.Fail(errors.New("out of <cheese>")) })
	h.Serve("echo", func(c *hub.Call) { _ = c.Answer(c.Args + "!") })
	return h, holding
}

// awaitWorker waits until a worker's functions are served.
func (s site) awaitWorker() {
	s.t.Helper()
	s.awaitMetrics(`gale_drpc_serving_tasks{function="echo"} 1`, `gale_drpc_serving_tasks{function="fail"} 1`, `gale_drpc_serving_tasks{function="hold"} 1`)
}

func (s site) awaitMetrics(lines ...string) {
	s.t.Helper()
	for _, line := range lines {
		testenv.Eventually(s.t, line, func() bool {
			_, metrics := s.request(s.t.Context(), http.MethodGet, "/metrics", "")
			return strings.Contains(metrics, line+"\n")
		})
	}
}

func (s site) client() *drpcapi.Client {
	client := drpcapi.NewClient(s.conf)
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// request returns the status 0 and the error's text if there is no response. Headers are names and values in turn.
func (s site) request(ctx context.Context, method, path, body string, headers ...string) (int, string) {
	address := network.Address(config.LocalHostname.Get(s.conf), config.DRPCHTTPPort.Get(s.conf))
	request, err := http.NewRequestWithContext(ctx, method, network.Scheme(s.conf)+"://"+address+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	transport := &http.Transport{DisableKeepAlives: true}
	transport.TLSClientConfig, _ = network.OwnTLS(s.conf) // nil without a certificate
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (s site) expectHTTP(method, path, body string, status int, text string, headers ...string) {
	s.t.Helper()
	gotStatus, got := s.request(s.t.Context(), method, path, body, headers...)
	if gotStatus != status || !strings.Contains(got, text) || status == http.StatusOK && got != text {
		s.t.Errorf("%s %s gave %d %.300q, want %d %q", method, path, gotStatus, got, status, text)
	}
}

type outcome struct {
	result string
	err    error
}

// begin makes a call in the background.
func begin(ctx context.Context, client calls.Caller, function, args string) <-chan outcome {
	ended := make(chan outcome, 1)
	go func() {
		result, err := client.Call(ctx, function, args)
		ended <- outcome{result, err}
	}()
	return ended
}

func (s site) expectResult(call <-chan outcome, want string) {
	s.t.Helper()
	if got := <-call; got.result != want || got.err != nil {
		s.t.Errorf("got %.100q, %v; want %.100q", got.result, got.err, want)
	}
}

// expectFailure takes a nil kind for any.
func (s site) expectFailure(call <-chan outcome, kind error, text string) {
	s.t.Helper()
	if got := <-call; got.err == nil || kind != nil && !errors.Is(got.err, kind) || !strings.Contains(got.err.Error(), text) {
		s.t.Errorf("got %.100q, %v; want %v with %q", got.result, got.err, kind, text)
	}
}
