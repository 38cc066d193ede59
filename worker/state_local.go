package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/worker/internal/runner"
)

// A localStorage keeps the commit record and the files in one folder.
type localStorage struct {
	dir         string
	isTemporary bool
	folder      *vault.Local
	origin      *graph.Origin
	resume      bool
	// sinks take over their undelivered rows. Those of any other sink stop the start, unless discardsRows.
	sinks        []string
	discardsRows bool
	// hasOrigin says that vault.OriginFile describes this topology.
	hasOrigin bool
	// hasClaimed says that this process has begun a run. Its runs delete their own leftovers.
	hasClaimed bool
	log        *slog.Logger
}

func openLocalStorage(g *graph.Topology, conf config.Config, options LocalOptions, log *slog.Logger) (s *localStorage, err error) {
	s = &localStorage{dir: options.StateDir, isTemporary: options.StateDir == "", origin: g.Origin(), resume: options.Resume, log: log}
	s.sinks, s.discardsRows = g.Sinks(), config.DiscardRows.Get(conf)
	if s.isTemporary {
		s.dir, err = os.MkdirTemp("", "gale-state-")
		if err != nil {
			return nil, fmt.Errorf("cannot make a folder for the topology's state: %w", err)
		}
	}
	s.folder, err = vault.Folder(s.dir)
	if err != nil {
		return nil, errors.Join(err, s.removeIfTemporary())
	}
	return s, nil
}

func (s *localStorage) Claim(context.Context) (runner.Claim, error) {
	record, err := s.folder.Claim()
	if err == nil && record.Committed != nil && !s.hasOrigin {
		err = s.checkOrigin()
	}
	if err == nil && !s.discardsRows {
		err = record.Committed.CheckRowsKept(s.sinks...)
	}
	if err == nil && !s.hasClaimed {
		s.hasClaimed = true
		s.noteSweep(s.folder.SweepUncommitted(record.Committed))
	}
	// A folder has only one lineage, since local mode starts afresh in another folder.
	return runner.Claim{Run: record.Run, StateID: record.ID, Lineage: strings.ToLower(record.ID), Committed: record.Committed}, err
}

// checkOrigin refuses to resume what nimbus would not.
func (s *localStorage) checkOrigin() error {
	var stored graph.Origin
	data, err := os.ReadFile(filepath.Join(s.dir, vault.OriginFile))
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read %s in %s: %w", vault.OriginFile, s.dir, err)
	}
	for bolt, was := range stored.KeyFields {
		err = stored.CheckKeyType(bolt, s.origin.KeyTypes[bolt])
		if err != nil {
			return err
		}
		if now, isKept := s.origin.KeyFields[bolt]; isKept && now != was {
			return fmt.Errorf("the state of %q in %s has keys of %d fields, and its grouping now has %d: change that back, or use an empty folder to start afresh",
				bolt, s.dir, was, now)
		}
	}
	if stored.Parameters != s.origin.Parameters && !s.resume {
		return fmt.Errorf("the state in %s is that of another definition, or of other parameters: add --resume to go on from it, or use an empty folder to start afresh", s.dir)
	}
	return nil
}

func (s *localStorage) Commit(_ context.Context, c manifest.Checkpoint, m *manifest.Manifest) error {
	if !s.hasOrigin {
		data, _ := json.Marshal(s.origin) // it has only strings and numbers
		if err := vault.WriteFile(filepath.Join(s.dir, vault.OriginFile), bytes.NewReader(data)); err != nil {
			return err
		}
		s.hasOrigin = true
	}
	if err := s.folder.Commit(c); err != nil {
		return err
	}
	s.noteSweep(s.folder.Sweep(m, nil))
	return nil
}

func (s *localStorage) noteSweep(err error) {
	if err != nil {
		s.log.Warn("cannot delete files of state that are no longer needed", "error", err)
	}
}

func (s *localStorage) Files(string) (store.Files, error) { return s.folder, nil }

// close may be called on nil.
func (s *localStorage) close() error {
	if s == nil {
		return nil
	}
	return errors.Join(s.folder.Close(), s.removeIfTemporary())
}

func (s *localStorage) removeIfTemporary() error {
	if !s.isTemporary {
		return nil
	}
	return os.RemoveAll(s.dir)
}
