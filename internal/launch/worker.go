// Package launch holds the contracts by which one Gale process starts a bundle's program, and ties a child's life to
// its parent's. A bundle outlives the daemons that it was built with, so the contracts only ever gain fields.
package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/galestream/gale/internal/config"
)

// Version is the newest contract that this code speaks.
const Version = 1

// WorkerFlag starts a worker: PROGRAM --gale-worker FILE, where FILE holds a [Worker] as JSON.
// It is an argument because a worker's children would inherit a variable.
const WorkerFlag = "--gale-worker"

// The files in a topology's stormdist folder.
const (
	JarFile      = "stormjar.jar"
	CodeFile     = "stormcode.ser"
	ConfFile     = "stormconf.ser"
	ResourcesDir = "resources"
)

// A WorkerID tells one worker of a topology from the others, and from those that its slot had before.
// It is stored in launch files and in heartbeats.
type WorkerID struct {
	SupervisorID string `json:"supervisor_id"`
	Port         int    `json:"port"`
	// Generation is that of the slot's entry in the assignment.
	Generation int64 `json:"generation"`
}

// Worker is what a supervisor tells a worker.
//
// The worker logs to its standard error. It stops on SIGTERM, within supervisor.worker.shutdown.sleep.secs, and by
// itself once the assignment no longer gives its slot this generation; both with status 0. If it cannot start, it
// prints why and exits with another status.
type Worker struct {
	Version    int    `json:"version"`
	TopologyID string `json:"topology_id"`
	WorkerID
	// DistDir is the absolute path of the topology's stormdist folder.
	DistDir string `json:"dist_dir"`
	// AliveFile gets a new modification time every worker.heartbeat.frequency.secs, with or without ZooKeeper.
	AliveFile string `json:"alive_file"`
	// LogFile is where standard output and error go. The worker rotates it.
	LogFile string `json:"log_file,omitempty"`
	// StateDir is the absolute path of the supervisor's state folder. The first release's supervisors have none.
	StateDir string `json:"state_dir,omitempty"`
	// SharedState is the supervisor's gale.state.url, if it has one. A file then counts as kept only once it is there.
	SharedState string `json:"shared_state,omitempty"`
	// HeapMB replaces topology.worker.max.heap.size.mb for this worker, unless it is 0.
	HeapMB float64 `json:"heap_mb,omitempty"`
	// Node is the supervisor's own configuration: ZooKeeper, this node's name, and the timing of workers.
	Node config.Config `json:"node"`
}

// ReadWorker reads the file that follows [WorkerFlag].
func ReadWorker(path string) (Worker, error) {
	var worker Worker
	data, err := os.ReadFile(path)
	if err != nil {
		return worker, err
	}
	if err := json.Unmarshal(data, &worker); err != nil {
		return worker, fmt.Errorf("reading %s: %w", path, err)
	}
	if worker.Version < 1 || worker.Version > Version {
		return worker, fmt.Errorf("%s has launch version %d, and this program knows up to %d: rebuild it with the cluster's Gale",
			path, worker.Version, Version)
	}
	return worker, nil
}

// ReadStored decodes one file of the stormdist folder dir.
func ReadStored[T any](dir, name string, decode func([]byte) (T, error)) (decoded T, err error) {
	path := filepath.Join(dir, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return decoded, err
	}
	if decoded, err = decode(data); err != nil {
		return decoded, fmt.Errorf("reading %s: %w", path, err)
	}
	return decoded, nil
}
