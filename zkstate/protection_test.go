package zkstate

import (
	"errors"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/internal/testenv"
)

func password(current string) config.Config {
	return config.Config{config.ZooKeeperAuthPayload.Name: "storm:" + current}
}

func changing(previous, current string) config.Config {
	return config.Merge(password(current), config.Config{"gale.zookeeper.auth.payload.previous": "storm:" + previous})
}

// clientWith is a plain client that proves a password.
func clientWith(t *testing.T, conf config.Config, password string) *zk.Conn {
	t.Helper()
	plain := plainClient(t, conf)
	must(t, plain.AddAuth("digest", []byte("storm:"+password)))
	return plain
}

// readableBy splits the znodes that owner finds under root by whether other can read them.
func readableBy(t *testing.T, root string, owner, other *zk.Conn) (readable, closed []string) {
	t.Helper()
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		children, _, err := owner.Children(at)
		must(t, ignore(err, zk.ErrNoNode))
		for _, child := range children {
			queue = append(queue, path.Join(at, child))
		}
		_, _, err = other.Get(at)
		switch {
		case err == nil:
			readable = append(readable, at)
		case errors.Is(err, zk.ErrNoAuth):
			closed = append(closed, at)
		}
	}
	return readable, closed
}

func TestAPasswordClosesEveryZnodeEvenBelowAClosedRoot(t *testing.T) {
	conf := startWith(t, firstReleasesZnodes(t))
	root := config.ZooKeeperRoot.Get(conf)
	owner, stranger := clientWith(t, conf, "secret"), plainClient(t, conf)
	_, err := owner.SetACL(root, zk.DigestACL(zk.PermAll, "storm", "secret"), anyVersion)
	must(t, err)
	_, err = owner.SetACL(root+"/errors", slices.Concat(zk.WorldACL(zk.PermAll), zk.DigestACL(zk.PermAll, "storm", "secret")), anyVersion)
	must(t, err)

	lead(t, config.Merge(conf, password("secret")))
	if open, closed := readableBy(t, root, owner, stranger); len(open) > 0 || len(closed) < len(firstReleasesZnodes(t)) {
		t.Errorf("%q are open, and %q are closed", open, closed)
	}
}

func TestThePasswordIsChangedWithoutLockingAnyoneOut(t *testing.T) {
	conf := startWith(t)
	root := config.ZooKeeperRoot.Get(conf)
	withOld, withNew := clientWith(t, conf, "old"), clientWith(t, conf, "new")
	first := connect(t, conf, password("old"))
	must(t, campaign(t, first, 1).await(t, "a term", term.isOn).Create(t.Context(), oneWorker("id", 1, 1), nil))
	first.Close()
	oldWorker, newWorker := connect(t, conf, password("old")), connect(t, conf, password("new"))
	testenv.Eventually(t, "the new password to be refused", func() bool {
		err := newWorker.Health()
		return err != nil && strings.Contains(err.Error(), config.ZooKeeperAuthPayload.Name)
	})

	second := connect(t, conf, changing("old", "new"))
	campaign(t, second, 1).await(t, "a term", term.isOn)
	linkOf(t, newWorker)
	// Each worker knows one password, and closes what it creates to the other.
	must(t, oldWorker.ReportError(t.Context(), "id", "old", stats.ErrorReport{Text: "a"}))
	testenv.Eventually(t, "the new password to open every znode", func() bool {
		_, closed := readableBy(t, root, withOld, withNew)
		return len(closed) == 0
	})
	must(t, newWorker.ReportError(t.Context(), "id", "new", stats.ErrorReport{Text: "b"}))
	testenv.Eventually(t, "the old password to open every znode", func() bool {
		_, closed := readableBy(t, root, withNew, withOld)
		return len(closed) == 0
	})
	second.Close()

	lead(t, config.Merge(conf, password("new")))
	if open, _ := readableBy(t, root, withNew, withOld); len(open) > 0 {
		t.Errorf("the old password still opens %q", open)
	}
	reports, err := newWorker.Errors(t.Context(), "id", ErrorsKept)
	if len(reports) != 2 || err != nil {
		t.Errorf("got the errors %v, %v", reports, err)
	}
}

func TestSettingsThatWouldLeaveZnodesOpenAreRefused(t *testing.T) {
	folder := testenv.NewAuthority(t).Issue(t, "127.0.0.1", string(access.Node))
	// No server is named that could be dialled, should one of these be taken.
	secured := config.Config{config.TLSDir.Name: folder, config.ZooKeeperServers.Name: []string{"no..such..name"}}
	for _, c := range []struct {
		conf config.Config
		fix  string
	}{
		{nil, config.ZooKeeperAuthPayload.Name},
		{config.Config{config.ZooKeeperTLS.Name: true, config.Insecure.Name: true}, config.ZooKeeperAuthPayload.Name},
		{password("secret"), config.ZooKeeperTLS.Name},
		{config.Merge(password("secret"), config.Config{config.ZooKeeperTLS.Name: true, config.ZooKeeperRoot.Name: "/"}), config.ZooKeeperRoot.Name},
		{changing("", "secret"), "previous must be USER:PASSWORD"},
	} {
		client, err := Connect(t.Context(), config.Merge(secured, c.conf), testenv.Logger(t))
		if err == nil {
			client.Close()
		}
		if err == nil || !strings.Contains(err.Error(), c.fix) {
			t.Errorf("%v gave %v, which does not name %s", c.conf, err, c.fix)
		}
	}
}
