package zkstate

import (
	"context"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/vault"
)

// StatePeers is a [vault.Peers]. Only what has changed since the last call costs a request.
func (c *Client) StatePeers(ctx context.Context) ([]vault.Peer, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	supervisors, _, err := l.supervisors(ctx)
	if err != nil {
		return nil, err
	}
	var peers []vault.Peer
	for _, s := range supervisors {
		if s.StateRoute >= vault.RouteVersion {
			peers = append(peers, s.StatePeer())
		}
	}
	return peers, nil
}

// StatePeer returns s as those who keep state see it.
func (s Supervisor) StatePeer() vault.Peer {
	return vault.Peer{
		ID: s.ID, Host: s.Host, Address: network.Address(s.Host, s.HTTPPort), Shared: s.SharedState,
		Rack: s.Rack, IsLeaving: !s.InService(),
	}
}
