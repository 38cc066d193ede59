package drpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
)

func TestCallsOverThriftAndHTTP(t *testing.T) {
	s := newSite(t, nil)
	s.start()
	s.worker()
	s.awaitWorker()
	ctx, client := t.Context(), s.client()
	var concurrent []<-chan outcome
	for i := range 200 {
		concurrent = append(concurrent, begin(ctx, client, "echo", fmt.Sprint("größe \xff", i)))
	}
	for i, call := range concurrent {
		s.expectResult(call, fmt.Sprint("größe \xff", i, "!"))
	}
	s.expectFailure(begin(ctx, client, "fail", ""), calls.ErrFailed, "out of <cheese>")
	s.expectFailure(begin(ctx, client, "nobody", ""), calls.ErrNotServed, `"nobody"`)

	s.expectHTTP("POST", "/drpc/echo", "a b\n", 200, "a b\n!")
	s.expectHTTP("GET", "/drpc/echo/http%3A%2F%2Fa.test%2F..%20%25", "", 200, "http://a.test/.. %!")
	s.expectHTTP("GET", "/drpc/echo/%2F", "", 200, "/!")
	s.expectHTTP("GET", "/drpc/echo/%2E%2E", "", 200, "..!")
	s.expectHTTP("GET", "/drpc/echo/a/b", "", 400, "%2F")
	s.expectHTTP("GET", "/drpc/echo", "", 200, "!")
	s.expectHTTP("GET", "/drpc/echo/", "", 200, "!")
	s.expectHTTP("GET", "/drpc/fail/x", "", 400, `{"error":"FAILED_REQUEST","errorMessage":"out of \u003ccheese\u003e"}`)
	s.expectHTTP("GET", "/drpc/nobody/x", "", 404, "no active topology serves")
	s.expectHTTP("GET", "/drpc/echo/x", "", 403, "cross-origin", "Sec-Fetch-Site", "cross-site")
	s.expectHTTP("GET", "/health", "", 200, "ok\n")
	s.awaitMetrics(`gale_drpc_calls_total{function="echo",outcome="ok"} 206`, `gale_drpc_call_seconds_count{function="echo"} 206`,
		`gale_drpc_calls_total{function="fail",outcome="failed"} 2`, `gale_drpc_calls_total{function="",outcome="not_served"} 2`,
		"gale_drpc_calls_in_progress 0", "gale_drpc_workers 1")
}

func TestAHangUpCancels(t *testing.T) {
	s := newSite(t, nil)
	s.start()
	_, held := s.worker()
	s.awaitWorker()
	client := s.client()

	ctx, hangUp := context.WithCancel(t.Context())
	call := begin(ctx, client, "hold", "")
	abandoned := <-held
	hangUp()
	s.expectFailure(call, context.Canceled, "")
	<-abandoned.Context().Done()
	testenv.Must(t, abandoned.Answer("late"))
	s.expectResult(begin(t.Context(), client, "echo", "next"), "next!")

	ctx, hangUp = context.WithCancel(t.Context())
	go func() {
		abandoned := <-held
		hangUp()
		<-abandoned.Context().Done()
	}()
	s.request(ctx, http.MethodPost, "/drpc/hold", "x")
	s.awaitMetrics(`gale_drpc_calls_total{function="hold",outcome="cancelled"} 2`, "gale_drpc_calls_in_progress 0")
}

func TestLimitsAreNamed(t *testing.T) {
	s := newSite(t, config.Config{config.DRPCMaxBytes.Name: 1024, config.DRPCMaxCalls.Name: 1})
	s.start()
	_, held := s.worker()
	s.awaitWorker()
	ctx, client := t.Context(), s.client()
	for size, what := range map[int]string{1024: "result has", 1025: "arguments have", 1 << 20: "arguments have"} {
		s.expectFailure(begin(ctx, client, "echo", strings.Repeat("x", size)), calls.ErrFailed, what+" more than 1024 bytes")
	}
	s.expectResult(begin(ctx, client, "echo", strings.Repeat("x", 1023)), strings.Repeat("x", 1023)+"!")
	s.expectHTTP("POST", "/drpc/echo", strings.Repeat("x", 1025), 413, "drpc.max_buffer_size")

	first := begin(ctx, client, "hold", "")
	holding := <-held
	s.expectFailure(begin(ctx, client, "echo", ""), calls.ErrOverloaded, "gale.drpc.max.calls")
	s.expectHTTP("GET", "/drpc/echo", "", 503, "gale.drpc.max.calls")
	testenv.Must(t, holding.Answer("done"))
	s.expectResult(first, "done")
}

