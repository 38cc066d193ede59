package supervisor_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/vault"
)

func expectError(t *testing.T, err error, mentions ...string) {
	t.Helper()
	for _, mention := range mentions {
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("got the error %v, want one that mentions %q", err, mention)
		}
	}
}

func TestAWorkerIsToldWhereToKeepState(t *testing.T) {
	c := newCluster(t)
	url := "file://" + t.TempDir()
	n := c.startNode(config.Config{config.StateURL.Name: url})
	told := c.newTopology("words-1-1").assign(n, 0).awaitLife(1)
	if told.StateDir != n.path("state") || told.SharedState != url {
		t.Errorf("the worker was told of %q and %q", told.StateDir, told.SharedState)
	}
}

func TestAKeptFileIsOnASecondHostAndCanBeFetchedFromThere(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(3, noRepair)
	k := c.newState("wörds 100%?#")
	worker, elsewhere := k.workerOn(nodes[0]), map[*node]*vault.Client{nodes[1]: k.workerOn(nodes[1]), nodes[2]: k.workerOn(nodes[2])}
	nodes[0].stop(syscall.SIGKILL)

	k.write(worker, "large", largerThanOtherBodies)
	f, err := worker.Keep(t.Context(), "large")
	must(t, err)
	holders := k.holders(nodes, f)
	if len(holders) != 2 || !slices.Equal(f.Holders, []string{nodes[0].host, holders[1].host}) || worker.IsAlone() {
		t.Fatalf("%d hosts have the file, and it names %v; alone: %t", len(holders), f.Holders, worker.IsAlone())
	}
	for serial := range int64(5) {
		if next := k.keep(worker, 1, serial); !slices.Equal(next.Holders, f.Holders) {
			t.Errorf("a later file went to %v, and the first to %v", next.Holders, f.Holders)
		}
	}

	delete(elsewhere, holders[1])
	for n, moved := range elsewhere {
		f.Holders = []string{"a host that is gone"}
		must(t, moved.Fetch(t.Context(), f))
		must(t, moved.Fetch(t.Context(), f))
		if !k.isWholeOn(n, f) || moved.Fetched() != f.Size {
			t.Errorf("fetched %d of %d bytes; whole: %t", moved.Fetched(), f.Size, k.isWholeOn(n, f))
		}
	}
}

func TestKeepPassesOverADeadHostAndGoesOnAloneOnlyWhenNoOtherIsLeft(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(3, noRepair)
	k := c.newState("words")
	worker := k.workerOn(nodes[0])
	first := k.holders(nodes, k.keep(worker, 1, 1))[1]
	peers, err := c.state.StatePeers(t.Context())
	must(t, err)
	// This one never hears that a supervisor has gone.
	unaware := vault.ForReader(nil, func(context.Context) ([]vault.Peer, error) { return peers, nil })
	defer unaware.Close()
	partners := vault.Partners(nodes[0].registration().StatePeer(), peers, k.State)

	first.stop(syscall.SIGKILL)
	second := k.keep(worker, 1, 2)
	k.expectCopies(nodes, 2, second)

	for _, n := range nodes[1:] {
		n.stop(syscall.SIGTERM)
	}
	_, err = unaware.Put(t.Context(), partners, k.State, second, bytes.NewReader(k.contents[second.Name]))
	expectError(t, err, nodes[1].host, nodes[2].host, "refused")

	first.start() // to take its znode away at once
	first.awaitRegistration()
	first.stop(syscall.SIGTERM)
	testenv.Eventually(t, "one supervisor to be left", func() bool {
		peers, err := c.state.StatePeers(t.Context())
		return err == nil && len(peers) == 1
	})
	if f := k.keep(worker, 1, 3); !worker.IsAlone() || !slices.Equal(f.Holders, []string{nodes[0].host}) {
		t.Errorf("the holders are %v; alone: %t", f.Holders, worker.IsAlone())
	}
}

