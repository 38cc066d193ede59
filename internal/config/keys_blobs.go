package config

import (
	"time"

	"github.com/galestream/gale/internal/blob"
)

// Keys for blobs.
var (
	BlobMap = blobMapKey("topology.blobstore.map")

	MaxBlobs      = newKey("gale.nimbus.blobs.max", 1000, integer(1, 10_000))
	BlobRetention = durationKey("supervisor.localizer.cleanup.interval.ms", 30*time.Second, time.Millisecond)
	LocalBlobDir  = newKey("gale.local.blobs.dir", "blobs", text)
)

// blobsChecked marks a stored configuration whose map of blobs nimbus has checked. The first release stored any map
// and ignored it, and its topologies must go on running without those blobs.
const blobsChecked = "gale.blobs.checked"

// blobMapKey declares a key that is checked, and stored as it was written.
func blobMapKey(name string) Key[[]blob.Mapping] {
	known[name] = func(value any) (any, error) {
		_, err := blob.ParseMap(value)
		return value, err
	}
	return Key[[]blob.Mapping]{Name: name, parse: blob.ParseMap}
}

// WithBlobsChecked returns c as nimbus stores it once it has found all of c's blobs.
func WithBlobsChecked(c Config) Config {
	if len(BlobMap.Get(c)) == 0 {
		return c
	}
	return Merge(c, Config{blobsChecked: true})
}

// StoredBlobs returns the blobs that the workers of a stored configuration get.
func StoredBlobs(stored Config) []blob.Mapping {
	if stored[blobsChecked] == nil {
		return nil
	}
	return BlobMap.Get(stored)
}
