package leader

import (
	"context"
	"fmt"

	"github.com/galestream/gale/zkstate"
)

// EditState is [zkstate.Leader.EditState].
func (t *Term) EditState(ctx context.Context, name string, edit func(*zkstate.StateRecord) error) error {
	return t.state.EditState(ctx, name, edit)
}

// EditUnusedState is [Term.EditState], but refuses while a topology has the name.
func (t *Term) EditUnusedState(ctx context.Context, name string, edit func(*zkstate.StateRecord) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	cluster, err := t.state.Cluster(ctx)
	if err != nil {
		return err
	}
	if err := CheckUnused(cluster, name); err != nil {
		return err
	}
	return t.state.EditState(ctx, name, edit)
}

// CheckUnused refuses a name that a topology has.
func CheckUnused(cluster *zkstate.Cluster, name string) error {
	if running := cluster.ByName(name); running != nil {
		return fmt.Errorf("topology %s is using it: kill that, and wait until it has left `storm list`", running.ID)
	}
	return nil
}
