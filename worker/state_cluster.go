package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/worker/internal/runner"
	"github.com/galestream/gale/zkstate"
)

// A clusterStorage keeps the commit record in ZooKeeper, and the files with the supervisors.
type clusterStorage struct {
	spec      launch.Worker
	name      string
	zookeeper *zkstate.Client
	claim     *zkstate.StateClaim

	mu sync.Mutex
	// vaults are by the state's id. They outlive a run, since they remember which hosts are down.
	vaults map[string]*vault.Client
}

func (s *clusterStorage) Claim(ctx context.Context) (runner.Claim, error) {
	claim, record, err := s.zookeeper.ClaimState(ctx, s.name, zkstate.Claimant{TopologyID: s.spec.TopologyID, WorkerID: s.spec.WorkerID})
	if err != nil {
		return runner.Claim{}, err
	}
	s.claim = claim
	return runner.Claim{Run: record.Run, StateID: record.ID, Lineage: record.Lineage, Fresh: record.Fresh, Committed: record.Committed}, nil
}

func (s *clusterStorage) Commit(ctx context.Context, c manifest.Checkpoint, _ *manifest.Manifest) error {
	err := s.claim.Commit(ctx, c)
	if errors.Is(err, zkstate.ErrSuperseded) || errors.Is(err, zkstate.ErrGone) {
		return fmt.Errorf("%w: %w", runner.ErrFenced, err)
	}
	return err
}

func (s *clusterStorage) Files(stateID string) (store.Files, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.vaults[stateID] == nil {
		client, err := vault.ForWorker(s.spec, vault.State{Name: s.name, ID: stateID}, s.zookeeper.StatePeers)
		if err != nil {
			return nil, err
		}
		s.vaults[stateID] = client
	}
	return s.vaults[stateID], nil
}

// close comes after the runner has stopped.
func (s *clusterStorage) close() {
	for _, client := range s.vaults {
		client.Close()
	}
}
