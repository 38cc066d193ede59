package topology

// A Blob is one version of a file that the cluster hands to a topology's workers, and that can be updated while they
// run. Name the topology's blobs in topology.blobstore.map.
type Blob struct {
	// Path is that of the file, or of the folder if the blob is unpacked. What is there is read-only, and never changes.
	// It is removed some time after it has been replaced.
	Path string
	// Version is equal for equal contents. It is what storm blobstore list shows, and says nothing of order.
	Version int64
	// Replaced closes once [Task.Blob] would return another version.
	Replaced <-chan struct{}
}

// Blob returns the present version of the blob with that local name, which is its key unless the map gives it a
// localname. It fails only if topology.blobstore.map has no such blob.
func (t *Task) Blob(localName string) (Blob, error) {
	current, err := t.surroundings().Blobs.Get(localName)
	return Blob{Path: current.Path, Version: current.Version, Replaced: current.Replaced}, err
}

// IsReplaced reports, without waiting, whether Replaced has closed. It is cheap enough to ask for each tuple.
func (b Blob) IsReplaced() bool {
	select {
	case <-b.Replaced:
		return true
	default:
		return false
	}
}
