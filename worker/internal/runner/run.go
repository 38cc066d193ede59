package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/galestream/gale/internal/keyed"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/worker/internal/checkpoint"
	"github.com/galestream/gale/worker/internal/engine"
	"github.com/galestream/gale/worker/internal/mesh"
	"github.com/galestream/gale/zkstate"
)

// A run is this worker's share of one. Its methods are for the participant's loop, but for those of [engine.RunEvents].
type run struct {
	participant *participant
	setup       *Setup
	number      int64
	claim       Claim

	ctx    context.Context
	cancel context.CancelFunc
	jobs   sync.WaitGroup
	// links is nil in local mode.
	links *mesh.Run
	// These are set by the job that restores, before it reports Ready.
	files store.Files
	store *store.Worker
	state *keyed.Worker
	// committed is nil unless some state is queryable.
	committed *committedState
	// restored is the number of the checkpoint that the run starts from, and standings are that checkpoint's.
	restored  int64
	standings manifest.Standings
	// copyID is that checkpoint's [manifest.Manifest.Copy].
	copyID string
	// downloads counts the bytes that have been fetched, once the files are known. upgraded counts entries.
	downloads atomic.Pointer[func() int64]
	upgraded  atomic.Int64

	// desk is nil unless the run is answering queries.
	desk         *queryDesk
	hasBegun     bool
	isCollecting atomic.Bool
	// isChangeQueued merges the changes that the loop has not yet passed on.
	isChangeQueued atomic.Bool
}

func (p *participant) restore(action checkpoint.Restore) *run {
	r := &run{participant: p, setup: &p.setup, number: action.Run}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	var brief briefing
	if err := json.Unmarshal(action.Payload, &brief); err != nil {
		r.Lost(fmt.Errorf("cannot read the coordinator's message: %w", err))
		return r
	}
	r.claim = brief.Claim
	r.acceptLinks(brief.Workers)
	r.jobs.Go(func() { r.restore(brief.Claim) })
	return r
}

func (r *run) acceptLinks(workers []zkstate.Worker) {
	if r.setup.Mesh == nil {
		return
	}
	r.links = r.setup.Mesh.Open(r.number, workers, r.setup.Engine.Exchange(), func(err error) {
		r.tell(checkpoint.Message{Kind: checkpoint.Cut, Cause: err.Error()})
	})
}

func (r *run) begin() {
	r.hasBegun = true
	if r.links != nil {
		r.links.Dial()
	}
	r.setup.Engine.BeginRun(engine.Run{
		State: r.state, Events: r, Lineage: r.claim.Lineage, Fresh: r.claim.Fresh, Restored: r.restored, Standings: r.standings, Copy: r.copyID,
	})
	if r.committed != nil {
		r.desk = r.openQueryDesk()
	}
}

func (r *run) collect(id checkpoint.ID) {
	r.isCollecting.Store(true)
	r.setup.Engine.Barrier(id.Number)
	r.jobs.Go(func() {
		part, err := r.store.Collect(r.ctx, id.Number)
		r.isCollecting.Store(false)
		if err != nil {
			r.Lost(fmt.Errorf("cannot store checkpoint %d: %w", id.Number, err))
			return
		}
		r.participant.inbox.put(func() { r.sendPart(id, part) })
	})
}

func (r *run) sendPart(id checkpoint.ID, part manifest.Part) {
	if r.ctx.Err() != nil {
		return // the engine may be in a later run
	}
	if r.committed != nil {
		r.committed.await(part)
	}
	part.Standings = r.setup.Engine.Standings()
	payload, _ := json.Marshal(part) // it has only strings, numbers and bytes
	r.step(checkpoint.Message{Kind: checkpoint.Part, Checkpoint: id, Payload: payload, Hold: r.setup.Engine.LongestHold()})
}

// acknowledge comes before the engine hears of the commit.
func (r *run) acknowledge(commit checkpoint.Acknowledge) {
	r.store.Committed(commit.Checkpoint.Number)
	if r.committed != nil {
		r.committed.commit()
	}
	var standings manifest.Standings
	if err := json.Unmarshal(commit.Payload, &standings); err != nil {
		r.Lost(fmt.Errorf("cannot read the coordinator's message: %w", err))
		return
	}
	r.setup.Engine.HearStandings(standings)
}

// end leaves the state open if a task would not stop, since that may still use it.
func (r *run) end() error {
	r.disconnect()
	// Even a run that has not begun here may have been sent tuples.
	if err := r.setup.Engine.EndRun(); err != nil {
		return err
	}
	r.release()
	return nil
}

// disconnect also frees a task that waits for room in the store.
func (r *run) disconnect() {
	r.cancel()
	if r.links != nil {
		r.links.Close()
	}
	if r.desk != nil {
		r.desk.close()
		r.desk = nil
	}
}

func (r *run) release() {
	r.jobs.Wait()
	if r.state != nil {
		r.state.Close()
		r.store.Close()
	}
}

func (r *run) report() report {
	if !r.hasBegun {
		problem := r.participant.restoreProblem()
		return report{Problem: problem, CannotRestore: problem != "", Progress: r.progress()}
	}
	now := report{Problem: r.store.Problem()}
	if r.isCollecting.Load() {
		now.Waiting = r.setup.Engine.Waiting()
	}
	if copies, ok := r.files.(interface{ IsAlone() bool }); ok {
		now.HasOneCopy = copies.IsAlone()
	}
	return now
}

func (r *run) step(m checkpoint.Message) {
	m.Run = r.number
	r.participant.step(checkpoint.Happened{Message: m})
}

// tell is step for any goroutine. One queue keeps a loss ahead of any part that was collected after it.
func (r *run) tell(m checkpoint.Message) { r.participant.inbox.put(func() { r.step(m) }) }

func (r *run) Lost(cause error) {
	r.tell(checkpoint.Message{Kind: checkpoint.Lost, Cause: cause.Error()})
}
func (r *run) Wanted() { r.tell(checkpoint.Message{Kind: checkpoint.Wanted}) }
func (r *run) Ended()  { r.tell(checkpoint.Message{Kind: checkpoint.Ended}) }

func (r *run) Changed() {
	if r.isChangeQueued.Swap(true) {
		return
	}
	r.participant.inbox.put(func() {
		r.isChangeQueued.Store(false)
		r.step(checkpoint.Message{Kind: checkpoint.Changed})
	})
}
