package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/worker/internal/checkpoint"
)

// A ledger is what the coordinator needs to write its run's next manifest.
type ledger struct {
	claim Claim
	// files is nil until the run's first commit has read previous.
	files    store.Files
	previous *manifest.Manifest
}

// claim answers [checkpoint.Claim].
func (c *coordinator) claim(ctx context.Context) {
	claim, err := c.setup.Storage.Claim(ctx)
	if err != nil {
		c.failIfLocal(err)
		c.noteProblem(ctx, fmt.Errorf("cannot start a run: %w", err))
		c.tell(checkpoint.ClaimFailed{})
		return
	}
	c.ledger = ledger{claim: claim}
	claimed := checkpoint.Claimed{Run: claim.Run}
	if claim.Committed != nil {
		claimed.Committed = checkpoint.ID{Run: claim.Committed.Run, Number: claim.Committed.Number}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	brief := briefing{Claim: claim}
	for _, m := range c.members {
		brief.Workers = append(brief.Workers, m.worker)
	}
	claimed.Payload, _ = json.Marshal(brief) // it has only strings, numbers and a time that was decoded or read from the clock
	c.last, c.problem, c.progressedAt = claim.Committed, "", time.Now()
	c.step(claimed)
}

// record answers [checkpoint.Record].
func (c *coordinator) record(ctx context.Context, r checkpoint.Record) {
	committed, err := c.commit(ctx, r)
	if err != nil {
		cause := fmt.Sprintf("cannot commit checkpoint %d: %v", r.Checkpoint.Number, err)
		c.tell(checkpoint.RecordFailed{Checkpoint: r.Checkpoint, Cause: cause})
		return
	}
	standings, _ := json.Marshal(c.ledger.previous.Standings) // they are only numbers
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last, c.problem, c.stateBytes = &committed, "", stateBytesOf(c.ledger.previous)
	c.step(checkpoint.Recorded{Checkpoint: r.Checkpoint, Payload: standings})
}

func (c *coordinator) commit(ctx context.Context, r checkpoint.Record) (manifest.Checkpoint, error) {
	l := &c.ledger
	if l.files == nil {
		err := c.persist(ctx, func() (err error) {
			l.files, l.previous, err = l.claim.open(ctx, c.setup.Storage)
			return err
		})
		if err != nil {
			return manifest.Checkpoint{}, err
		}
	}
	m, err := c.combine(l.previous, r)
	if err != nil {
		return manifest.Checkpoint{}, err
	}
	var stored manifest.File
	err = c.persist(ctx, func() (err error) {
		stored, err = vault.StoreManifest(ctx, l.files, m)
		return err
	})
	if err != nil {
		return manifest.Checkpoint{}, err
	}
	committed := m.Checkpoint(stored)
	l.previous = m // if the commit fails, so does the run
	return committed, c.persist(ctx, func() error { return c.setup.Storage.Commit(ctx, committed, m) })
}

func (c *coordinator) combine(previous *manifest.Manifest, r checkpoint.Record) (*manifest.Manifest, error) {
	parts := make([]manifest.Part, len(r.Parts))
	for i, payload := range r.Parts {
		if err := json.Unmarshal(payload, &parts[i]); err != nil {
			return nil, fmt.Errorf("a worker's part is damaged: %w", err)
		}
	}
	header := manifest.Header{
		Run: r.Checkpoint.Run, Number: r.Checkpoint.Number, Time: time.Now(), States: manifest.StatesOf(c.setup.Graph),
	}
	return manifest.Combine(previous, header, parts)
}

// persist repeats a step of a commit until it succeeds, or the run is over. Tuples flow meanwhile.
func (c *coordinator) persist(ctx context.Context, attempt func() error) error {
	delays := retryDelays()
	for ctx.Err() == nil {
		err := attempt()
		if err == nil || errors.Is(err, ErrFenced) {
			return err
		}
		c.noteProblem(ctx, fmt.Errorf("cannot commit: %w", err))
		_ = wait.For(ctx, delays.NextBackOff()) // the loop's condition sees it
	}
	return ctx.Err()
}

// retryDelays returns the pauses between attempts at a store that has failed.
func retryDelays() backoff.ExponentialBackOff {
	return backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: 2 * time.Second}
}

func (c *coordinator) noteProblem(ctx context.Context, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() == nil && c.problem != err.Error() {
		c.problem = err.Error()
		c.setup.Log.Warn("checkpoints are held up", "error", err)
	}
}
