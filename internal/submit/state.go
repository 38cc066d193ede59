package submit

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/thriftapi"
)

// stateToResume returns the checkpoint that a request would start from, or nil. It serves only to tell the user.
func stateToResume(ctx context.Context, nimbus *thriftapi.Client, r Request) *manifest.Checkpoint {
	if !r.Graph.Checkpointed() || r.State.Fresh {
		return nil
	}
	states, err := nimbus.States(ctx)
	if err != nil {
		slog.Debug("Could not look for state to resume", "error", err) // the submit itself says what is wrong
		return nil
	}
	for _, state := range states {
		if state.Name == r.Name {
			return state.Committed
		}
	}
	return nil
}

func logResumed(name string, checkpoint *manifest.Checkpoint) {
	if checkpoint != nil {
		slog.Info(fmt.Sprintf("Resuming the state of %s from %s", name, checkpoint.Describe(time.Now())))
	}
}
