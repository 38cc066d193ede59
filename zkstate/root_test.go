package zkstate

import (
	"crypto/rand"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/gzipped"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
)

// znodes are data by path below the root.
type znodes map[string][]byte

func plainClient(t *testing.T, conf config.Config) *zk.Conn {
	t.Helper()
	plain, err := zktest.Connect(conf)
	must(t, err)
	t.Cleanup(plain.Close)
	return plain
}

// startWith gives the test a root of its own that holds these znodes, open to all.
func startWith(t *testing.T, layers ...znodes) config.Config {
	t.Helper()
	t.Parallel()
	root := "/" + rand.Text()
	conf := config.Merge(zooKeeper, config.Config{config.ZooKeeperRoot.Name: root})
	plain := plainClient(t, conf)
	all := znodes{"": nil}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	for _, at := range slices.Sorted(maps.Keys(all)) {
		_, err := plain.Create(path.Join(root, at), all[at], zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		must(t, err)
	}
	return conf
}

func firstReleasesZnodes(t *testing.T) znodes {
	t.Helper()
	left, files := znodes{}, os.DirFS(testenv.SamplePath("v1/cluster/znodes"))
	must(t, fs.WalkDir(files, ".", func(at string, _ fs.DirEntry, err error) error {
		if at != "." {
			left[at], _ = fs.ReadFile(files, at) // a folder has none
		}
		return err
	}))
	return left
}

var (
	thriftRecord = gzipped.Pack([]byte("\x0b\x00\x01\x00\x00\x00\x05words\x00"))
	stormsLeader = znodes{"leader-lock": nil, "leader-lock/_c_5d41402a-latch-0000000000": []byte("master:6627")}
)

func TestARootThatIsNotGalesIsRefused(t *testing.T) {
	for name, layers := range map[string][]znodes{
		"Storm's leader":                        {stormsLeader},
		"a stopped Storm's topology":            {{"storms": nil, "storms/words-1-1": thriftRecord}},
		"a Storm's supervisor":                  {{"supervisors": nil, "supervisors/a": thriftRecord}},
		"a stopped Storm without topologies":    {{"storms": {7}, "assignments": {7}}},
		"another program's":                     {{"brokers": nil}},
		"Storm's, after Gale has led beside it": {firstReleasesZnodes(t), {"epoch": nil}, stormsLeader},
	} {
		t.Run(name, func(t *testing.T) {
			conf := startWith(t, layers...)
			c := connect(t, conf)
			testenv.Eventually(t, "a verdict", func() bool {
				err := c.Health()
				return err == nil || strings.Contains(err.Error(), config.ZooKeeperRoot.Name)
			})
			if c.Health() == nil {
				t.Fatal("the root was taken")
			}
			if err := c.RegisterSupervisor(t.Context(), Supervisor{ID: "s"}); err == nil {
				t.Error("a supervisor was not told")
			}
		})
	}
}

func TestARootOfGalesIsTakenEvenIfDamaged(t *testing.T) {
	const id = "words-1-1798379811"
	left := firstReleasesZnodes(t)
	for name, layers := range map[string][]znodes{
		"empty":                      {},
		"with an operator's note":    {{"": []byte("for Gale")}},
		"only a supervisor has run":  {{"assignments": nil, "supervisors": nil}},
		"the first release's":        {left},
		"a damaged topology":         {left, {"storms/" + id: []byte("{\"vers")}},
		"a damaged assignment":       {left, {"assignments/" + id: thriftRecord}},
		"every record damaged":       {left, {"epoch": nil, "storms/" + id: nil, "assignments/" + id: thriftRecord}},
		"a later release's folder":   {{"epoch": nil, "novel": nil}},
		"a damaged place in a queue": {{"epoch": nil, "leader-lock": nil, "leader-lock/nimbus-0000000000": {7}}},
	} {
		t.Run(name, func(t *testing.T) { lead(t, startWith(t, layers...)) })
	}
}
