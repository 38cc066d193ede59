package nimbus_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

func (d *daemon) createBlob(key, contents string) error {
	return d.CreateBlob(d.t.Context(), key, thriftapi.BlobSettings{}, strings.NewReader(contents))
}

func (d *daemon) updateBlob(key, contents string) error {
	return d.UpdateBlob(d.t.Context(), key, strings.NewReader(contents))
}

// expectBlob asks this very daemon, whether or not it leads.
func (d *daemon) expectBlob(key, want string) {
	d.t.Helper()
	var got bytes.Buffer
	must(d.t, thriftapi.DownloadFrom(d.t.Context(), d.conf, d.address(), key, &got))
	if got.String() != want {
		d.t.Errorf("%s has %.40q, want %.40q", key, &got, want)
	}
}

func (d *daemon) describeBlob(key string) thriftapi.BlobInfo {
	d.t.Helper()
	info, err := d.DescribeBlob(d.t.Context(), key)
	must(d.t, err)
	return info
}

func (d *daemon) contentsFiles() []string {
	paths, err := filepath.Glob(d.path("blobs", "contents", "*", "*"))
	must(d.t, err)
	return paths
}

// awaitOnDisk waits until the daemon has just these contents, and a record that names each.
func (d *daemon) awaitOnDisk(want ...string) {
	d.t.Helper()
	slices.Sort(want)
	testenv.Eventually(d.t, fmt.Sprintf("the contents %.20q alone", want), func() bool {
		var records []byte
		paths, _ := filepath.Glob(d.path("blobs", "records", "*.json"))
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			records = append(records, text...)
		}
		var got []string
		for _, path := range d.contentsFiles() {
			text, _ := os.ReadFile(path)
			got = append(got, string(text))
			if !bytes.Contains(records, []byte(filepath.Base(filepath.Dir(path)))) {
				return false
			}
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
}

// again starts a nimbus on the folder of one that has stopped.
func (c *cluster) again(d *daemon) *daemon {
	c.t.Helper()
	return c.nimbus(config.Config{config.LocalDir.Name: config.LocalDir.Get(d.conf)})
}

func expectRefusal(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func TestABlobIsCreatedUpdatedAndDeleted(t *testing.T) {
	c := newCluster(t)
	d := c.nimbus(config.Config{config.MaxBlobs.Name: 2, config.MaxUploadMB.Name: 1})
	large := strings.Repeat(rand.Text(), 30_000)
	must(t, errors.Join(d.createBlob("k", large), d.createBlob("empty", "")))
	d.expectBlob("k", large)
	d.expectBlob("empty", "")
	first := d.describeBlob("k").Version

	expectRefusal(t, d.createBlob("k", "x"), thriftapi.ErrKeyExists, "storm blobstore update")
	expectRefusal(t, d.createBlob("third", "x"), nil, config.MaxBlobs.Name)
	expectRefusal(t, d.createBlob("../k", "x"), nil, "cannot be a blob's key")
	expectRefusal(t, d.updateBlob("other", "x"), thriftapi.ErrKeyNotFound, "other")
	expectRefusal(t, d.updateBlob("k", large+large), nil, config.MaxUploadMB.Name)
	broken := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	expectRefusal(t, d.UpdateBlob(t.Context(), "k", broken), io.ErrUnexpectedEOF, "reading")
	for _, key := range []string{"", "..", "../lock", thriftapi.ContentsPrefix + "..-contents"} {
		expectRefusal(t, d.Download(t.Context(), key, io.Discard), thriftapi.ErrKeyNotFound, "")
		expectRefusal(t, d.DeleteBlob(t.Context(), key), thriftapi.ErrKeyNotFound, "")
	}
	d.expectBlob("k", large)

	must(t, d.updateBlob("k", "small"))
	second := d.describeBlob("k").Version
	d.awaitOnDisk("", "small")
	must(t, d.updateBlob("k", large))
	if again := d.describeBlob("k").Version; second == first || again != first {
		t.Errorf("the versions were %d, %d and %d", first, second, again)
	}

	must(t, d.DeleteBlob(t.Context(), "k"))
	expectRefusal(t, d.DeleteBlob(t.Context(), "k"), thriftapi.ErrKeyNotFound, "")
	must(t, d.createBlob("k", "anew"))
	d.awaitOnDisk("", "anew")
	if left := d.files("inbox"); len(left) > 0 {
		t.Errorf("the inbox still has %v", left)
	}
}

func TestReadersSeeOnlyWholeVersionsWhileWritersRace(t *testing.T) {
	c := newCluster(t)
	d := c.nimbus()
	const size = 600_000
	var racing sync.WaitGroup
	var created testenv.List[error]
	for _, letter := range []string{"a", "b", "c"} {
		own := &daemon{Client: d.dial(), t: t, conf: d.conf}
		racing.Go(func() {
			created.Add(own.createBlob("k", strings.Repeat(letter, size)))
			for range 4 {
				var got bytes.Buffer
				err := errors.Join(own.updateBlob("k", strings.Repeat(letter, size)), own.Download(t.Context(), "k", &got))
				if err != nil || got.Len() != size || bytes.Count(got.Bytes(), got.Bytes()[:1]) != size {
					t.Errorf("read %d bytes, or mixed ones: %v", got.Len(), err)
				}
			}
		})
	}
	racing.Wait()
	if winners := slices.DeleteFunc(created.All(), func(err error) bool { return err != nil }); len(winners) != 1 {
		t.Errorf("%d callers created the blob", len(winners))
	}
}

func TestABlobOutlivesItsLeaderWithItsVersion(t *testing.T) {
	c := newCluster(t)
	leader, standby := c.nimbus(), c.nimbus()
	testenv.Eventually(t, "the standby to register", func() bool {
		replicas, err := c.state.BlobReplicas(t.Context(), zkstate.Nimbus{})
		return err == nil && len(replicas.Peers) == 2
	})
	leader.submit("t", 1)
	jar := thriftapi.BlobKey(c.topology("t").ID, launch.JarFile)
	must(t, errors.Join(leader.createBlob("k", "one"), leader.updateBlob("k", "two")))
	before := []thriftapi.BlobInfo{leader.describeBlob("k"), leader.describeBlob(jar)}
	leader.stop()

	standby.Client = standby.dial()
	standby.expectBlob("k", "two")
	if after := []thriftapi.BlobInfo{standby.describeBlob("k"), standby.describeBlob(jar)}; !reflect.DeepEqual(after, before) {
		t.Errorf("%v has become %v", before, after)
	}
}

func TestANimbusThatWasAwayCatchesUpAndRevivesNothing(t *testing.T) {
	c := newCluster(t)
	leader, away := c.nimbus(), c.nimbus()
	must(t, errors.Join(leader.createBlob("kept", "old"), leader.createBlob("deleted", "x")))
	away.awaitOnDisk("old", "x")
	away.stop()
	must(t, errors.Join(leader.updateBlob("kept", "new"), leader.DeleteBlob(t.Context(), "deleted")))

	back := c.again(away)
	back.expectBlob("kept", "new")
	back.awaitOnDisk("new")
	if keys, err := leader.BlobKeys(t.Context()); !slices.Equal(keys, []string{"kept"}) {
		t.Errorf("the keys are %q, %v", keys, err)
	}
}

func TestAWipedZooKeeperLosesNoBlob(t *testing.T) {
	c := newCluster(t)
	current, stale := c.nimbus(), c.nimbus()
	must(t, errors.Join(current.createBlob("kept", "old"), current.createBlob("deleted", "x")))
	stale.awaitOnDisk("old", "x")
	stale.stop()
	must(t, errors.Join(current.updateBlob("kept", "new"), current.DeleteBlob(t.Context(), "deleted")))
	current.stop()

	// The nimbus that knows least comes back first, and leads.
	c.conf = config.Merge(c.conf, config.Config{config.ZooKeeperRoot.Name: "/" + rand.Text()})
	c.state = c.connect()
	stale = c.again(stale)
	stale.expectBlob("kept", "old")
	current = c.again(current)
	stale.awaitOnDisk("new")
	current.expectBlob("kept", "new")

	// Now the znode goes, and then is damaged, under running daemons.
	conn, err := zktest.Connect(c.conf)
	must(t, err)
	defer conn.Close()
	znode := config.ZooKeeperRoot.Get(c.conf) + "/blobs/kept"
	before, _, err := conn.Get(znode)
	must(t, err)
	awaitRecord := func() {
		testenv.Eventually(t, "the record to be back", func() bool {
			now, _, _ := conn.Get(znode)
			return bytes.Equal(now, before)
		})
	}
	must(t, conn.Delete(znode, -1))
	awaitRecord()
	_, err = conn.Set(znode, []byte("{"), -1)
	must(t, err)
	awaitRecord()
}

func TestADamagedCopyIsNeverServedAndIsMended(t *testing.T) {
	c := newCluster(t)
	leader, standby := c.nimbus(), c.nimbus()
	must(t, leader.createBlob("k", "sound"))
	standby.awaitOnDisk("sound")
	must(t, os.WriteFile(leader.contentsFiles()[0], []byte("rotten"), 0o600))
	testenv.Eventually(t, "the leader to count two copies", func() bool {
		copies, _ := leader.BlobCopies(t.Context(), "k")
		return copies == 2
	})
	leader.expectBlob("k", "sound")

	standby.stop()
	must(t, os.Remove(leader.contentsFiles()[0]))
	expectRefusal(t, leader.Download(t.Context(), "k", io.Discard), nil, "storm blobstore update")
	_, err := leader.Cluster(t.Context())
	must(t, errors.Join(err, leader.updateBlob("k", "anew")))
	leader.expectBlob("k", "anew")
}

func TestATopologyNeedsItsBlobsAndAnUpgradedSupervisor(t *testing.T) {
	c := newCluster(t)
	c.supervisor("old", 1, 2)
	d := c.nimbus()
	s := d.submission("t", 2)
	s.Config[config.BlobMap.Name] = map[string]any{"k": nil}
	err := d.Submit(t.Context(), s)
	expectRefusal(t, err, thriftapi.ErrInvalidTopology, `"k", which does not exist`)
	expectRefusal(t, err, thriftapi.ErrInvalidTopology, "no supervisor can fetch blobs")

	state := c.connect()
	c.background(func(ctx context.Context) {
		_ = state.RegisterSupervisor(ctx, zkstate.Supervisor{ID: "new", Host: "new", Ports: []int{1}, Platform: platform, FetchesBlobs: true})
	})
	testenv.Eventually(t, "the supervisor to register", func() bool { return len(c.read().Supervisors) == 2 })
	must(t, errors.Join(d.createBlob("k", "x"), d.Submit(t.Context(), s)))
	if workers := c.topology("t").Assignment.Workers; len(workers) != 1 || workers[0].Host != "new" {
		t.Errorf("it runs on %v", workers)
	}
	if status := d.summary("t").SchedulerStatus; !strings.Contains(status, "can fetch blobs") {
		t.Errorf("its status is %q", status)
	}

	jar := thriftapi.BlobKey(c.topology("t").ID, launch.JarFile)
	expectRefusal(t, d.DeleteBlob(t.Context(), "k"), thriftapi.ErrBlobInUse, "by t")
	expectRefusal(t, d.DeleteBlob(t.Context(), jar), thriftapi.ErrBlobInUse, "by t")
	expectRefusal(t, d.updateBlob(jar, "x"), nil, "--replace")
	missing := thriftapi.Rebalancing{Config: config.Config{config.BlobMap.Name: map[string]any{"other": nil}}}
	expectRefusal(t, d.Rebalance(t.Context(), "t", missing), thriftapi.ErrInvalidTopology, `"other", which does not exist`)

	must(t, d.Kill(t.Context(), "t", new(time.Duration(0))))
	c.awaitRemoval("t")
	must(t, d.DeleteBlob(t.Context(), "k"))
}

func TestABlobCannotBeDeletedUnderASubmission(t *testing.T) {
	c := newCluster(t)
	stored, resume := make(chan struct{}), make(chan struct{})
	d := c.nimbusLogging(hooked(t, map[string]func(){"stored a topology's files": func() {
		close(stored)
		<-resume
	}}))
	must(t, d.createBlob("k", "x"))
	s := d.submission("t", 1)
	s.Config[config.BlobMap.Name] = map[string]any{"k": nil}
	other, submitted := d.dial(), make(chan error, 1)
	go func() { submitted <- d.Submit(t.Context(), s) }()
	<-stored
	expectRefusal(t, other.DeleteBlob(t.Context(), "k"), thriftapi.ErrBlobInUse, "being submitted")
	close(resume)
	must(t, <-submitted)
}

func TestTheSampleOfStoredBlobsOpens(t *testing.T) {
	c := newCluster(t)
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "nimbus"), os.DirFS("testdata")))
	d := c.nimbus(config.Config{config.LocalDir.Name: dir})
	d.expectBlob("banned.txt", "gust\nstorm\n")
	want := thriftapi.BlobInfo{Version: 1022580480331532742, BlobSettings: thriftapi.BlobSettings{
		ACL: []blob.Rule{{Everyone: true, Access: 1}, {User: "ann", Access: 7}}, ReplicationFactor: 3,
	}}
	if got := d.describeBlob("banned.txt"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}

	// A znode has the same bytes as the file.
	conn, err := zktest.Connect(c.conf)
	must(t, err)
	defer conn.Close()
	for _, key := range []string{"banned.txt", "gone"} {
		sample, err := os.ReadFile(fmt.Sprintf("testdata/blobs/records/%x.json", sha256.Sum256([]byte(key))))
		must(t, err)
		testenv.Eventually(t, "the record of "+key, func() bool {
			znode, _, _ := conn.Get(config.ZooKeeperRoot.Get(c.conf) + "/blobs/" + key)
			return bytes.Equal(znode, sample)
		})
	}
}

