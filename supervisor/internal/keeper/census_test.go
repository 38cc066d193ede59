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

func TestCopiesGoToAnotherRackAndNotToANodeThatIsLeaving(t *testing.T) {
	f := manifest.File{Name: "file", Size: 1}
	self, beside := vault.Peer{ID: "self", Host: "a", Rack: "1"}, vault.Peer{ID: "beside", Host: "b", Rack: "1"}
	across, leaving := vault.Peer{ID: "across", Host: "c", Rack: "2"}, vault.Peer{ID: "leaving", Host: "d", Rack: "2", IsLeaving: true}
	for holder, want := range map[string]string{"": "[across beside]", "leaving": "[across beside]", "beside": "[across]", "across": "[]"} {
		for name := range 20 {
			c := census{self: self, state: vault.State{Name: fmt.Sprint(name)}, peers: []vault.Peer{self, beside, across, leaving}}
			c.sizes = map[string]map[string]int64{"beside": {}, "across": {}, "leaving": {}}
			c.sizes[holder] = map[string]int64{f.Name: f.Size}
			var got []string
			for _, place := range c.takers(f) {
				got = append(got, place.ID)
			}
			if fmt.Sprint(got) != want {
				t.Fatalf("with a copy on %q the takers are %v, want %s", holder, got, want)
			}
		}
	}
}

func TestTheOnlyCopyInARackIsNoSurplus(t *testing.T) {
	f := manifest.File{Name: "file", Size: 1}
	self := vault.Peer{ID: "self", Host: "c", Rack: "2"}
	peers := []vault.Peer{{ID: "a", Host: "a", Rack: "1"}, {ID: "b", Host: "b", Rack: "1"}, {ID: "d", Host: "d", Rack: "2", IsLeaving: true}}
	for name := range 50 {
		c := census{self: self, state: vault.State{Name: fmt.Sprint(name)}, peers: peers, sizes: map[string]map[string]int64{}}
		for _, peer := range peers {
			c.sizes[peer.ID] = map[string]int64{f.Name: f.Size}
		}
		if seniors := c.seniors(f); seniors != nil {
			t.Fatalf("it would be deleted for those on %v", seniors)
		}
	}
}
