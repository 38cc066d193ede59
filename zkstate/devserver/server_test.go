package devserver

import (
	"bytes"
	"errors"
	"net"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
)

// exposedListener only claims an address: no test opens one that other machines can reach.
type exposedListener struct {
	net.Listener
	closed bool
}

func (*exposedListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 2181} }
func (l *exposedListener) Close() error { l.closed = true; return nil }

func TestServeRefusesAListenerBeyondLoopback(t *testing.T) {
	listener := new(exposedListener)
	err := Serve(t.Context(), listener, testenv.Logger(t))
	if err == nil || !strings.Contains(err.Error(), "0.0.0.0:2181") || !listener.closed {
		t.Errorf("got %v, and closed is %v", err, listener.closed)
	}
}

// recorder stands in for a connection.
type recorder struct {
	client
	frames []message
	hungUp bool
}

func newRecorder() *recorder {
	r := new(recorder)
	r.client = client{
		send:    func(m message) { r.frames = append(r.frames, m) },
		hangUp:  func() { r.hungUp = true },
		watches: newWatches(),
	}
	return r
}

func attached(t *testing.T, s *state, h handshake) *recorder {
	t.Helper()
	r := newRecorder()
	if err := s.attach(&r.client, h, time.Time{}); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTimeoutsAreClamped(t *testing.T) {
	for asked, want := range map[int32]time.Duration{-1: shortestTimeout, 5000: 5 * time.Second, 120_000: longestTimeout} {
		s := newState(time.Now())
		r := attached(t, s, handshake{timeoutMillis: asked})
		if expired := s.expire(time.Time{}.Add(want)); len(expired) != 0 {
			t.Errorf("a session that asked for %d ms did not last %v", asked, want)
		}
		if expired := s.expire(time.Time{}.Add(want + 1)); len(expired) != 1 || !r.hungUp {
			t.Errorf("a session that asked for %d ms outlasted %v", asked, want)
		}
	}
}

func TestResumingASessionNeedsItsPasswordAndEndsItsOldConnection(t *testing.T) {
	s := newState(time.Now())
	old := attached(t, s, handshake{})
	if s.attach(&newRecorder().client, handshake{sessionID: old.session.id}, time.Time{}) == nil || old.hungUp {
		t.Fatal("a session was resumed without its password")
	}
	attached(t, s, handshake{sessionID: old.session.id, password: old.session.password})
	if !old.hungUp || s.handle(&old.client, 1, request{op: opPing}, time.Time{}) {
		t.Error("the old connection is still served")
	}
}

func TestAClientOfAnEarlierServerGetsNoAnswer(t *testing.T) {
	r := newRecorder()
	if err := newState(time.Now()).attach(&r.client, handshake{lastZxidSeen: 7}, time.Time{}); err == nil || len(r.frames) != 0 {
		t.Errorf("got %v and %d frames", err, len(r.frames))
	}
}

func TestAWatchFiresOnce(t *testing.T) {
	s := newState(time.Now())
	r := attached(t, s, handshake{})
	set := request{op: opSetData, path: "/", version: anyVersion}
	for _, step := range []request{{op: opGetData, path: "/", watch: true}, set, set} {
		s.handle(&r.client, 1, step, time.Time{})
	}
	const handshakes, replies, events = 1, 3, 1
	if len(r.frames) != handshakes+replies+events {
		t.Errorf("got %d frames", len(r.frames))
	}
}

func TestFalseLengthsAreMalformed(t *testing.T) {
	if _, err := readFrame(bytes.NewReader(message{}.length(maxRequestBytes + 1))); !errors.Is(err, errMalformed) {
		t.Errorf("a long frame gave %v", err)
	}
	for name, frame := range map[string]message{
		"long path":     header(opSync).int32(1 << 30),
		"negative path": header(opSync).int32(-2),
		"long list":     header(opSetWatches).int64(0).int32(1 << 30),
		"nested multi":  header(opMulti).multiHeader(opMulti, false, -1),
		"endless multi": header(opMulti),
	} {
		if _, _, err := decodeRequest(frame); !errors.Is(err, errMalformed) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func header(op opcode) message { return message{}.int32(1).int32(int32(op)) }

func (m message) creation(path string, flags int32) message {
	return m.string(path).bytes([]byte("data")).acl([]grant{{mayDoAll, anyone}}).int32(flags)
}

// FuzzRequests feeds a stream of frames through the decoder and the state, which must keep its tree whole.
func FuzzRequests(f *testing.F) {
	parent := message{}.bytes(header(opCreate).creation("/a", 0))
	for _, seed := range []message{
		header(opCreate).creation("/a/", flagEphemeral|flagSequence),
		header(opDelete).string("/a").int32(anyVersion),
		header(opSetData).string("/a").bytes(nil).int32(0),
		header(opExists).string("/b").bool(true),
		header(opGetChildren).string("/").bool(true),
		header(opSetACL).string("/a").acl([]grant{{mayRead, identity{"digest", "u:x"}}}).int32(0),
		header(opSetAuth).int32(0).string("digest").string("u:p"),
		header(opSetWatches).int64(0).length(1).string("/a").length(0).length(1).string("/b"),
		header(opMulti).multiHeader(opCreate, false, -1).creation("/a/b", flagEphemeral).
			multiHeader(opCheck, false, -1).string("/a").int32(9).multiHeader(opError, true, -1),
		header(opClose),
	} {
		f.Add(bytes.Clone(parent.bytes(seed)))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		_, _ = decodeHandshake(stream)
		s := newState(time.Now())
		r := attached(t, s, handshake{})
		for frames := bytes.NewReader(stream); ; {
			frame, err := readFrame(frames)
			if err != nil {
				break
			}
			if xid, request, err := decodeRequest(frame); err == nil {
				s.handle(&r.client, xid, request, time.Time{})
			}
		}
		s.expire(time.Now())
		checkTree(t, s.tree)
	})
}

func checkTree(t *testing.T, nodes tree) {
	t.Helper()
	listed := 0
	for name, node := range nodes {
		if node.owner != 0 {
			t.Errorf("%q outlived its session", name)
		}
		for child := range node.children {
			listed++
			if nodes[path.Join(name, child)] == nil {
				t.Errorf("%q lists %q, which does not exist", name, child)
			}
		}
	}
	if listed != len(nodes)-1 {
		t.Errorf("%d nodes hang from a parent, of %d", listed, len(nodes)-1)
	}
}