func TestRecordsOfDeletionsDoNotPileUpAndAForgottenOneStillCounts(t *testing.T) {
	const kept = 1000
	c := newCluster(t)
	away := c.nimbus()
	must(t, errors.Join(away.createBlob("deleted", "x"), away.createBlob("kept", "y")))
	away.stop()
	other := c.nimbus()
	other.Client = other.dial()
	must(t, other.DeleteBlob(t.Context(), "deleted"))
	other.stop()

	// A third nimbus brings so many later deletions that the first is forgotten.
	dir, now := t.TempDir(), time.Now().UnixMicro()
	records := filepath.Join(dir, "nimbus", "blobs", "records")
	pathOf := func(key string) string {
		return filepath.Join(records, fmt.Sprintf("%x.json", sha256.Sum256([]byte(key))))
	}
	must(t, os.MkdirAll(records, 0o700))
	for serial := 1; serial <= kept; serial++ {
		record := fmt.Appendf(nil, `{"version":1,"key":"%d","serial":%d,"deleted":true}`, serial, now+int64(serial))
		must(t, os.WriteFile(pathOf(fmt.Sprint(serial)), record, 0o600))
	}
	d := c.nimbus(config.Config{config.LocalDir.Name: dir})
	must(t, errors.Join(d.createBlob("k", "x"), d.DeleteBlob(t.Context(), "k")))
	// Sharing a thousand records takes a loaded machine more than the usual patience.
	sharing, cancel := context.WithTimeout(t.Context(), 5*testenv.Patience)
	defer cancel()
	err := testenv.Poll(sharing, func() bool {
		shared, err := c.state.Blobs(t.Context())
		_, absence := os.Stat(pathOf("1"))
		return err == nil && len(shared) == kept+len([]string{"kept", "@forgotten"}) && shared["1"].Serial == 0 && absence != nil
	})
	if err != nil {
		t.Fatalf("waiting for the oldest deletion to go: %v", err)
	}

	back := c.again(away)
	back.awaitOnDisk("y")
	if keys, err := d.BlobKeys(t.Context()); !slices.Equal(keys, []string{"kept"}) {
		t.Errorf("the keys are %q, %v", keys, err)
	}
}

func TestABadArchiveIsRefusedOnlyWhereItWouldBeUnpacked(t *testing.T) {
	c := newCluster(t)
	d := c.nimbus()
	emptyTar := strings.Repeat("\x00", 1024)
	must(t, errors.Join(d.createBlob("k.tar", "text"), d.createBlob("plain.tar", "text")))
	submit := func() error {
		s := d.submission("t", 1)
		s.Config[config.BlobMap.Name] = map[string]any{"k.tar": map[string]any{"uncompress": true}, "plain.tar": nil}
		return d.Submit(t.Context(), s)
	}
	expectRefusal(t, submit(), thriftapi.ErrInvalidTopology, `"k.tar": the archive cannot be unpacked`)
	must(t, d.updateBlob("k.tar", emptyTar))
	must(t, submit())

	expectRefusal(t, d.updateBlob("k.tar", "text"), nil, "stays as it was, since t unpacks it")
	d.expectBlob("k.tar", emptyTar)
	must(t, d.updateBlob("plain.tar", "more text"))
}
