package store

import (
	"fmt"
	"path/filepath"

	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/zkstate"
)

// Revise is [Dist.Write] with the bundle of another folder.
func (d *Dist) Revise(id string, from zkstate.Dist, code, conf []byte) (map[string]string, error) {
	sums, err := d.Write(id, filepath.Join(d.dir, from.ID, launch.JarFile), code, conf)
	if err == nil && sums[launch.JarFile] != from.Files[launch.JarFile] {
		return nil, fmt.Errorf("its copy of the bundle of %s is damaged", from.ID)
	}
	return sums, err
}
