package http

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/galestream/gale/connect"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/sink"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
	"github.com/galestream/gale/worker"
)

type click struct {
	ID   int
	Tags []string
}

// A clickStore takes each batch once, as a database does.
type clickStore struct {
	mu      sync.Mutex
	numbers map[string]int64
	clicks  []click
}

func (s *clickStore) Write(_ context.Context, batch *sink.Batch[click]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if batch.Number > s.numbers[batch.Writer] {
		s.numbers[batch.Writer] = batch.Number
		for _, row := range batch.Rows() {
			s.clicks = append(s.clicks, row)
		}
	}
	return nil
}

// A site is a topology with an endpoint, and its client. It takes no checkpoint unless the source asks.
type site struct {
	t        *testing.T
	endpoint Endpoint
	tasks    int
	// onClick is called for each record, after the source's task.
	onClick func(click)
	// branch adds more readers of the source.
	branch func(*stream.Stream[click])
	store  clickStore
	state  string
	client *http.Client
	local  *worker.Local
}

func newSite(t *testing.T, endpoint Endpoint) *site {
	endpoint.Port = testenv.FreePort(t)
	s := &site{t: t, endpoint: endpoint, tasks: 3, onClick: func(click) {}, state: t.TempDir()}
	s.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	s.store.numbers = map[string]int64{}
	return s
}

func (s *site) plan() (*program.Plan, error) {
	definition := topology.Define("site", func(b *topology.Builder, _ struct{}) error {
		b.Checkpoints(time.Hour)
		clicks := stream.From(b, "clicks", Source[click](s.endpoint)).Parallelism(s.tasks)
		if s.branch != nil {
			s.branch(clicks)
		}
		changed := clicks.Peek(func(c click) {
			for i := range c.Tags {
				c.Tags[i] += "!"
			}
		})
		changed.Filter(func(c click) bool { return c.ID >= 0 }).Named("kept").
			Peek(s.onClick).Named("seen").Parallelism(1).
			To("store", func() sink.Sink[click] { return &s.store })
		return nil
	})
	return (*program.Bound)(definition.With(struct{}{})).Plan()
}

func (s *site) open() {
	plan, err := s.plan()
	testenv.Must(s.t, err)
	local, err := worker.OpenLocal("site", plan, config.Overlay(plan.Defaults, nil), testenv.Logger(s.t), worker.LocalOptions{StateDir: s.state})
	testenv.Must(s.t, err)
	s.local = local
	s.t.Cleanup(func() {
		s.client.CloseIdleConnections()
		testenv.Must(s.t, local.Abort())
	})
}

func (s *site) start() *site {
	s.open()
	testenv.Eventually(s.t, "the port to open", func() bool {
		status, _ := s.send(http.MethodGet, nil)
		return status != 0
	})
	return s
}

