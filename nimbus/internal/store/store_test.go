package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/zkstate"
)

var must = testenv.Must

func openInbox(t *testing.T, dir string) *Inbox {
	t.Helper()
	in, err := OpenInbox(dir, config.Config{config.MaxUploadMB.Name: 1})
	must(t, err)
	t.Cleanup(in.Close)
	return in
}

func begin(t *testing.T, in *Inbox) string {
	t.Helper()
	location, err := in.Begin()
	must(t, err)
	must(t, in.Append(location, []byte("abc")))
	return location
}

func finished(t *testing.T, in *Inbox) string {
	t.Helper()
	location := begin(t, in)
	must(t, in.Finish(location))
	return location
}

func wantFiles(t *testing.T, dir string, count int) {
	t.Helper()
	if entries, err := os.ReadDir(dir); len(entries) != count || err != nil {
		t.Fatalf("%s holds %d files, want %d (%v)", dir, len(entries), count, err)
	}
}

func TestOnlyAFinishedUploadToThisInboxPasses(t *testing.T) {
	in, other := openInbox(t, t.TempDir()), openInbox(t, t.TempDir())
	good, unfinished, foreign := finished(t, in), begin(t, in), finished(t, other)
	must(t, in.Check(good))
	roundabout := in.dir + "/../" + filepath.Base(other.dir) + "/" + filepath.Base(foreign)
	for _, location := range []string{"", in.dir, unfinished, unfinished + partialSuffix, foreign, roundabout, filepath.Base(good)} {
		if in.Check(location) == nil {
			t.Errorf("%q passed", location)
		}
	}
	for _, location := range []string{good, foreign} {
		if in.Append(location, []byte("x")) == nil || in.Finish(location) == nil {
			t.Errorf("%q could be written", location)
		}
		if data, _ := os.ReadFile(location); string(data) != "abc" {
			t.Errorf("%q holds %q", location, data)
		}
	}
}

func TestUploadsGoAfterTheirExpiryAndNotBefore(t *testing.T) {
	in := openInbox(t, t.TempDir())
	whole, half := finished(t, in), begin(t, in)
	must(t, in.Expire(time.Now().Add(5*time.Minute)))
	wantFiles(t, in.dir, 2)
	must(t, in.Expire(time.Now().Add(11*time.Minute)))
	wantFiles(t, in.dir, 1)
	if must(t, in.Check(whole)); in.Finish(half) == nil {
		t.Error("an expired upload could be finished")
	}
	must(t, in.Expire(time.Now().Add(61*time.Minute)))
	wantFiles(t, in.dir, 0)
}

func TestARestartKeepsOnlyFinishedUploads(t *testing.T) {
	in := openInbox(t, t.TempDir())
	whole := finished(t, in)
	begin(t, in)
	must(t, openInbox(t, in.dir).Check(whole))
	wantFiles(t, in.dir, 1)
}

func TestAnUploadOverTheLimitIsDropped(t *testing.T) {
	in := openInbox(t, t.TempDir())
	location := begin(t, in)
	must(t, in.Append(location, make([]byte, 1<<20-3)))
	if err := in.Append(location, []byte{0}); err == nil || !strings.Contains(err.Error(), config.MaxUploadMB.Name) {
		t.Errorf("got %v", err)
	}
	wantFiles(t, in.dir, 0)
}

func TestAbandonedUploadsMakeWayForActiveOnes(t *testing.T) {
	in := openInbox(t, t.TempDir())
	active := begin(t, in)
	for range 10_000 {
		begin(t, in)
		must(t, in.Append(active, []byte("x")))
	}
	wantFiles(t, in.dir, config.MaxOpenUploads.Get(nil))
	must(t, in.Finish(active))
	must(t, in.Expire(time.Now().Add(24*time.Hour)))
	if wantFiles(t, in.dir, 0); len(in.open) > 0 {
		t.Errorf("%d uploads are still open", len(in.open))
	}
}

func TestABlobKeyOpensOnlyATopologysFile(t *testing.T) {
	root := t.TempDir()
	dist, err := OpenDist(filepath.Join(root, "stormdist"), testenv.Logger(t), func(zkstate.Holdings) {})
	must(t, err)
	upload := filepath.Join(root, "stormjar.jar")
	must(t, os.WriteFile(upload, []byte("abc"), 0o600))
	sums, err := dist.Write("a-b-1", upload, nil, nil)
	must(t, err)
	if got := sums["stormjar.jar"]; got != "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" {
		t.Errorf("the checksum of abc is %s", got)
	}
	file, err := dist.Open("a-b-1-stormjar.jar")
	must(t, err)
	must(t, file.Close())
	for _, key := range []string{"", "stormjar.jar", "..-stormjar.jar", "a-b-1/..-stormjar.jar", "a-b-1-", "a-b-1-../../stormjar.jar", "x-stormjar.jar"} {
		if _, err := dist.Open(key); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%q gave %v", key, err)
		}
	}
}

func TestACopyIsStoredWholeAndSoundOrNotAtAll(t *testing.T) {
	const sumOfABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	var holdings zkstate.Holdings
	dist, err := OpenDist(t.TempDir(), testenv.Logger(t), func(h zkstate.Holdings) { holdings = h })
	must(t, err)
	wanted := zkstate.Dist{ID: "t", Files: map[string]string{}}
	for _, name := range topologyFiles {
		wanted.Files[name] = sumOfABC
	}
	missing, err := dist.Check(wanted)
	must(t, err)
	for stored, name := range missing {
		cutShort := io.MultiReader(strings.NewReader("abc"), iotest.ErrReader(io.ErrUnexpectedEOF))
		if dist.Receive(wanted, name, copyOf(strings.NewReader("abd"))) == nil || dist.Receive(wanted, name, copyOf(cutShort)) == nil || slices.Contains(holdings.Whole, "t") {
			t.Errorf("a bad copy of %s was taken", name)
		}
		wantFiles(t, filepath.Join(dist.dir, "t"), stored)
		must(t, dist.Receive(wanted, name, copyOf(strings.NewReader("abc"))))
	}
	if !slices.Contains(holdings.Whole, "t") {
		t.Error("the whole folder is not announced")
	}
	if _, err := dist.Check(zkstate.Dist{ID: "../t"}); err == nil {
		t.Error("an id that leaves the folder was taken")
	}
}
