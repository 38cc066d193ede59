package zkstate

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"
)

const replicasDir = "replicas"

// Holdings say which topologies' files one nimbus has.
type Holdings struct {
	// Whole has the id, in order, of each folder whose files all have their SHA-256.
	Whole []string `json:"whole"`
	// Offered are those of them that no topology's record names yet, for the others to copy.
	Offered []Dist `json:"offered,omitempty"`
}

// has reports whether a folder is whole.
func (h Holdings) has(distID string) bool {
	_, found := slices.BinarySearch(h.Whole, distID)
	return found
}

// count is how many of dists are whole.
func (h Holdings) count(dists []Dist) (whole int) {
	for _, dist := range dists {
		if h.has(dist.ID) {
			whole++
		}
	}
	return whole
}

// A Holder is the ephemeral record at replicas/{host:port}.
type Holder struct {
	Nimbus
	Holdings
	// Blobs are the folders of blobs' contents. It is nil for a nimbus of the first release.
	Blobs *Holdings `json:"blobs,omitempty"`
}

// SetHoldings says what this nimbus has now, which [Client.Campaign] keeps registered. It does not block.
func (c *Client) SetHoldings(holdings Holdings) { c.announceHoldings(&c.holdings, holdings) }

func (c *Client) announceHoldings(registered *atomic.Pointer[Holdings], holdings Holdings) {
	before := registered.Swap(&holdings)
	if !reflect.DeepEqual(*before, holdings) {
		c.announceChange("")
	}
}

// Replicas say where the topologies' files are, as one nimbus sees it.
type Replicas struct {
	Own   Holdings
	Peers []Holder
	// Cluster is read after Peers: an offer is withdrawn only once its record is written, so one of the two names it.
	Cluster *Cluster
}

// Replicas reads what self's peers hold. Only what has changed since the last call costs a request.
func (c *Client) Replicas(ctx context.Context, self Nimbus) (*Replicas, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	return l.replicas(ctx, self)
}

func (l *link) replicas(ctx context.Context, self Nimbus) (*Replicas, error) {
	holders, err := watchFolder[Holder](ctx, l, l.paths.of(replicasDir))
	if err != nil {
		return nil, err
	}
	delete(holders, self.Address())
	cluster, err := l.cluster(ctx)
	return &Replicas{Own: *l.client.holdings.Load(), Peers: sortedRecords(holders), Cluster: cluster}, err
}

// Needed lists the folders that the topologies' records name.
func (r *Replicas) Needed() (dists []Dist) {
	for _, t := range r.Cluster.Topologies {
		dists = append(dists, t.Dists()...)
	}
	return dists
}

// Offered lists the folders that peers wait to see copied.
func (r *Replicas) Offered() (dists []Dist) {
	for _, peer := range r.Peers {
		dists = append(dists, peer.Offered...)
	}
	return dists
}

// Sources lists the addresses of the peers that hold a folder.
func (r *Replicas) Sources(distID string) (addresses []string) {
	for _, peer := range r.Peers {
		if peer.has(distID) {
			addresses = append(addresses, peer.Address())
		}
	}
	return addresses
}

// Count is how many nimbus daemons hold a folder.
func (r *Replicas) Count(distID string) int {
	count := len(r.Sources(distID))
	if r.Own.has(distID) {
		count++
	}
	return count
}

// hasBetter reports whether a nimbus in the queue holds more of what the topologies need than this one.
func (r *Replicas) hasBetter(queue []place) bool {
	needed := r.Needed()
	return slices.ContainsFunc(r.Peers, func(peer Holder) bool {
		isQueued := slices.ContainsFunc(queue, func(p place) bool { return p.is(peer.Nimbus) })
		return isQueued && peer.count(needed) > r.Own.count(needed)
	})
}
