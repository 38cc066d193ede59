package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/exact"
)

// ClientVariable names a file that holds a [Client] as JSON.
// It is a variable because the arguments belong to the program, which may have a main of its own.
const ClientVariable = "GALE_CLIENT"

// Client is what storm jar and storm local tell the program that they run.
type Client struct {
	Version int `json:"version"`
	// Settings is the submitter's storm.yaml. It only says how to reach nimbus.
	Settings config.Config `json:"settings"`
	// Options are those given with -c. They override the program's configuration.
	Options config.Config `json:"options"`
	// Jar is the absolute path of the bundle, executable or package folder that the program came from.
	Jar string `json:"jar"`
	// Replace puts what the program submits in the place of the running topology of that name, if there is one.
	Replace bool `json:"replace,omitempty"`
	// Resume, Fresh and DropState say what becomes of the state that the topology's name has.
	Resume    bool `json:"resume,omitempty"`
	Fresh     bool `json:"fresh,omitempty"`
	DropState bool `json:"drop_state,omitempty"`
	// ComparedFile is a file to which the program adds a line with the id of each topology whose differences it has
	// printed after a replace. The command prints those of the others.
	ComparedFile string `json:"compared_file,omitempty"`
	// Local runs what the program submits in its own process, for LocalTTL, or until it is interrupted if that is 0.
	Local    bool          `json:"local"`
	LocalTTL time.Duration `json:"local_ttl_nanos"`
}

// Write saves c in dir, and returns the entry to add to the program's environment.
func (c Client) Write(dir string) (string, error) {
	if err := exact.CheckString(c.Jar); err != nil {
		return "", fmt.Errorf("the path %w", err)
	}
	data, err := json.Marshal(c)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "client.json")
	return ClientVariable + "=" + path, os.WriteFile(path, data, 0o600)
}

// TakeClient returns what the storm command passed to this process, or nil if it was started some other way.
// It clears the variable, which is not meant for this process's children.
func TakeClient() (*Client, error) {
	linked = stamp
	path := os.Getenv(ClientVariable)
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ClientVariable, err)
	}
	client := new(Client)
	if err := json.Unmarshal(data, client); err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	if client.Version < 1 || client.Version > Version {
		return nil, fmt.Errorf("the storm command used launch version %d, and this program knows up to %d: rebuild it with that command's Gale",
			client.Version, Version)
	}
	return client, os.Unsetenv(ClientVariable)
}
