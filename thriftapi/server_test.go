package thriftapi

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
)

func expectServing(t *testing.T, conn net.Conn) {
	t.Helper()
	expect(t, conn, "getTopologySummaries", nothing, record(0, list(structCode)))
}

func expectClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if got, err := io.ReadAll(conn); len(got) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("read %q and %v, want the connection closed", got, err)
	}
}

func allocatedDuring(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestStrayAndIdleConnectionsCostNothing(t *testing.T) {
	fake := newFake(t)
	fake.start(t)
	allocated := allocatedDuring(func() {
		for i := range 50 {
			conn := fake.socket(t)
			if i%2 == 0 {
				send(t, conn, be32(1<<20)+message(callMessage, "uploadChunk", value{bytes: strings.Repeat("x", headerBytes)}))
			}
		}
		for _, stray := range []string{
			"hello\r\n", "GET /health HTTP/1.1\r\n\r\n", "\x00\x00\x00\x00",
			"\x16\x03\x01\x02\x00",                     // the start of TLS
			message(callMessage, "getLeader", nothing), // unframed
			be32(4) + "junk",
		} {
			conn := fake.socket(t)
			send(t, conn, stray)
			expectClosed(t, conn)
		}
		conn := fake.socket(t)
		falseCount := value{mapCode, "\x0b\x0c" + be32(maxElements)}
		expectException(t, conn, "submitTopology", record(4, record(1, falseCount)), 7, "")
		expectException(t, conn, "uploadChunk", record(2, value{stringCode, be32(90 << 20)}), 7, "")
		expectServing(t, conn)
	})
	if allocated > 8<<20 {
		t.Errorf("allocated %d bytes for lengths that were only claimed", allocated)
	}
}

func TestAFailedCallLeavesTheConnectionUsable(t *testing.T) {
	fake := newFake(t)
	fake.conf[config.MaxFrameBytes.Name] = 1024
	fake.onChange = func(context.Context) error { panic("out of cheese") }
	fake.start(t)
	conn := fake.socket(t)
	expectException(t, conn, "getNoSuchThing", record(1, str("x")), 1, `does not serve "getNoSuchThing"`)
	expectException(t, conn, "activate", nothing, 6, "out of cheese")
	expectException(t, conn, "uploadChunk", record(1, str("elsewhere")), 6, "no such upload")
	expectException(t, conn, "uploadChunk", record(2, str(strings.Repeat("x", 1<<20))), 7, "nimbus.thrift.max_buffer_size")
	expectException(t, conn, "submitTopology", record(4, nothing), 7, "Spouts is not set")
	expectServing(t, conn)
}

func TestReadsAHeaderWithoutAVersion(t *testing.T) {
	fake := newFake(t)
	fake.start(t)
	got := roundTrip(t, fake.socket(t), str("activate").bytes+"\x01"+be32(42)+nothing.bytes)
	equal(t, got, message(replyMessage, "activate", nothing))
}

func TestAnIdlePeerIsDropped(t *testing.T) {
	fake := newFake(t)
	fake.start(t, func(s *server) { s.idleTimeout = 10 * time.Millisecond })
	expectClosed(t, fake.socket(t))
}

func TestATricklingPeerIsDropped(t *testing.T) {
	fake := newFake(t)
	fake.start(t, func(s *server) { s.frameTimeout = 300 * time.Millisecond })
	conn := fake.socket(t)
	send(t, conn, be32(1<<20)+message(callMessage, "uploadChunk", value{}))
	testenv.Eventually(t, "the connection to be closed", func() bool {
		_, err := conn.Write([]byte{0})
		return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
	})
}

func TestAPeerThatReadsNoRepliesIsDropped(t *testing.T) {
	fake := newFake(t)
	fake.cluster.Topologies = []TopologySummary{{TopologyBasics: TopologyBasics{Name: strings.Repeat("x", 1<<20)}}}
	fake.start(t, func(s *server) { s.frameTimeout = 100 * time.Millisecond })
	conn := fake.socket(t)
	request := message(callMessage, "getTopologySummaries", nothing)
	testenv.Eventually(t, "the connection to be closed", func() bool {
		_, err := io.WriteString(conn, be32(len(request))+request)
		return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
	})
}

// stall makes fake's changes wait for the server to stop. Each announces itself on the channel.
func stall(fake *fakeNimbus) <-chan struct{} {
	entered := make(chan struct{}, 8)
	fake.onChange = func(ctx context.Context) error {
		entered <- struct{}{}
		<-ctx.Done()
		return errors.New("stopping")
	}
	return entered
}

func TestAFullTableGivesUpItsLongestIdleConnectionAndNeverABusyOne(t *testing.T) {
	fake := newFake(t)
	entered := stall(fake)
	fake.start(t, func(s *server) { s.peers.limit = 3 })
	occupy := func(conn net.Conn) {
		request := message(callMessage, "activate", nothing)
		send(t, conn, be32(len(request))+request)
		<-entered
	}
	occupy(fake.socket(t))
	older, newer, latest := fake.socket(t), fake.socket(t), fake.socket(t)
	expectClosed(t, older)
	occupy(newer)
	occupy(latest)
	expectClosed(t, fake.socket(t))
}

func TestStopsWithClientsConnectedAndAnswersACallInProgress(t *testing.T) {
	fake := newFake(t)
	entered := stall(fake)
	stop := fake.start(t)
	idle, client := fake.socket(t), dial(t, fake.conf)
	expectServing(t, idle)
	result := make(chan error)
	go func() { result <- client.SetActive(context.WithoutCancel(t.Context()), "wc", true) }()
	<-entered
	stop()
	expectError(t, <-result, "stopping")
	expectClosed(t, idle)
	fake.start(t) // on the same port
}

// A flakyListener fails its first Accept.
type flakyListener struct {
	net.Listener
	once sync.Once
}

func (l *flakyListener) Accept() (conn net.Conn, err error) {
	if l.once.Do(func() { err = syscall.EMFILE }); err != nil {
		return nil, err
	}
	return l.Listener.Accept()
}

func TestOutlivesAFailedAcceptButNotAClosedListener(t *testing.T) {
	fake := newFake(t)
	listener, err := network.Listen(t.Context(), nil, fake.port)
	must(t, err)
	done := make(chan error, 1)
	go func() { done <- Serve(t.Context(), &flakyListener{Listener: listener}, fake, nil, testenv.Logger(t)) }()
	expectServing(t, fake.socket(t))
	must(t, listener.Close())
	if err := <-done; !errors.Is(err, net.ErrClosed) {
		t.Errorf("Serve returned %v", err)
	}
}

func TestAbandonedDownloadsAreBoundedAndEndWithTheirConnection(t *testing.T) {
	fake := newFake(t)
	fake.blobs = fstest.MapFS{"key": {Data: []byte("blob")}}
	fake.start(t)
	conn := fake.socket(t)
	for range maxDownloads {
		roundTrip(t, conn, message(callMessage, "beginBlobDownload", record(1, str("key"))))
	}
	expectException(t, conn, "beginBlobDownload", record(1, str("key")), 6, "8 downloads open")
	equal(t, fake.openBlobs.Load(), maxDownloads)
	must(t, conn.Close())
	for range 50 {
		conn := fake.socket(t)
		for range maxDownloads {
			roundTrip(t, conn, message(callMessage, "beginBlobDownload", record(1, str("key"))))
		}
		must(t, conn.Close())
	}
	testenv.Eventually(t, "the blobs to be closed", func() bool { return fake.openBlobs.Load() == 0 })
}
