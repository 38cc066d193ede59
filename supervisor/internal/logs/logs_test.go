package logs

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/testenv"
)

func (d Dir) write(t *testing.T, name, text string, age time.Duration) {
	t.Helper()
	path := filepath.Join(string(d), name)
	testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	testenv.Must(t, os.WriteFile(path, []byte(text), 0o600))
	testenv.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
}

const name = "a-1-1/6700/worker.log"

func TestTheLastLinesSpanTheParts(t *testing.T) {
	d := Dir(t.TempDir())
	d.write(t, name+".2", "1\n2\n", 0)
	d.write(t, name+".1", "3\n4\n", 0)
	d.write(t, name, "5\n", 0)
	for lines, want := range map[int]string{0: "", 1: "5\n", 2: "4\n5\n", 4: "2\n3\n4\n5\n", 9: "1\n2\n3\n4\n5\n", -1: "1\n2\n3\n4\n5\n"} {
		log, err := d.Open(name, lines)
		testenv.Must(t, err)
		var got strings.Builder
		testenv.Must(t, log.Copy(t.Context(), &got, false))
		if log.Close(); got.String() != want {
			t.Errorf("the last %d lines are %q", lines, &got)
		}
	}
}

func TestFollowingMissesNoLineOfTwoQuickRotations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := Dir(t.TempDir())
		d.write(t, name, "1\n", 0)
		log, err := d.Open(name, -1)
		testenv.Must(t, err)
		defer log.Close()
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		var got strings.Builder
		var following sync.WaitGroup
		following.Go(func() { _ = log.Copy(ctx, &got, true) })
		synctest.Wait()
		testenv.Must(t, os.Rename(filepath.Join(string(d), name), filepath.Join(string(d), name+".2")))
		d.write(t, name+".1", "2\n", 0)
		d.write(t, name, "3\n", 0)
		if following.Wait(); got.String() != "1\n2\n3\n" {
			t.Errorf("got %q", &got)
		}
	})
}

func TestCleaningTakesTheOldestAndSparesWhatIsLiveOrNoLog(t *testing.T) {
	d := Dir(t.TempDir())
	for file, hours := range map[string]int{
		name: 99, name + ".1": 3, "expired-2-1/6701/worker.log": 99, "recent-3-1/6701/worker.log": 1, "a-1-1/6700/notes.txt": 99,
	} {
		d.write(t, file, "0123456789", time.Duration(hours)*time.Hour)
	}
	testenv.Must(t, d.Clean(10*time.Hour, 25, func(id string, _ int) bool { return id == "a-1-1" }))
	left, err := fs.Glob(os.DirFS(string(d)), "*/*/*")
	testenv.Must(t, err)
	if diff := cmp.Diff([]string{"a-1-1/6700/notes.txt", name, "recent-3-1/6701/worker.log"}, left); diff != "" {
		t.Error(diff)
	}
}