func TestACutOrCorruptCopyIsNeverAccepted(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(2, noRepair)
	k := c.newState("words")
	worker := k.workerOn(nodes[0])
	f := k.keep(worker, 1, 1)
	checkpoint := k.commit(worker, 1, 1, 2, f)

	must(t, os.Truncate(k.pathOn(nodes[0], f), 100))
	must(t, worker.Fetch(t.Context(), f))
	k.expectCopies(nodes, 2, f)

	corrupt(t, k.pathOn(nodes[0], f))
	must(t, worker.Refetch(t.Context(), f))
	k.expectCopies(nodes, 2, f)

	corrupt(t, k.pathOn(nodes[0], checkpoint.Manifest))
	m, err := vault.LoadManifest(t.Context(), worker, checkpoint.Manifest)
	must(t, err)
	if m.Files[0].SHA256 != f.SHA256 {
		t.Errorf("the manifest names %v", m.Files)
	}

	for _, n := range nodes { // whichever is asked first
		corrupt(t, k.pathOn(n, f))
		path := filepath.Join(t.TempDir(), "copy")
		must(t, k.reader(nil).Download(t.Context(), k.State, f, path, nil))
		if readText(path) != string(k.contents[f.Name]) {
			t.Errorf("the damaged copy on %s was downloaded", n.host)
		}
		corrupt(t, k.pathOn(n, f)) // and back
	}

	must(t, os.RemoveAll(nodes[0].path("state", k.Name)))
	corrupt(t, k.pathOn(nodes[1], f))
	err = worker.Fetch(t.Context(), f)
	expectError(t, err, "kept on "+nodes[0].host+" and "+nodes[1].host, "SHA-256 is wrong")
	left, _ := os.ReadDir(worker.Dir())
	if _, isMissing := errors.AsType[*vault.MissingError](err); !isMissing || len(left) > 0 {
		t.Errorf("got a %T, and %v is left", err, left)
	}
}

func TestTheStateRouteRefusesBadFilesAndOverwritesNothing(t *testing.T) {
	c := newCluster(t)
	n := c.startHosts(1)[0]
	sumOf := func(text string) string {
		f, err := vault.Sum("", strings.NewReader(text))
		must(t, err)
		return "?sha256=" + f.SHA256
	}
	for _, step := range []struct {
		path, body string
		want       int
	}{
		{"/words/a/file" + sumOf("one"), "one", http.StatusOK},
		{"/words/a/file" + sumOf("one"), "one", http.StatusOK},
		{"/words/a/file" + sumOf("two"), "two", http.StatusConflict},
		{"/words/a/wrong" + sumOf("one"), "two", http.StatusBadRequest},
		{"/words/a/empty" + sumOf("one"), "", http.StatusBadRequest},
		{"/words/a/unsummed", "one", http.StatusBadRequest},
		{"/words/a/shared" + sumOf("one") + "&shared=true", "one", http.StatusBadRequest},
		{"/words/a/.hidden" + sumOf("one"), "one", http.StatusBadRequest},
		{"/words/a/..%2Ffile" + sumOf("one"), "one", http.StatusBadRequest},
		{"/%2E%2E/a/file" + sumOf("one"), "one", http.StatusBadRequest},
		{"/words/a%00/file" + sumOf("one"), "one", http.StatusBadRequest},
	} {
		url := "http://" + n.registration().StatePeer().Address + vault.Route + step.path
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, url, strings.NewReader(step.body))
		must(t, err)
		request.Close = true
		response, err := http.DefaultTransport.RoundTrip(request)
		must(t, err)
		_ = response.Body.Close()
		if response.StatusCode != step.want {
			t.Errorf("PUT %s: got %s, want %d", step.path, response.Status, step.want)
		}
	}
	stored := slices.DeleteFunc(n.files(), func(path string) bool { return path == "lock" || path == "identity.json" })
	if !slices.Equal(stored, []string{"state/words/a/file"}) || readText(n.path(stored[0])) != "one" {
		t.Errorf("the folder has %v", stored)
	}
	if status, _ := n.get(vault.Route + "/%2E%2E/%2E/identity.json"); status != http.StatusBadRequest {
		t.Errorf("a read outside the state folder got %d", status)
	}
}

