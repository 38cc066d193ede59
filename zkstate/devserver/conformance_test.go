package devserver_test

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
)

// TestConformance says what ZooKeeper does. GALE_TEST_ZOOKEEPER=real checks that against ZooKeeper itself.
func TestConformance(t *testing.T) {
	address := zktest.Address(zktest.Start(t))
	for name, test := range map[string]func(*fixture){
		"stats follow changes":                  statsFollowChanges,
		"nil data differs from empty":           nilDataDiffersFromEmpty,
		"refusals name their cause":             refusalsNameTheirCause,
		"paths hold only allowed characters":    pathsHoldOnlyAllowedCharacters,
		"sequences count creations":             sequencesCountCreations,
		"concurrent updates are not lost":       concurrentUpdatesAreNotLost,
		"a multi is one change":                 multiIsOneChange,
		"a failed multi leaves no trace":        failedMultiLeavesNoTrace,
		"an oversized request drops the line":   oversizedRequestDropsTheConnection,
		"digests guard nodes":                   digestsGuardNodes,
		"watches fire for their kind of change": watchesFireForTheirKindOfChange,
		"an event precedes the changed data":    eventPrecedesTheChangedData,
		"a session outlives its connection":     sessionOutlivesItsConnection,
		"closing removes ephemerals":            closingRemovesEphemerals,
		"silence expires a session":             silenceExpiresASession,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &fixture{T: t, address: address, root: "/" + name}
			f.zk = f.connect(address, longSession)
			f.create("", 0)
			test(f)
		})
	}
}

const longSession = 40 * time.Second

var open = zk.WorldACL(zk.PermAll)

// A fixture is one test's client and its own part of the tree.
type fixture struct {
	*testing.T
	address, root string
	zk            *zk.Conn
}

type silence struct{}

func (silence) Printf(string, ...any) {}

func (f *fixture) connect(address string, timeout time.Duration) *zk.Conn {
	f.Helper()
	conn, _, err := zk.Connect([]string{address}, timeout, zk.WithLogger(silence{}))
	f.want(err, nil)
	f.Cleanup(conn.Close)
	testenv.Eventually(f, "a session", func() bool { return conn.State() == zk.StateHasSession })
	return conn
}

