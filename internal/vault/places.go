package vault

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"
)

// A Place is where a copy can be: on a supervisor's disk, or in the shared store that the supervisor reaches.
type Place struct {
	Peer
	IsShared bool
}

// Holder names the place in a manifest.
func (p Place) Holder() string {
	if p.IsShared {
		return p.Shared
	}
	return p.Host
}

// Ranked returns peers in an order that depends only on key and their ids. So all callers agree on it, and a peer that
// comes or goes does not reorder the others.
func Ranked(peers []Peer, key string) []Peer {
	score := func(p Peer) uint64 { return xxh3.HashString(key + "/" + p.ID) }
	return slices.SortedFunc(slices.Values(peers), func(a, b Peer) int {
		return cmp.Or(cmp.Compare(score(a), score(b)), cmp.Compare(a.ID, b.ID))
	})
}

// Staying returns the peers that may be given copies: those in service or, if none is, all.
func Staying(peers []Peer) []Peer {
	staying := slices.DeleteFunc(slices.Clone(peers), func(p Peer) bool { return p.IsLeaving })
	if len(staying) == 0 {
		return peers
	}
	return staying
}

// Partners returns the disks that may take the second copy of a file that self has, best first. They are those of other
// hosts, with other racks before self's own, or, if there is no other host, those of self's other supervisors.
func Partners(self Peer, peers []Peer, state State) []Place {
	// A worker knows its supervisor's id, but not the rack.
	if i := slices.IndexFunc(peers, func(p Peer) bool { return p.ID == self.ID }); i >= 0 {
		self.Rack = peers[i].Rack
	}
	var elsewhere, beside []Place
	for _, peer := range Ranked(Staying(peers), state.Name+"/"+self.ID) {
		switch {
		case peer.Host != self.Host:
			elsewhere = append(elsewhere, Place{Peer: peer})
		case peer.ID != self.ID:
			beside = append(beside, Place{Peer: peer})
		}
	}
	if len(elsewhere) > 0 {
		return preferring(elsewhere, func(p Place) bool { return p.Rack != self.Rack })
	}
	return beside
}

// gateways returns the ways to a shared store, with self's own first.
func gateways(self Peer, peers []Peer) []Place {
	var places []Place
	for _, peer := range Ranked(peers, self.ID) {
		if peer.Shared != "" {
			places = append(places, Place{Peer: peer, IsShared: true})
		}
	}
	return preferring(places, func(p Place) bool { return p.ID == self.ID })
}

// sources returns every place that may have a file, with its holders first.
func sources(self Peer, peers []Peer, holders []string) []Place {
	var places []Place
	for _, peer := range Ranked(peers, self.ID) {
		if peer.ID != self.ID {
			places = append(places, Place{Peer: peer})
		}
	}
	places = append(places, gateways(self, peers)...)
	return preferring(places, func(p Place) bool { return slices.Contains(holders, p.Holder()) })
}

// preferring moves some places to the front, and otherwise keeps the order.
func preferring(places []Place, isPreferred func(Place) bool) []Place {
	var first, rest []Place
	for _, place := range places {
		if isPreferred(place) {
			first = append(first, place)
		} else {
			rest = append(rest, place)
		}
	}
	return append(first, rest...)
}