// send returns 0 if there is no answer. Headers are pairs of a name and a value.
func (s *site) send(method string, body io.Reader, headers ...string) (status int, answer string) {
	scheme := "http"
	if s.endpoint.CertFile != "" {
		scheme = "https"
	}
	request, _ := http.NewRequestWithContext(s.t.Context(), method, fmt.Sprintf("%s://127.0.0.1:%d/clicks", scheme, s.endpoint.Port), body)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := s.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (s *site) expect(body string, wantStatus int, wantPart string, headers ...string) {
	s.t.Helper()
	status, answer := s.send(http.MethodPost, strings.NewReader(body), headers...)
	if status != wantStatus || !strings.Contains(answer, wantPart) {
		s.t.Errorf("%.40q: got %d %q; want %d with %q", body, status, answer, wantStatus, wantPart)
	}
}

// expectStored stops the topology, and compares the ids that reached its store.
func (s *site) expectStored(want ...int) {
	s.t.Helper()
	s.client.CloseIdleConnections()
	testenv.Must(s.t, s.local.Drain(s.t.Context()))
	testenv.Must(s.t, s.local.Close())
	var got []int
	for _, c := range s.store.clicks {
		got = append(got, c.ID)
		if slices.ContainsFunc(c.Tags, func(tag string) bool { return tag != "a!" }) {
			s.t.Errorf("a record was changed twice: %v", c)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		s.t.Errorf("got %v; want %v", got, want)
	}
}

func TestABodyIsTakenWholeOrNotAtAll(t *testing.T) {
	s := newSite(t, Endpoint{MaxBodyBytes: 100}).start()
	s.expect("{\n  \"id\": 1\n}", 200, `{"records":1}`)
	s.expect("\ufeff{\"id\":2}\r\n\r\n{\"id\":3}\r\n", 200, `{"records":2}`)
	s.expect(`{"id":-1}`, 200, `{"records":1}`) // though it leaves no trace downstream
	s.expect("{\"id\":4}\n\n{\"id\":\"five\"}", 400, "record 2, which starts on line 3")
	s.expect("{\"id\":4}\n{\"id\":", 400, "line 2: its JSON is cut short")
	s.expect("{\"id\":4}\n{\"tags\":[\"\xf8\"]}", 400, "line 2: the text is not UTF-8")
	s.expect(`[{"id":4}]`, 400, "it is a JSON array")
	s.expect("null", 400, "null is not a record")
	s.expect(" ", 400, "the body is empty")
	s.expect(`{"id":4}`, 403, "a web page", "Origin", fmt.Sprint("http://127.0.0.1:", s.endpoint.Port))
	s.expect(`{"id":4}`, 415, "Content-Encoding", "Content-Encoding", "gzip")
	large := strings.Repeat(`{"id":4}`, 13)
	s.expect(large, 413, "at most 100 bytes")
	if status, _ := s.send(http.MethodPost, io.MultiReader(strings.NewReader(large))); status != http.StatusRequestEntityTooLarge {
		t.Errorf("a large body of unknown length got %d", status)
	}
	if status, _ := s.send(http.MethodPut, strings.NewReader(`{"id":4}`)); status != http.StatusMethodNotAllowed {
		t.Errorf("a PUT got %d", status)
	}
	s.expectStored(1, 2, 3)
}

func TestRollbacksNeitherLoseNorDoubleARequest(t *testing.T) {
	s := newSite(t, Endpoint{}).start()
	const clients, requests = 8, 25
	var posting sync.WaitGroup
	var answered atomic.Int64
	var want []int
	for client := range clients {
		first := 2 * client * requests
		for id := range 2 * requests {
			want = append(want, first+id)
		}
		posting.Go(func() {
			for n := range requests {
				s.expect(fmt.Sprintf("{\"id\":%d,\"tags\":[\"a\"]}\n{\"id\":%d}", first+2*n, first+2*n+1), 200, "2")
				answered.Add(1)
			}
		})
	}
	for seen := int64(0); seen < clients*requests; seen = answered.Load() {
		testenv.Must(t, s.local.RollBack(t.Context()))
		testenv.Eventually(t, "another answer", func() bool { return answered.Load() > seen })
	}
	posting.Wait()
	s.expectStored(want...)
}

func TestAnAnsweredRequestOutlivesItsWorker(t *testing.T) {
	s := newSite(t, Endpoint{})
	var want []int
	for tasks := 1; tasks <= 3; tasks++ {
		s.tasks = tasks
		s.start()
		s.expect(fmt.Sprintf(`{"id":%d}`, tasks), 200, "1")
		want = append(want, tasks)
		s.client.CloseIdleConnections()
		testenv.Must(t, s.local.Abort())
	}
	s.start().expectStored(want...)
}

func TestFirstRequestsFromAWrongClockMakeNoneLate(t *testing.T) {
	s := newSite(t, Endpoint{})
	var firstMinute atomic.Int64
	s.tasks = 1
	s.branch = func(clicks *stream.Stream[click]) {
		timed := clicks.Timed(func(c click) time.Time { return time.Unix(int64(c.ID)*60, 0) }, 0, window.DropLate())
		counts := stream.Count(stream.KeyBy(timed, func(c click) int { return c.ID }), "count", window.Tumbling(time.Minute))
		counts.Filter(func(r stream.Result[int, int64]) bool {
			if r.Key == 1 {
				firstMinute.Store(r.Value)
			}
			return false
		}).Print("none")
	}
	s.start()
	const minuteIn2198 = 120_000_000
	minutes := []int{minuteIn2198, minuteIn2198 + 1, minuteIn2198 + 2, 1, 1, 2}
	for _, minute := range minutes {
		s.expect(fmt.Sprintf(`{"ID": %d}`, minute), http.StatusOK, "")
	}
	testenv.Eventually(t, "the first minute's two clicks", func() bool { return firstMinute.Load() == 2 })
	s.expectStored(minutes...)
}

func TestARequestWaitsForItsCheckpoint(t *testing.T) {
	s := newSite(t, Endpoint{MaxRequests: 1, Timeout: time.Second})
	release := make(chan struct{})
	s.onClick = func(click) { <-release }
	s.start()
	testenv.Eventually(t, "a request to be taken, and to time out", func() bool {
		status, _ := s.send(http.MethodPost, strings.NewReader(`{"id":1}`))
		return status == http.StatusGatewayTimeout
	})
	s.expect(`{"id":2}`, 429, "not taken")
	close(release)
	testenv.Eventually(t, "the place to be free", func() bool {
		status, _ := s.send(http.MethodPost, strings.NewReader(""))
		return status == http.StatusBadRequest
	})
	testenv.Must(t, s.local.Drain(t.Context()))
	s.expect(`{"id":3}`, 503, "no record was taken")
	s.local.SetActive(true)
	s.expectStored(1)
}

func TestTLSAndATokenGuardAnEndpoint(t *testing.T) {
	certificates := testenv.NewAuthority(t).Issue(t, "127.0.0.1", "node")
	tokenFile := filepath.Join(t.TempDir(), "token")
	testenv.Must(t, os.WriteFile(tokenFile, []byte("open sesame\n"), 0o600))
	s := newSite(t, Endpoint{
		Token:    topology.Secret("file:" + tokenFile),
		CertFile: filepath.Join(certificates, network.CertFile), KeyFile: filepath.Join(certificates, network.KeyFile),
	})
	trust, err := connect.ClientTLS(filepath.Join(certificates, network.AuthorityFile), "", "")
	testenv.Must(t, err)
	s.client.Transport = &http.Transport{TLSClientConfig: trust}
	s.start()
	s.expect(`{"id":1}`, 401, "Bearer")
	s.expect(`{"id":2}`, 401, "Bearer", "Authorization", "Bearer open")
	s.expect(`{"id":3}`, 200, "1", "Authorization", "Bearer open sesame")
	s.expectStored(3)
}

func TestAnExposedEndpointIsRefusedAtSubmit(t *testing.T) {
	for _, endpoint := range []Endpoint{
		{Host: "0.0.0.0"}, {Host: "0.0.0.0", Token: "env:TOKEN"}, {Host: "::", CertFile: "cert.pem", KeyFile: "key.pem"},
	} {
		_, err := newSite(t, endpoint).plan()
		if err == nil || !strings.Contains(err.Error(), "needs a CertFile, a KeyFile and a Token") {
			t.Errorf("%+v: got %v", endpoint, err)
		}
	}
}

func TestLocalModeEndsIfThePortIsTaken(t *testing.T) {
	s := newSite(t, Endpoint{})
	other, err := net.Listen("tcp", network.Address("127.0.0.1", s.endpoint.Port))
	testenv.Must(t, err)
	defer other.Close()
	s.open()
	err = s.local.Run(t.Context(), testenv.Patience)
	if !strings.Contains(fmt.Sprint(err), "stop the process that has the port") {
		t.Errorf("got %v", err)
	}
}
