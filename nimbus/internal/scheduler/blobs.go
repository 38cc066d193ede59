package scheduler

import (
	"slices"

	"github.com/galestream/gale/zkstate"
)

// NoBlobs says why supervisors that are too old cannot run a topology that uses blobs.
const NoBlobs = "no supervisor can fetch blobs, so upgrade them to this release of Gale"

// NoneFetchesBlobs reports whether there are supervisors, and all are too old for a topology that uses blobs.
func NoneFetchesBlobs(supervisors []zkstate.Supervisor) bool {
	return len(supervisors) > 0 && !slices.ContainsFunc(supervisors, fetchesBlobs)
}

func fetchesBlobs(s zkstate.Supervisor) bool { return s.FetchesBlobs }
