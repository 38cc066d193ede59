package keeper

import (
	"context"
	"slices"
	"sync"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/vault"
)

// A census is which of one state's files the other supervisors have.
type census struct {
	self  vault.Peer
	state vault.State
	// peers are all the live supervisors.
	peers []vault.Peer
	// sizes is by supervisor's id and then by file. It has only those who answered.
	sizes map[string]map[string]int64
}

func (k *Keeper) takeCensus(ctx context.Context, state vault.State, peers []vault.Peer) census {
	c := census{self: k.Self, state: state, peers: peers, sizes: map[string]map[string]int64{}}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, peer := range peers {
		if peer.ID == k.Self.ID {
			continue
		}
		asking.Go(func() {
			files, err := k.remote.List(ctx, vault.Place{Peer: peer}, state)
			if err != nil {
				return // its copies do not count
			}
			mu.Lock()
			defer mu.Unlock()
			c.sizes[peer.ID] = sizesOf(files)
		})
	}
	asking.Wait()
	return c
}

func sizesOf(files []vault.Held) map[string]int64 {
	sizes := make(map[string]int64, len(files))
	for _, file := range files {
		sizes[file.Name] = file.Size
	}
	return sizes
}

func (c census) has(peer vault.Peer, f manifest.File) bool {
	size, isThere := c.sizes[peer.ID][f.Name]
	return isThere && size == f.Size
}

// takers returns the places to offer a copy of f to: any partner if none has one, and otherwise those of other racks if
// none of these has. It returns none if f has its copies, or there is nowhere to put one.
func (c census) takers(f manifest.File) []vault.Place {
	hasCopy := func(p vault.Place) bool { return c.has(p.Peer, f) }
	partners := slices.DeleteFunc(vault.Partners(c.self, c.peers, c.state), func(p vault.Place) bool { return c.sizes[p.ID] == nil })
	if slices.ContainsFunc(partners, hasCopy) {
		partners = slices.DeleteFunc(partners, func(p vault.Place) bool { return p.Rack == c.self.Rack })
	}
	if slices.ContainsFunc(partners, hasCopy) {
		return nil
	}
	return partners
}

// seniors returns two holders of f whose copies make this supervisor's a surplus, or none. They are in service, on
// different hosts and, if the cluster has several racks, in different ones.
//
// All supervisors rank one another alike, and each counts only those before itself. So the first holders of two hosts
// never find their copies surplus, however many others delete theirs at the same moment.
func (c census) seniors(f manifest.File) []vault.Peer {
	hasRacks := slices.ContainsFunc(c.peers, func(p vault.Peer) bool { return p.Rack != c.self.Rack })
	areApart := func(a, b vault.Peer) bool { return a.Host != b.Host && (a.Rack != b.Rack || !hasRacks) }
	var found []vault.Peer
	// A supervisor that is not registered at this moment still has its rank.
	for _, peer := range vault.Ranked(append(slices.Clip(c.peers), c.self), c.state.Name) {
		if peer.ID == c.self.ID {
			break
		}
		if c.has(peer, f) && !peer.IsLeaving && (len(found) == 0 || areApart(peer, found[0])) {
			found = append(found, peer)
		}
		if len(found) == 2 {
			return found
		}
	}
	return nil
}