func (f *fixture) want(got, want error) {
	f.Helper()
	if !errors.Is(got, want) {
		f.Fatalf("got error %v, want %v", got, want)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (f *fixture) create(path string, flags int32) string {
	f.Helper()
	created, err := f.zk.Create(f.root+path, []byte("first"), flags, open)
	f.want(err, nil)
	return created[len(f.root):]
}

func (f *fixture) set(path, data string) *zk.Stat {
	f.Helper()
	stat, err := f.zk.Set(f.root+path, []byte(data), -1)
	f.want(err, nil)
	return stat
}

func (f *fixture) delete(path string) {
	f.Helper()
	f.want(f.zk.Delete(f.root+path, -1), nil)
}

func (f *fixture) get(path string) (string, zk.Stat) {
	f.Helper()
	data, stat, err := f.zk.Get(f.root + path)
	f.want(err, nil)
	return string(data), *stat
}

func (f *fixture) children() []string {
	f.Helper()
	names, _, err := f.zk.Children(f.root)
	f.want(err, nil)
	return slices.Sorted(slices.Values(names))
}

func errorOf[T any](_ T, err error) error { return err }

func statsFollowChanges(f *fixture) {
	f.create("/a", 0)
	_, created := f.get("/a")
	f.equal("a new node", created, zk.Stat{
		Czxid: created.Czxid, Mzxid: created.Czxid, Pzxid: created.Czxid, Ctime: created.Ctime, Mtime: created.Ctime, DataLength: 5,
	})
	if age := time.Since(time.UnixMilli(created.Ctime)).Abs(); age > time.Hour {
		f.Errorf("a new node is %v old", age)
	}

	changed := f.set("/a", "second")
	f.create("/a/gone", 0)
	f.delete("/a/gone")
	f.create("/a/kept", 0)
	_, child := f.get("/a/kept")
	data, stat := f.get("/a")
	f.equal("data", data, "second")
	f.equal("a changed node", stat, zk.Stat{
		Czxid: created.Czxid, Mzxid: changed.Mzxid, Pzxid: child.Czxid, Ctime: created.Ctime, Mtime: changed.Mtime,
		Version: 1, Cversion: 3, DataLength: 6, NumChildren: 1,
	})
	if stat.Czxid >= stat.Mzxid || stat.Mzxid >= stat.Pzxid {
		f.Errorf("zxids do not grow: %+v", stat)
	}
	synced, err := f.zk.Sync(f.root)
	f.want(err, nil)
	f.equal("synced path", synced, f.root)
}

func nilDataDiffersFromEmpty(f *fixture) {
	for _, data := range [][]byte{nil, {}} {
		f.want(errorOf(f.zk.Set(f.root, data, -1)), nil)
		got, _, err := f.zk.Get(f.root)
		f.want(err, nil)
		f.equal("data", got, data)
	}
}

func refusalsNameTheirCause(f *fixture) {
	f.create("/ephemeral", zk.FlagEphemeral)
	missing := f.root + "/missing"
	f.want(errorOf(f.zk.Create(f.root, nil, 0, open)), zk.ErrNodeExists)
	f.want(errorOf(f.zk.Create("/", nil, 0, open)), zk.ErrNodeExists)
	f.want(errorOf(f.zk.Create(missing+"/child", nil, 0, open)), zk.ErrNoNode)
	f.want(errorOf(f.zk.Create(f.root+"/ephemeral/child", nil, 0, open)), zk.ErrNoChildrenForEphemerals)
	f.want(errorOf(f.zk.Create(missing, nil, 0, nil)), zk.ErrInvalidACL)
	f.want(errorOf(f.zk.Set(missing, nil, -1)), zk.ErrNoNode)
	f.want(errorOf(f.zk.Set(f.root, nil, 1)), zk.ErrBadVersion)
	f.want(f.zk.Delete(missing, -1), zk.ErrNoNode)
	f.want(f.zk.Delete(f.root, 1), zk.ErrBadVersion)
	f.want(f.zk.Delete(f.root, 0), zk.ErrNotEmpty)
	f.want(f.zk.Delete("/", -1), zk.ErrBadArguments)
	_, _, err := f.zk.Get(missing)
	f.want(err, zk.ErrNoNode)
	_, _, err = f.zk.Children(missing)
	f.want(err, zk.ErrNoNode)
	_, err = f.zk.CreateTTL(missing, nil, zk.FlagTTL, open, time.Minute)
	f.equal("a TTL node", err.Error(), "unknown error: -6")
}

// The client checks paths itself, except in a multi.
func pathsHoldOnlyAllowedCharacters(f *fixture) {
	for name, want := range map[string]error{
		"100% größe 語": nil, "...": nil,
		"": zk.ErrBadArguments, "..": zk.ErrBadArguments, "tab\t": zk.ErrBadArguments,
		"\ue000": zk.ErrBadArguments, "🌪": zk.ErrBadArguments, "\xff": zk.ErrBadArguments,
	} {
		if _, err := f.zk.Multi(&zk.CreateRequest{Path: f.root + "/" + name, Acl: open}); !errors.Is(err, want) {
			f.Errorf("creating %q gave %v, want %v", name, err, want)
		}
	}
}

func sequencesCountCreations(f *fixture) {
	f.equal("first", f.create("/n-", zk.FlagSequence), "/n-0000000000")
	f.delete(f.create("/plain", 0))
	f.equal("third", f.create("/m-", zk.FlagSequence|zk.FlagEphemeral), "/m-0000000002")
	f.equal("unnamed", f.create("/", zk.FlagSequence), "/0000000003")
}

func concurrentUpdatesAreNotLost(f *fixture) {
	const writers, each = 4, 25
	f.set("", "")
	var group sync.WaitGroup
	for range writers {
		conn := f.connect(f.address, longSession)
		group.Go(func() {
			for done := 0; done < each; {
				data, stat, err := conn.Get(f.root)
				if err == nil {
					_, err = conn.Set(f.root, append(data, 'x'), stat.Version)
				}
				if err == nil {
					done++
				} else if !errors.Is(err, zk.ErrBadVersion) {
					f.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	data, _ := f.get("")
	f.equal("updates", len(data), writers*each)
}

func multiIsOneChange(f *fixture) {
	f.create("/old", 0)
	results, err := f.zk.Multi(
		&zk.CreateRequest{Path: f.root + "/new", Acl: open},
		&zk.CreateRequest{Path: f.root + "/new/n", Acl: open, Flags: zk.FlagSequence},
		&zk.SetDataRequest{Path: f.root + "/new", Data: []byte("set")},
		&zk.CheckVersionRequest{Path: f.root + "/new", Version: 1},
		&zk.DeleteRequest{Path: f.root + "/old"},
	)
	f.want(err, nil)
	_, stat := f.get("/new")
	f.equal("results", results, []zk.MultiResponse{{String: f.root + "/new"}, {String: f.root + "/new/n0000000000"}, {Stat: &stat}, {}, {}})
	f.equal("zxid of the set", stat.Mzxid, stat.Czxid)
	f.equal("children", f.children(), []string{"new"})
}

func failedMultiLeavesNoTrace(f *fixture) {
	f.create("/old", 0)
	_, before := f.get("")
	watch := f.watchChildren(f.zk, "")
	results, err := f.zk.Multi(
		&zk.CreateRequest{Path: f.root + "/n", Acl: open, Flags: zk.FlagSequence},
		&zk.DeleteRequest{Path: f.root + "/old"},
		&zk.SetDataRequest{Path: f.root, Data: []byte("set")},
		&zk.CheckVersionRequest{Path: f.root, Version: 0},
		&zk.CreateRequest{Path: f.root + "/later", Acl: open},
	)
	f.want(err, zk.ErrBadVersion)
	f.want(results[2].Error, nil)
	f.want(results[3].Error, zk.ErrBadVersion)
	f.equal("a step after the failure", results[4].Error.Error(), "unknown error: -2")
	data, after := f.get("")
	f.equal("data", data, "first")
	f.equal("stat", after, before)
	f.equal("children", f.children(), []string{"old"})
	f.wantQuiet(f.zk, watch)
	f.equal("next sequence", f.create("/n", zk.FlagSequence), "/n0000000001")
}

func oversizedRequestDropsTheConnection(f *fixture) {
	const limit, headers = 1<<20 - 1, 20
	session := f.zk.SessionID()
	largest := bytes.Repeat([]byte("x"), limit-headers-len(f.root))
	f.want(errorOf(f.zk.Set(f.root, largest, -1)), nil)
	if _, err := f.zk.Set(f.root, append(largest, 'x'), -1); err == nil {
		f.Fatal("a request one byte over the limit was accepted")
	}
	f.awaitReply(f.zk)
	data, _ := f.get("")
	f.equal("stored bytes", len(data), len(largest))
	f.equal("session", f.zk.SessionID(), session)
}

func digestsGuardNodes(f *fixture) {
	private := f.root + "/private"
	f.want(errorOf(f.zk.Create(private, nil, 0, zk.AuthACL(zk.PermAll))), zk.ErrInvalidACL)
	f.want(f.zk.AddAuth("digest", []byte("owner:right")), nil)
	f.want(errorOf(f.zk.Create(private, nil, 0, zk.AuthACL(zk.PermAll))), nil)
	f.create("/private/child", 0)
	acl, _, err := f.zk.GetACL(private)
	f.want(err, nil)
	f.equal("ACL", acl, zk.DigestACL(zk.PermAll, "owner", "right"))

	other := f.connect(f.address, longSession)
	f.want(other.AddAuth("digest", []byte("owner:wrong")), nil)
	_, _, err = other.Get(private)
	f.want(err, zk.ErrNoAuth)
	_, _, err = other.Exists(private)
	f.want(err, nil)
	f.want(errorOf(other.Create(private+"/new", nil, 0, open)), zk.ErrNoAuth)
	f.want(other.Delete(private+"/child", -1), zk.ErrNoAuth)
	f.want(errorOf(other.SetACL(private, open, -1)), zk.ErrNoAuth)

	f.want(errorOf(f.zk.SetACL(private, open, 1)), zk.ErrBadVersion)
	f.want(errorOf(f.zk.SetACL(private, zk.WorldACL(zk.PermRead), 0)), nil)
	_, stat, err := other.Get(private)
	f.want(err, nil)
	f.equal("ACL version", stat.Aversion, int32(1))
	f.want(errorOf(other.Set(private, nil, -1)), zk.ErrNoAuth)
}
