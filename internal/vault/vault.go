// Package vault keeps the files of a topology's state where a lost machine cannot take them. A worker writes in its
// supervisor's folder and copies to another's, nimbus reads from the supervisors, and local mode has a plain folder.
// The package knows nothing of what is in a file, or of ZooKeeper. The supervisors' side is supervisor/internal/keeper.
package vault

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/galestream/gale/internal/manifest"
)

const (
	// RouteVersion is the version of the supervisors' route that this code speaks.
	RouteVersion = 1
	// Route lists the states. Below it, /{name}/{id} lists one's files, /{name}/{id}/{file} is a file, and
	// /{name}/{id}/{file}/sum is that file's size and SHA-256.
	Route = "/api/gale/state/v1"
	// SharedParameter is true in a call that is for the store at gale.state.url, and not for the supervisor's own disk.
	SharedParameter = "shared"
	// SumParameter is the SHA-256 of the file that a PUT carries, in hex.
	SumParameter = "sha256"

	// MaxFileBytes is the size of the largest file.
	MaxFileBytes = 4 << 30
	// maxNameBytes is what file systems allow.
	maxNameBytes = 255
)

// Files is what [StoreManifest] and [LoadManifest] need. It equals store.Files, which [Local] and [Client] implement.
type Files interface {
	Dir() string
	Keep(ctx context.Context, name string) (manifest.File, error)
	Fetch(ctx context.Context, f manifest.File) error
	Refetch(ctx context.Context, f manifest.File) error
}

// A State names the files of one topology's state.
type State struct {
	// Name is the topology's.
	Name string `json:"name"`
	// ID tells this state from earlier and later ones of that name.
	ID string `json:"id"`
}

// Check refuses a state that cannot name a folder.
func (s State) Check() error {
	if err := CheckName(s.Name); err != nil {
		return err
	}
	return CheckName(s.ID)
}

// DirIn returns the state's folder below root.
func (s State) DirIn(root string) string { return filepath.Join(root, s.Name, s.ID) }

func (s State) path() string {
	return Route + "/" + url.PathEscape(s.Name) + "/" + url.PathEscape(s.ID)
}

func (s State) pathOf(file string) string { return s.path() + "/" + url.PathEscape(file) }

// CheckName refuses what cannot be a state's name, its id, or the name of one of its files.
// A leading dot is kept for files that are still arriving.
func CheckName(name string) error {
	isText := utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
	if name == "" || len(name) > maxNameBytes || !isText || name[0] == '.' || strings.ContainsAny(name, `/\`) {
		return fmt.Errorf("%.300q cannot name a state or its file: use 1 to %d bytes of text, without slashes or a leading dot",
			name, maxNameBytes)
	}
	return nil
}

// A Peer is a live supervisor that keeps state.
type Peer struct {
	ID, Host string
	// Address is where it serves [Route].
	Address string
	// Shared is its gale.state.url, or "".
	Shared string
	// Rack is its gale.supervisor.rack, or "".
	Rack string
	// IsLeaving says that it is drained or unhealthy. It still gives files, but its copies are not counted on.
	IsLeaving bool
}

// Peers returns the live supervisors that keep state. It is called for each file, so it should answer from memory.
type Peers func(context.Context) ([]Peer, error)

// A Held is a file that a supervisor has, whole or not.
type Held struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	// SHA256 is only in the answer to a request for the sum.
	SHA256 string `json:"sha256,omitempty"`
}

// A Holding is how much of a state is in one place. It has no files if a supervisor only knows that the state exists.
type Holding struct {
	State
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// Holder is a host, or the URL of a shared store. The caller of the route fills it in.
	Holder string `json:"holder,omitempty"`
}

// A MissingError says that no whole copy of a file could be had. One may turn up when a machine comes back.
type MissingError struct {
	File manifest.File
	// Reasons has what each place that was asked said.
	Reasons []string
}

func (e *MissingError) Error() string {
	text := "no whole copy of the state's file " + e.File.Name + " can be found"
	if len(e.File.Holders) > 0 {
		text += ". It was kept on " + strings.Join(e.File.Holders, " and ") + ": bring one back with its disk, or restore an export"
	}
	if len(e.Reasons) > 0 {
		text += " (" + strings.Join(e.Reasons, "; ") + ")"
	}
	return text
}
