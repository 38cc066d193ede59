package worker

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

// runsWithFiles returns the runs that have written the files of tables below dir.
func runsWithFiles(t *testing.T, dir string) map[int64]bool {
	t.Helper()
	runs := map[int64]bool{}
	testenv.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if run, _, _, ok := manifest.ParseFileName(filepath.Base(path)); ok {
			runs[run] = true
		}
		return err
	}))
	return runs
}

func TestRunsThatNeverCommitDoNotFillTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pages := state.NewList[string]("pages")
		r := startRig(t, func(b *topology.Builder) {
			b.Set(config.WorkerMemoryMB.Name, 64)
			b.Checkpoints(time.Hour)
			(&tape{count: 30, isEndless: true}).addPositioned(b, "numbers")
			b.BasicBolt("hoard", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
				pages.Append(state.KeyOf(in), strings.Repeat("x", 1<<20))
				return nil
			})).FieldsGrouping("numbers", "key").Keeps(pages)
		})
		for range 2 {
			time.Sleep(time.Second)
			testenv.Must(t, r.RollBack(t.Context()))
		}
		time.Sleep(time.Second)
		if runs := runsWithFiles(t, r.StateDir()); len(runs) != 1 || !runs[3] {
			t.Errorf("there are files of the runs %v, and not only of the third", runs)
		}
	})
}

func TestAStartDeletesWhatKilledRunsNeverCommitted(t *testing.T) {
	dir := t.TempDir()
	folder, err := vault.Folder(dir)
	testenv.Must(t, err)
	for run := int64(1); run <= 3; run++ {
		_, err := folder.Claim()
		testenv.Must(t, err)
		testenv.Must(t, os.WriteFile(filepath.Join(folder.Dir(), manifest.FileName(run, 1, 1)), nil, 0o600))
		if run == 1 {
			testenv.Must(t, folder.Commit(manifest.Checkpoint{Run: 1, Number: 1}))
		}
	}
	storage := &localStorage{dir: dir, folder: folder, hasOrigin: true, log: slog.New(slog.DiscardHandler)}
	_, err = storage.Claim(t.Context())
	testenv.Must(t, err)
	testenv.Must(t, storage.close())
	if runs := runsWithFiles(t, dir); len(runs) != 1 || !runs[1] {
		t.Errorf("there are files of the runs %v, and not only of the first", runs)
	}
}
