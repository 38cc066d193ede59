package nimbus

import (
	"context"

	"golang.org/x/sync/singleflight"

	"github.com/galestream/gale/nimbus/internal/store"
	"github.com/galestream/gale/zkstate"
)

// A shelf is the folders of one kind, of which every nimbus keeps a copy: topologies' files, or blobs' contents.
type shelf struct {
	*store.Dist
	// holds says in a message what one folder has.
	holds string
	// keyPrefix starts the key under which a peer serves one of the files.
	keyPrefix string
	replicas  replicaReader
	// stale wakes keepCopies, which then removes the folders that nothing needs.
	stale chan struct{}
	// copying lets only one goroutine at a time mend a folder.
	copying singleflight.Group
}

// A replicaReader reads where a shelf's folders are.
type replicaReader func(*zkstate.Client, context.Context, zkstate.Nimbus) (*zkstate.Replicas, error)

func newShelf(folders *store.Dist, holds, keyPrefix string, replicas replicaReader) *shelf {
	return &shelf{Dist: folders, holds: holds, keyPrefix: keyPrefix, replicas: replicas, stale: make(chan struct{}, 1)}
}

// wake has [daemon.keepCopies] look at the shelf again. It does not block.
func (s *shelf) wake() {
	select {
	case s.stale <- struct{}{}:
	default:
	}
}
