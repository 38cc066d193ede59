//go:build linux

package test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/thriftapi"
)

func TestEachReleasesFilesOpenWhole(t *testing.T) {
	testenv.PinRecord[launch.Worker](t, "worker")
	testenv.PinRecord[launch.Client](t, "client")
	testenv.PinRecord[nodeapi.Report](t, "report")
	testenv.PinRecord[manifest.Manifest](t, "manifest")
}

// restore stops a cluster of one supervisor, and starts it on what a sample's cluster left.
func (o *operator) restore(sample string) {
	o.Helper()
	left := func(folder string) fs.FS { return os.DirFS(filepath.Join(sample, "cluster", folder)) }
	for _, node := range o.Nodes() {
		o.check(node.Stop(o.Context(), syscall.SIGTERM))
		o.check(os.RemoveAll(node.LocalDir))
	}
	o.check(os.CopyFS(filepath.Join(o.Nimbus.LocalDir, "nimbus"), left("nimbus")))
	o.check(os.CopyFS(filepath.Join(o.Supervisors[0].LocalDir, "supervisor"), left("supervisor")))
	o.check(fs.WalkDir(left("znodes"), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		_, err = o.zooKeeper.Create("/storm/"+path, nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		if err != nil && !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
		if entry.IsDir() {
			return nil
		}
		data, err := fs.ReadFile(left("znodes"), path)
		if err == nil {
			_, err = o.zooKeeper.Set("/storm/"+path, data, -1)
		}
		return err
	}))
	for _, node := range o.Nodes() {
		o.check(node.Start())
	}
	o.check(o.AwaitDaemons(o.Context()))
}

// submitStored submits testdata/stored, whose folders are below the cluster's. The supervisor must have [operator.storedRoot].
func (o *operator) submitStored(name string, args ...string) {
	o.Helper()
	command := o.storm("jar", append([]string{o.build("test/testdata/stored"), "stored", name}, args...)...)
	command.Env = append(command.Environ(), o.storedRoot())
	o.succeeds(command)
}

func (o *operator) storedRoot() string { return "STORED_ROOT=" + o.Dir }

// hasRunningTotal reports whether a checkpoint has the first shop's total for that many sales.
func (o *operator) hasRunningTotal(name, savepoint string, sales int) (manifest.Checkpoint, bool) {
	want := 0
	for n := 0; n < sales; n += storedShops {
		want += n + 1
	}
	query := thriftapi.StateQuery{Savepoint: savepoint, Component: "running", State: "total", Key: []json.RawMessage{thriftapi.KeyField("s0")}}
	found, err := o.nimbus.StateEntries(o.Context(), name, query)
	return found.Checkpoint, err == nil && len(found.Entries) == 1 && string(found.Entries[0].Value) == strconv.Itoa(want)
}

func TestTheClusterThatEachReleaseLeftIsResumed(t *testing.T) {
	t.Parallel()
	for _, sample := range testenv.ReleaseSamples(t) {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			o := startConfigured(t, impatient, 3)
			o.Supervisors[0].Env = []string{o.storedRoot()}
			o.restore(sample)
			o.eventually("the savepoint to be read", func() bool {
				_, isRight := o.hasRunningTotal("ledger", "early", savedSales)
				return isRight
			})

			// The ledger goes on from its last checkpoint. Its copy starts from the exported savepoint, with other tasks.
			var shops []storedShop
			for _, name := range []string{"ledger", "copy"} {
				folder := newStoredShop(o.user, filepath.Join(o.Dir, name))
				folder.sell(0, allSales)
				o.check(os.CopyFS(folder.path("out"), os.DirFS(filepath.Join(sample, "out"))))
				shops = append(shops, folder)
			}
			o.submitStored("ledger")
			o.succeeds(o.storm("state", "restore", "copy", "--move", "--from", filepath.Join(sample, "exported")))
			o.submitStored("copy", "--folder", "copy", "--tasks", "3", "--resume")
			want := storedRows()
			for _, folder := range shops {
				_ = testenv.Poll(o.patience(), func() bool { return len(folder.written()) >= len(want) }) // the comparison says more
				o.equal("the rows in "+folder.dir, folder.written(), want)
			}

			o.equal("the blob", o.succeeds(o.storm("blobstore", "cat", "greeting")), "fair winds")
			o.eventually("a worker of the running topology to get its blob", func() bool {
				links, _ := filepath.Glob(filepath.Join(o.Supervisors[0].LocalDir, "supervisor", "workers", "*", "hello.txt"))
				return slices.ContainsFunc(links, func(link string) bool {
					text, _ := os.ReadFile(link)
					return string(text) == "fair winds"
				})
			})
			o.eventually("that worker to run", func() bool {
				return slices.ContainsFunc(o.workers(), func(w cluster.Worker) bool { return strings.Contains(strings.Join(w.Args, " "), "-words-") })
			})

			code, err := os.ReadFile(filepath.Join(sample, "records", "stormcode.ser"))
			o.check(err)
			_, err = thriftapi.DecodeCode(code)
			o.check(err)
		})
	}
}

func (u user) patience() context.Context {
	ctx, cancel := context.WithTimeout(u.Context(), testenv.Patience)
	u.Cleanup(cancel)
	return ctx
}
