package slot

import "github.com/galestream/gale/internal/launch"

// Told reads the launch file that a running worker was started with.
func (d Dirs) Told(worker Found) (launch.Worker, error) {
	return launch.ReadWorker(d.of(worker.Port).launchFile(worker.Job))
}
