package devserver_test

import (
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/testenv"
)

func (f *fixture) watchData(conn *zk.Conn, path string) <-chan zk.Event {
	f.Helper()
	_, _, events, err := conn.GetW(f.root + path)
	f.want(err, nil)
	return events
}

func (f *fixture) watchExistence(conn *zk.Conn, path string) <-chan zk.Event {
	f.Helper()
	_, _, events, err := conn.ExistsW(f.root + path)
	f.want(err, nil)
	return events
}

func (f *fixture) watchChildren(conn *zk.Conn, path string) <-chan zk.Event {
	f.Helper()
	_, _, events, err := conn.ChildrenW(f.root + path)
	f.want(err, nil)
	return events
}

func (f *fixture) wantEvent(events <-chan zk.Event, want zk.EventType) {
	f.Helper()
	select {
	case event := <-events:
		f.equal("event at "+event.Path, event.Type, want)
	case <-time.After(testenv.Patience):
		f.Fatalf("no %v", want)
	}
}

// wantQuiet needs no pause: an event for an earlier change would come before a later reply.
func (f *fixture) wantQuiet(conn *zk.Conn, watches ...<-chan zk.Event) {
	f.Helper()
	f.awaitReply(conn)
	for _, events := range watches {
		if len(events) > 0 {
			f.Errorf("unexpected %+v", <-events)
		}
	}
}

func (f *fixture) awaitReply(conn *zk.Conn) {
	f.Helper()
	testenv.Eventually(f, "a reply", func() bool { return errorOf(conn.Sync(f.root)) == nil })
}

func watchesFireForTheirKindOfChange(f *fixture) {
	watcher := f.connect(f.address, longSession)
	existence, siblings, parent := f.watchExistence(watcher, "/a"), f.watchChildren(watcher, ""), f.watchData(watcher, "")
	f.create("/a", 0)
	f.wantEvent(existence, zk.EventNodeCreated)
	f.wantEvent(siblings, zk.EventNodeChildrenChanged)

	data, children, siblings := f.watchData(watcher, "/a"), f.watchChildren(watcher, "/a"), f.watchChildren(watcher, "")
	f.set("/a", "second")
	f.wantEvent(data, zk.EventNodeDataChanged)
	f.wantQuiet(watcher, children, siblings)

	existence = f.watchExistence(watcher, "/a")
	f.delete("/a")
	f.wantEvent(existence, zk.EventNodeDeleted)
	f.wantEvent(children, zk.EventNodeDeleted)
	f.wantEvent(siblings, zk.EventNodeChildrenChanged)
	f.wantQuiet(watcher, parent)
}

func eventPrecedesTheChangedData(f *fixture) {
	watcher := f.connect(f.address, longSession)
	for range 100 {
		events := f.watchData(watcher, "")
		f.set("", "again")
		f.awaitReply(watcher)
		f.equal("events before the next reply", len(events), 1)
	}
}

func sessionOutlivesItsConnection(f *fixture) {
	for _, path := range []string{"/changed", "/deleted", "/childless", "/untouched"} {
		f.create(path, 0)
	}
	proxy := testenv.StartProxy(f, f.address)
	roamer := f.connect(proxy.Address(), longSession)
	session := roamer.SessionID()
	f.want(errorOf(roamer.Create(f.root+"/ephemeral", nil, zk.FlagEphemeral, open)), nil)
	changed, deleted, orphaned := f.watchData(roamer, "/changed"), f.watchData(roamer, "/deleted"), f.watchChildren(roamer, "/childless")
	created, siblings := f.watchExistence(roamer, "/created"), f.watchChildren(roamer, "")
	untouched, barren, absent := f.watchData(roamer, "/untouched"), f.watchChildren(roamer, "/untouched"), f.watchExistence(roamer, "/untouched/a")

	proxy.Refuse()
	f.set("/changed", "second")
	f.delete("/deleted")
	f.delete("/childless")
	f.create("/created", 0)
	proxy.Restore()

	f.wantEvent(changed, zk.EventNodeDataChanged)
	f.wantEvent(deleted, zk.EventNodeDeleted)
	f.wantEvent(orphaned, zk.EventNodeDeleted)
	f.wantEvent(created, zk.EventNodeCreated)
	f.wantEvent(siblings, zk.EventNodeChildrenChanged)
	f.wantQuiet(roamer, untouched, barren, absent)
	_, stat := f.get("/ephemeral")
	f.equal("owner", stat.EphemeralOwner, session)
	f.equal("session", roamer.SessionID(), session)

	f.set("/untouched", "second")
	f.create("/untouched/a", 0)
	f.wantEvent(untouched, zk.EventNodeDataChanged)
	f.wantEvent(barren, zk.EventNodeChildrenChanged)
	f.wantEvent(absent, zk.EventNodeCreated)
}

func closingRemovesEphemerals(f *fixture) {
	f.create("/mine", zk.FlagEphemeral)
	leaver := f.connect(f.address, longSession)
	f.want(errorOf(leaver.Create(f.root+"/ephemeral", nil, zk.FlagEphemeral, open)), nil)
	f.want(errorOf(leaver.Create(f.root+"/lasting", nil, 0, open)), nil)
	ephemeral := f.watchData(f.zk, "/ephemeral")
	leaver.Close()
	f.wantEvent(ephemeral, zk.EventNodeDeleted)
	f.equal("children", f.children(), []string{"lasting", "mine"})
}

func silenceExpiresASession(f *fixture) {
	const timeout = 5 * time.Second
	// The idler was last heard before the victim was, but for its pings.
	idler := f.connect(f.address, timeout)
	f.want(errorOf(idler.Create(f.root+"/idler", nil, zk.FlagEphemeral, open)), nil)
	proxy := testenv.StartProxy(f, f.address)
	victim := f.connect(proxy.Address(), timeout)
	session := victim.SessionID()
	f.want(errorOf(victim.Create(f.root+"/victim", nil, zk.FlagEphemeral, open)), nil)
	ephemeral := f.watchData(f.zk, "/victim")
	lastHeard := time.Now()
	lost := f.watchData(victim, "")

	proxy.Freeze()
	f.wantEvent(ephemeral, zk.EventNodeDeleted)
	if silence := time.Since(lastHeard); silence < timeout {
		f.Errorf("expired after %v of %v", silence, timeout)
	}
	proxy.Restore()
	f.wantEvent(lost, zk.EventNotWatching)
	f.awaitReply(victim)
	if victim.SessionID() == session {
		f.Error("an expired session was resumed")
	}
	f.equal("children", f.children(), []string{"idler"})
}
