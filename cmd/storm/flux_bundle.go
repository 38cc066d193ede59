package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/submit"
)

// A fluxBundle has the resources of a Flux topology. It is an archive, or a folder that is laid out like one.
type fluxBundle struct {
	path string
	// archive is nil for a folder.
	archive *bundle.Bundle
	scratch string
}

func openFluxBundle(path string) (*fluxBundle, error) {
	kind, err := bundle.KindOf(path)
	b := &fluxBundle{path: path}
	switch {
	case err != nil:
		return nil, err
	case kind == bundle.Bare:
		return nil, fmt.Errorf("%s is not a jar, a zip or a folder: give one that holds resources/", path)
	case kind == bundle.Archive:
		if b.archive, err = bundle.Open(path); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if b.scratch, err = os.MkdirTemp("", "gale-flux-"); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *fluxBundle) close() {
	if b.archive != nil {
		b.archive.Close()
	}
	os.RemoveAll(b.scratch)
}

func (b *fluxBundle) files() fs.FS {
	if b.archive != nil {
		return b.archive.Files()
	}
	return os.DirFS(b.path)
}

// code says what is uploaded.
func (b *fluxBundle) code() submit.Code {
	if b.archive != nil {
		return submit.Archive(b.path)
	}
	return submit.Folder(bundle.Source{Dir: b.path}.Resources())
}

// unpacked returns the folder of the resources, which is empty if there are none, as on a cluster.
func (b *fluxBundle) unpacked() (string, error) {
	dir := filepath.Join(b.scratch, launch.ResourcesDir)
	if b.archive != nil {
		return dir, b.archive.ExtractResources(dir)
	}
	if own := (bundle.Source{Dir: b.path}).Resources(); own != "" {
		return own, nil
	}
	return dir, os.Mkdir(dir, 0o755)
}
