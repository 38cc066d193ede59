package watch

import (
	"fmt"

	"github.com/galestream/gale/internal/config"
)

// mostExecutors bounds a component whose tasks follow its executors. The command line can ask for more.
const mostExecutors = 1024

// Limits are the largest numbers that make sense in a rebalance.
type Limits struct {
	Workers int `json:"workers"`
	// Executors is by component.
	Executors map[string]int `json:"executors"`
}

// Limits allows a component an executor for each task that it has or can get, and the topology a worker for each of those.
func (s Snapshot) Limits() Limits {
	limits := Limits{Executors: map[string]int{}}
	for _, c := range s.Graph.Components {
		most := max(1, config.Tasks.Get(c.Config), c.Parallelism)
		// Nimbus gives every component a number of tasks here, so only nimbus knows which were submitted with one.
		if s.Graph.Checkpointed() {
			most = max(most, mostExecutors)
		}
		limits.Executors[c.ID] = most
		limits.Workers += most
	}
	limits.Workers = max(min(limits.Workers, mostExecutors), config.Workers.Get(s.Config))
	return limits
}

// CheckSane refuses numbers that no topology could use. Like Storm, it lets through those that nimbus will cut down.
func CheckSane(workers int, executors map[string]int) error {
	most := config.MaxTasks.Get(nil)
	if workers < 0 || workers > most {
		return fmt.Errorf("the number of workers must be from 1 to %d", most)
	}
	for id, count := range executors {
		if count > most {
			return fmt.Errorf("the number of executors of %.80q must be from 1 to %d", id, most)
		}
	}
	return nil
}