func TestOnlyNodesAndAdminsReachState(t *testing.T) {
	password := config.Config{config.ZooKeeperAuthPayload.Name: "gale:a-password"}
	c := newCluster(t, password)
	authority := testenv.NewAuthority(t)
	with := func(name, role string) config.Config {
		return config.Merge(password, config.Config{config.TLSDir.Name: authority.Issue(t, name, role)})
	}
	nodes := []*node{c.startNode(onHost(1), with("127.0.0.1", "node")), c.startNode(onHost(2), with("127.0.0.2", "node"))}
	k := c.newState("words")
	nodes[1].awaitRegistration()
	f := k.keep(k.workerOn(nodes[0]), 1, 1)
	k.expectCopies(nodes, 2, f)
	place := vault.Place{Peer: nodes[1].registration().StatePeer()}

	for refusal, conf := range map[string]config.Config{
		"": with("ann", "admin"), "needs an admin": with("bob", "read-only"), "needs a login": with("eve", "none"), "400": nil,
	} {
		reader := k.reader(conf)
		_, statesErr := reader.States(t.Context())
		_, filesErr := reader.Files(t.Context(), k.State)
		_, readErr := reader.Open(t.Context(), k.State, f).ReadAt(make([]byte, 10), 0)
		other := f
		other.Name = "from " + refusal
		_, writeErr := reader.Upload(t.Context(), k.State, other, bytes.NewReader(k.contents[f.Name]))
		for i, err := range []error{statesErr, filesErr, readErr, writeErr, reader.Verify(t.Context(), place, k.State, f)} {
			switch {
			case refusal == "":
				must(t, err)
			case err == nil:
				t.Errorf("call %d was allowed, want %q", i, refusal)
			case conf != nil: // without TLS, the connection may be reset before the answer is read
				expectError(t, err, refusal)
			}
		}
	}
}

func TestAReaderListsReadsPartsAndWritesBack(t *testing.T) {
	c := newCluster(t)
	nodes := c.startHosts(2, noRepair)
	k := c.newState("words")
	worker := k.workerOn(nodes[0])
	f := k.keep(worker, 1, 1)
	checkpoint := k.commit(worker, 1, 1, 2, f)
	reader := k.reader(nil)

	holdings, err := reader.States(t.Context())
	must(t, err)
	for _, n := range nodes {
		want := vault.Holding{State: k.State, Files: 2, Bytes: f.Size + checkpoint.Manifest.Size, Holder: n.host}
		if len(holdings) != 2 || !slices.Contains(holdings, want) {
			t.Errorf("got %v, which lacks %v", holdings, want)
		}
	}

	part := make([]byte, 300)
	size, err := reader.Open(t.Context(), k.State, f).ReadAt(part, f.Size-200)
	if !errors.Is(err, io.EOF) || !bytes.Equal(part[:size], k.contents[f.Name][f.Size-200:]) {
		t.Errorf("reading the end gave %d bytes, and %v", size, err)
	}

	for _, n := range nodes {
		corrupt(t, k.pathOn(n, checkpoint.Manifest))
		files, err := reader.Files(t.Context(), k.State)
		must(t, err)
		if len(files) != 2 || files[0].Name != f.Name || len(files[0].Holders) != 2 {
			t.Fatalf("the files are %v", files)
		}
		m, summed, err := reader.Recover(t.Context(), k.State, files[1])
		must(t, err)
		if m.Number != 1 || summed.SHA256 != checkpoint.Manifest.SHA256 {
			t.Errorf("recovered %v from %v", m, summed)
		}
		corrupt(t, k.pathOn(n, checkpoint.Manifest)) // and back
	}

	restored := c.newState("restored")
	restored.contents = k.contents
	uploaded, err := reader.Upload(t.Context(), restored.State, manifest.File{Name: f.Name, Size: f.Size, SHA256: f.SHA256},
		bytes.NewReader(k.contents[f.Name]))
	must(t, err)
	restored.expectCopies(nodes, 2, f)
	if got := fmt.Sprint(slices.Sorted(slices.Values(uploaded.Holders))); got != "[127.0.0.1 127.0.0.2]" {
		t.Errorf("the holders are %s", got)
	}
}
