package supervisor

import (
	"context"
	"sync"
	"time"

	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/supervisor/internal/stormdist"
	"github.com/galestream/gale/zkstate"
)

// prefetchPause follows a failed fetch.
const prefetchPause = 500 * time.Millisecond

// A prefetcher makes ready the files that changing topologies may be about to run here. It is for one goroutine.
type prefetcher struct {
	store    *stormdist.Store
	progress *progress
	// stops has, by id, what ends the work on each wanted folder.
	stops   map[string]context.CancelFunc
	running sync.WaitGroup
}

// want replaces the wanted folders, which the caller holds in the store.
func (p *prefetcher) want(ctx context.Context, dists []zkstate.Dist) {
	former := p.stops
	p.stops = map[string]context.CancelFunc{}
	for _, dist := range dists {
		p.stops[dist.ID] = former[dist.ID]
		if former[dist.ID] == nil {
			p.stops[dist.ID] = p.start(ctx, dist)
		}
		delete(former, dist.ID)
	}
	for id, stop := range former {
		stop()
		p.progress.update(func() { delete(p.progress.alternates, id) })
	}
}

func (p *prefetcher) start(ctx context.Context, dist zkstate.Dist) context.CancelFunc {
	ctx, cancel := context.WithCancel(ctx)
	p.store.Hold(dist.ID)
	p.running.Go(func() {
		defer p.store.Release(dist.ID)
		for ctx.Err() == nil {
			err := p.store.Fetch(ctx, dist.ID, dist.Files, false)
			p.progress.update(func() {
				if ctx.Err() == nil {
					p.progress.alternates[dist.ID] = err
				}
			})
			if err == nil {
				return
			}
			_ = wait.For(ctx, prefetchPause) // the loop's condition sees the end of ctx
		}
	})
	return cancel
}
