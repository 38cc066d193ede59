package keeper

import (
	"context"
	"errors"

	"github.com/galestream/gale/internal/vault"
)

const (
	// looksPerSweep is how often the folder's size is looked at between two regular sweeps.
	looksPerSweep = 10
	// growthPerSweep is how many new bytes bring the next sweep forward.
	growthPerSweep = 32 << 20
)

var errNotDue = errors.New("no pass is due")

// A growthWatch sweeps early while state is written fast, since what is old then piles up as fast. A look asks nothing of ZooKeeper.
type growthWatch struct {
	list  func(context.Context) (map[vault.State][]vault.Held, error)
	sweep func(context.Context) error

	// These are since the last sweep: the looks, and the fewest bytes that any has seen.
	looks int
	least int64
}

// look sweeps if that is due, and otherwise returns errNotDue.
func (g *growthWatch) look(ctx context.Context) error {
	g.looks++
	bytes := g.bytes(ctx)
	g.least = min(g.least, bytes)
	if g.looks < looksPerSweep && bytes-g.least < growthPerSweep {
		return errNotDue
	}
	err := g.sweep(ctx)
	g.looks, g.least = 0, g.bytes(ctx)
	return err
}

func (g *growthWatch) bytes(ctx context.Context) (sum int64) {
	all, _ := g.list(ctx) // a sweep reports it
	for _, files := range all {
		for _, file := range files {
			sum += file.Size
		}
	}
	return sum
}
