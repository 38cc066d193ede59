package keeper

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
)

func TestSupervisorsThatAllTrimAtOnceLeaveTwoHosts(t *testing.T) {
	f := manifest.File{Name: "file", Size: 1}
	var trimmed int
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var holders []vault.Peer
		hosts := map[string]bool{}
		for i := range 1 + random.IntN(7) {
			holders = append(holders, vault.Peer{ID: fmt.Sprint(seed, "-", i), Host: fmt.Sprint(random.IntN(4))})
			hosts[holders[i].Host] = true
		}
		left := map[string]bool{}
		for _, self := range holders {
			c := census{self: self, state: vault.State{Name: "words"}, sizes: map[string]map[string]int64{}}
			for _, peer := range holders {
				if random.IntN(5) > 0 { // each sees only some of the others
					c.peers = append(c.peers, peer)
					c.sizes[peer.ID] = map[string]int64{f.Name: f.Size}
				}
			}
			if c.seniors(f) == nil {
				left[self.Host] = true
			} else {
				trimmed++
			}
		}
		if len(left) < min(2, len(hosts)) {
			t.Fatalf("seed %d: of %v, only the hosts %v keep a copy", seed, holders, left)
		}
	}
	if trimmed == 0 {
		t.Error("no copy was ever surplus")
	}
}
