package keeper

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/zkstate"
)

// A shared store serves one cluster. A second would take the first one's states for ones that its own ZooKeeper had
// forgotten, and would delete or adopt them. So the first cluster leaves a mark with a random token in the store.
//
// The cluster keeps the token in ZooKeeper and on every supervisor's disk. Either is enough to prove that the store is
// its own, so it can lose ZooKeeper's data, or all its supervisors.

const (
	// markFile is at the top of the store, and its copy at the top of a supervisor's folder. No topology's folder has a leading dot.
	markFile     = ".owner.json"
	markVersion  = 1
	maxMarkBytes = 4096
)

type ownerMark struct {
	Version int    `json:"version"`
	Token   string `json:"token"`
	// Host is that of the supervisor which made the mark. It helps an operator to tell which cluster that was.
	Host string `json:"host"`
}

func (m ownerMark) encode() []byte {
	data, _ := json.Marshal(m) // it has only strings and a number
	return data
}

// An ownedStore is a shared store that refuses to take files, or to list its states, if it is another cluster's.
// Nothing can delete or adopt a state without that list.
type ownedStore struct {
	shelf
	cluster *zkstate.Client
	host    string
	// offeredToken is for a store that has no mark. Each attempt uses the same, so a store that refuses them fills no ZooKeeper.
	offeredToken string
	// copyPath is where this supervisor keeps its copy of the mark.
	copyPath string
	// isOurs is what the last reading of the mark showed. It spares each put a request.
	isOurs atomic.Bool
}

func newOwnedStore(store shelf, s Setup) *ownedStore {
	return &ownedStore{shelf: store, cluster: s.Cluster, host: s.Self.Host, offeredToken: rand.Text(), copyPath: filepath.Join(s.Dir, markFile)}
}

func (s *ownedStore) put(ctx context.Context, state vault.State, f manifest.File, content io.Reader) error {
	if !s.isOurs.Load() {
		if _, err := s.checkOwner(ctx); err != nil {
			return err
		}
	}
	return s.shelf.put(ctx, state, f, content)
}

func (s *ownedStore) listAll(ctx context.Context) (map[vault.State][]vault.Held, error) {
	if _, err := s.checkOwner(ctx); err != nil {
		return nil, err
	}
	return s.shelf.listAll(ctx)
}

// keepProof checks the owner, and gives the token back to this disk or to ZooKeeper if one of them lacks it.
func (s *ownedStore) keepProof(ctx context.Context) error {
	mark, err := s.checkOwner(ctx)
	if err != nil {
		return err
	}
	if s.hasCopyOf(mark) {
		return s.cluster.AddStoreToken(ctx, mark.Token)
	}
	return vault.WriteFile(s.copyPath, bytes.NewReader(mark.encode()))
}

// checkOwner returns the store's mark if that is this cluster's. It marks a store that has none.
func (s *ownedStore) checkOwner(ctx context.Context) (ownerMark, error) {
	mark, err := s.readMark(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		mark, err = s.writeMark(ctx)
	}
	if err != nil {
		return ownerMark{}, err
	}
	isOurs := s.hasCopyOf(mark) // asked first, since it answers while ZooKeeper is down
	if !isOurs {
		isOurs, err = s.cluster.HasStoreToken(ctx, mark.Token)
	}
	if err != nil {
		return ownerMark{}, err
	}
	s.isOurs.Store(isOurs)
	if !isOurs {
		return ownerMark{}, fmt.Errorf("the store belongs to another cluster, whose supervisor on %.255q marked it: give this cluster a %s of its own. "+
			"If that cluster is gone for good and this one takes its place, delete %s from the store", mark.Host, config.StateURL.Name, markFile)
	}
	return mark, nil
}

func (s *ownedStore) hasCopyOf(mark ownerMark) bool {
	data, err := os.ReadFile(s.copyPath)
	return err == nil && bytes.Equal(data, mark.encode())
}

func (s *ownedStore) readMark(ctx context.Context) (ownerMark, error) {
	file, err := s.open(ctx, topOfShelf, markFile)
	if err != nil {
		return ownerMark{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxMarkBytes))
	if err != nil {
		return ownerMark{}, err
	}
	var mark ownerMark
	err = json.Unmarshal(data, &mark)
	switch {
	case mark.Version > markVersion:
		return ownerMark{}, fmt.Errorf("the store's %s was written by a later version of Gale: use that", markFile)
	case err != nil || mark.Token == "":
		return ownerMark{}, fmt.Errorf("the store's %s is damaged: make sure that no other cluster has this %s, and delete that file",
			markFile, config.StateURL.Name)
	}
	return mark, nil
}

// writeMark tells ZooKeeper first. So if several of a cluster's supervisors mark the store at once, all accept the mark that stays.
func (s *ownedStore) writeMark(ctx context.Context) (ownerMark, error) {
	mark := ownerMark{Version: markVersion, Token: s.offeredToken, Host: s.host}
	if err := s.cluster.AddStoreToken(ctx, mark.Token); err != nil {
		return ownerMark{}, err
	}
	data := mark.encode()
	f, err := vault.Sum(markFile, bytes.NewReader(data))
	if err != nil {
		return ownerMark{}, err
	}
	return mark, s.shelf.put(ctx, topOfShelf, f, bytes.NewReader(data))
}
