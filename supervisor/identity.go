package supervisor

import (
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"os"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"
)

type identity struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	Host    string `json:"host"`
}

// supervisorID returns the id that the folder had before, if it can. Under another host name it makes a new one:
// assignments name the old host, and a copied disk image must not make two nodes one.
func (f folder) supervisorID(host string, log *slog.Logger) (string, error) {
	path := f.path(identityFile)
	var stored identity
	data, err := os.ReadFile(path)
	if err == nil {
		err = errors.Join(json.Unmarshal(data, &stored), uuid.Validate(stored.ID))
	}
	id := uuid.NewString()
	switch {
	case err == nil && stored.Host == host:
		return stored.ID, nil
	case err == nil:
		log.Warn("taking a new id, since this node's name has changed", "was", stored.Host, "now", host)
	default:
		if !errors.Is(err, fs.ErrNotExist) {
			log.Warn("replacing a damaged file", "file", path)
		}
		if former := f.workers().SupervisorID(); uuid.Validate(former) == nil {
			id = former
		}
	}
	return id, identity{identityVersion, id, host}.write(f)
}

func (i identity) write(to folder) error {
	data, err := json.Marshal(i)
	if err != nil {
		return err
	}
	return renameio.WriteFile(to.path(identityFile), data, 0o644, renameio.WithTempDir(string(to)))
}

func (i identity) isAt(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, err := os.ReadFile(path)
	var stored identity
	return err == nil && json.Unmarshal(data, &stored) == nil && stored.ID == i.ID && stored.Host == i.Host
}
