package keeper

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

// A sharedFolder is a store that the clusters of a test all name in gale.state.url.
type sharedFolder struct {
	t         *testing.T
	dir       string
	zooKeeper config.Config
}

func newSharedFolder(t *testing.T) sharedFolder { return sharedFolder{t, t.TempDir(), zktest.Start(t)} }

// supervisor returns a keeper of the cluster with that root in ZooKeeper, whose own folder is dir.
func (s sharedFolder) supervisor(root, dir string) *Keeper {
	conf := config.Merge(s.zooKeeper, config.Config{config.ZooKeeperRoot.Name: root, config.StateURL.Name: "file://" + s.dir})
	cluster, err := zkstate.Connect(s.t.Context(), conf, testenv.Logger(s.t))
	testenv.Must(s.t, err)
	s.t.Cleanup(cluster.Close)
	k, err := New(Setup{Dir: dir, Self: vault.Peer{Host: "host" + root}, Config: conf, Cluster: cluster})
	testenv.Must(s.t, err)
	s.t.Cleanup(k.remote.Close)
	return k
}

func putShared(t *testing.T, k *Keeper, id string) error {
	f, err := vault.Sum("1-1-1.tables", strings.NewReader("x"))
	testenv.Must(t, err)
	return k.store(t.Context(), target{k.shared, vault.State{Name: "orders", ID: id}, f.Name}, f, strings.NewReader("x"))
}

// listShared is what nimbus asks before it drops or restores a state that ZooKeeper does not know.
func listShared(t *testing.T, k *Keeper) ([]vault.Holding, error) {
	return k.serveStates(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/?shared=true", nil))
}

func expectOwner(t *testing.T, k *Keeper) {
	t.Helper()
	testenv.Must(t, putShared(t, k, "first"))
	holdings, err := listShared(t, k)
	if err != nil || len(holdings) != 1 || holdings[0].ID != "first" {
		t.Errorf("the store's owner finds %v, %v", holdings, err)
	}
}

func expectRefused(t *testing.T, k *Keeper, mention string) {
	t.Helper()
	_, listing := listShared(t, k)
	sweeping := (&sweeper{Keeper: k, shelf: k.shared}).pass(t.Context())
	for what, err := range map[string]error{"listing": listing, "sweeping": sweeping, "writing": putShared(t, k, "second")} {
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("%s gave %v, want an error with %q", what, err, mention)
		}
	}
}

func TestASharedStoreServesOnlyTheClusterThatUsedItFirst(t *testing.T) {
	store := newSharedFolder(t)
	production := store.supervisor("/production", t.TempDir())
	expectOwner(t, production)
	expectRefused(t, store.supervisor("/staging", t.TempDir()), "another cluster")
	expectOwner(t, store.supervisor("/production", t.TempDir()))
}

func TestAClusterKeepsItsStoreIfZooKeeperLosesItsData(t *testing.T) {
	store, disk := newSharedFolder(t), t.TempDir()
	before := store.supervisor("/before", disk)
	expectOwner(t, before)
	testenv.Must(t, before.shared.keepProof(t.Context()))

	after := store.supervisor("/emptied", disk)
	expectOwner(t, after)
	testenv.Must(t, after.shared.keepProof(t.Context()))
	expectOwner(t, store.supervisor("/emptied", t.TempDir()))
}

func TestAStoreWhoseMarkIsDeletedGoesToTheNextCluster(t *testing.T) {
	store := newSharedFolder(t)
	former, heir := store.supervisor("/former", t.TempDir()), store.supervisor("/heir", t.TempDir())
	expectOwner(t, former)
	testenv.Must(t, former.shared.keepProof(t.Context()))
	mark := filepath.Join(store.dir, markFile)
	testenv.Must(t, os.Truncate(mark, 5))
	expectRefused(t, heir, "is damaged")

	testenv.Must(t, os.Remove(mark))
	expectOwner(t, heir)
	expectRefused(t, former, "host/heir")
}

func TestEachReleasesMarkIsRead(t *testing.T) { testenv.PinRecord[ownerMark](t, "store-owner") }
