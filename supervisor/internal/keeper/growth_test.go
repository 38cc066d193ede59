package keeper

import (
	"context"
	"testing"

	"github.com/galestream/gale/internal/vault"
)

func TestAFolderThatGrowsFastIsSweptEarly(t *testing.T) {
	for growth, want := range map[int64]int{0: 2, growthPerSweep / 2: looksPerSweep, growthPerSweep: 2 * looksPerSweep} {
		var size int64
		sweeps := 0
		g := growthWatch{
			list: func(context.Context) (map[vault.State][]vault.Held, error) {
				return map[vault.State][]vault.Held{{}: {{Size: size}}}, nil
			},
			sweep: func(context.Context) error {
				size = 0
				sweeps++
				return nil
			},
		}
		for range 2 * looksPerSweep {
			size += growth
			_ = g.look(t.Context())
		}
		if sweeps != want {
			t.Errorf("growing by %d bytes at each look, it was swept %d times; want %d", growth, sweeps, want)
		}
	}
}
