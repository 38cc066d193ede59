package galetest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/internal/config"
)

// Blob gives the blob with that key its first contents. Unless topology.blobstore.map is set, the topology gets the blob
// under its key. See [Run.UpdateBlob].
func (s Setup) Blob(key string, contents []byte) Setup {
	blobs := map[string][]byte{}
	maps.Copy(blobs, s.blobs)
	blobs[key] = contents
	s.blobs = blobs
	return s
}

// UpdateBlob does what storm blobstore update does. If the blob has workerRestart, the worker starts again, from a
// checkpointed topology's last checkpoint.
func (r *Run) UpdateBlob(key string, contents []byte) {
	r.t.Helper()
	mappings := config.BlobMap.Get(r.conf)
	i := slices.IndexFunc(mappings, func(m blob.Mapping) bool { return m.Key == key })
	if i < 0 {
		r.t.Fatalf("the topology uses no blob with the key %q: it has %q", key, blob.Keys(mappings))
	}
	former, isGiven := r.setup.blobs[key]
	if isGiven && slices.Equal(former, contents) {
		return
	}
	r.setup = r.setup.Blob(key, contents)
	if err := r.applyBlob(mappings[i]); err != nil {
		r.t.Fatalf("UpdateBlob: %v", err)
	}
	r.settle()
}

func (r *Run) applyBlob(m blob.Mapping) error {
	if m.WorkerRestart {
		r.keepSeeds()
		return r.reopen(r.setup)
	}
	if err := r.writeBlobs(r.setup); err != nil {
		return err
	}
	return r.local.ReloadBlob(m.Key)
}

// withBlobs returns conf for a worker that reads the blobs of s.
func (r *Run) withBlobs(s Setup, conf config.Config) (config.Config, error) {
	mappings := config.BlobMap.Get(conf)
	if len(mappings) == 0 && len(s.blobs) == 0 {
		return conf, nil
	}
	for _, m := range mappings {
		if _, isGiven := s.blobs[m.Key]; !isGiven {
			return nil, fmt.Errorf("the topology uses the blob %q: give its contents with Setup.Blob", m.Key)
		}
	}
	if len(mappings) == 0 {
		plain := map[string]any{}
		for key := range s.blobs {
			plain[key] = nil
		}
		if _, err := config.NormalizeValue(config.BlobMap.Name, plain); err != nil {
			return nil, err
		}
		conf = config.Merge(conf, config.Config{config.BlobMap.Name: plain})
	}
	if r.blobDir == "" {
		r.blobDir = r.t.TempDir()
	}
	return config.Merge(conf, config.Config{config.LocalBlobDir.Name: r.blobDir}), r.writeBlobs(s)
}

func (r *Run) writeBlobs(s Setup) error {
	for key, contents := range s.blobs {
		if err := blob.CheckKey(key); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(r.blobDir, key), contents, 0o600); err != nil {
			return err
		}
	}
	return nil
}