func TestATimeoutSaysSoOverHTTPAndEndsTheWork(t *testing.T) {
	s := newSite(t, config.Config{config.DRPCTimeout.Name: 0.1})
	s.start()
	_, held := s.worker()
	s.awaitWorker()
	s.expectHTTP("GET", "/drpc/hold", "", 504, `"SERVER_TIMEOUT","errorMessage":"Timed Out: no result within 100ms (drpc.request.timeout.secs)`)
	<-(<-held).Context().Done()
}

func TestALostWorkerFailsItsCalls(t *testing.T) {
	s := newSite(t, nil)
	s.start()
	worker, held := s.worker()
	s.awaitWorker()
	call := begin(t.Context(), s.client(), "hold", "")
	<-held
	testenv.Must(t, worker.Close())
	s.expectFailure(call, calls.ErrFailed, "was lost")
}

func TestAfterARestartAllReconnectAndAnOldAnswerReachesNobody(t *testing.T) {
	s := newSite(t, nil)
	stop := s.start()
	_, held := s.worker()
	s.awaitWorker()
	ctx, client := t.Context(), s.client()
	call := begin(ctx, client, "hold", "old")
	old := <-held
	stop()
	s.expectFailure(call, calls.ErrShuttingDown, "Server Shutting Down")
	<-old.Context().Done()
	s.expectFailure(begin(ctx, s.client(), "echo", ""), nil, "is `storm drpc` running")

	s.start()
	s.awaitWorker()
	call = begin(ctx, client, "hold", "new")
	current := <-held
	testenv.Must(t, errors.Join(old.Answer("old"), current.Answer("new")))
	s.expectResult(call, "new")
}

func TestAServerThatIsDownStopsNoOther(t *testing.T) {
	s := newSite(t, config.Config{"drpc.servers": []string{"127.0.0.2", "127.0.0.1"}})
	s.start()
	worker, _ := s.worker()
	s.awaitWorker()
	client := s.client()
	for range 4 {
		s.expectResult(begin(t.Context(), client, "echo", "x"), "x!")
	}
	testenv.Eventually(t, "the other server to be named", func() bool { return strings.Contains(fmt.Sprint(worker.Problem()), "127.0.0.2") })
}

func TestRolesUnderTLS(t *testing.T) {
	authority := testenv.NewAuthority(t)
	plain := newSite(t, nil)
	as := func(name, role string) site { return plain.with(config.TLSDir.Name, authority.Issue(t, name, role)) }
	node, admin, reader := as("127.0.0.1", "node"), as("ann", "admin"), as("bob", "read-only")
	stop := node.start()
	node.worker()
	reader.awaitWorker()
	ctx := t.Context()

	admin.expectResult(begin(ctx, admin.client(), "echo", "x"), "x!")
	admin.expectHTTP("GET", "/drpc/echo/x", "", 200, "x!")
	reader.expectFailure(begin(ctx, reader.client(), "echo", "x"), nil, `not authorized: "bob" is read-only`)
	reader.expectHTTP("GET", "/drpc/echo/x", "", 403, "needs an admin")
	plain.expectFailure(begin(ctx, plain.client(), "echo", "x"), nil, "broke off")

	stop()
	node.with(config.DRPCCallers.Name, "read-only").start()
	reader.awaitWorker()
	reader.expectResult(begin(ctx, reader.client(), "echo", "x"), "x!")
	reader.expectHTTP("GET", "/drpc/echo/x", "", 200, "x!")
	impostor, _ := reader.worker()
	testenv.Eventually(t, "a reader's link to be refused", func() bool {
		return strings.Contains(fmt.Sprint(impostor.Problem()), "serving a DRPC function needs an admin")
	})
}

func TestAStrayProtocolIsHungUpOn(t *testing.T) {
	s := newSite(t, nil)
	s.start()
	for _, key := range []config.Key[int]{config.DRPCPort, config.DRPCInvocationsPort} {
		for _, stray := range []string{"GET /drpc/echo HTTP/1.1\r\n\r\n", "\x00\x00\x00\x00", "\x00\x00\x00\x04junk"} {
			conn, err := network.Dial(t.Context(), network.Address("127.0.0.1", key.Get(s.conf)))
			testenv.Must(t, err)
			testenv.Must(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
			_, err = io.WriteString(conn, stray)
			testenv.Must(t, err)
			if got, err := io.ReadAll(conn); len(got) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("%s answered %q with %q, %v", key.Name, stray, got, err)
			}
			_ = conn.Close()
		}
	}
	if _, err := Listen(t.Context(), s.conf); err == nil || !strings.Contains(err.Error(), "drpc.port: ") {
		t.Errorf("a second server on the same ports got %v", err)
	}
}
