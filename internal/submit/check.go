package submit

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// Check finds what nimbus would refuse whatever its own settings are, and returns conf as nimbus would receive it.
func Check(name string, t *graph.Topology, conf config.Config) (config.Config, error) {
	// It is judged before JSON, which would pass a time.Duration off as a number of seconds.
	if err := errors.Join(graph.ValidateName(name), graph.Validate(t, conf)); err != nil {
		return nil, err
	}
	return throughJSON(conf)
}

// CheckLocal is [Check] for a topology that runs in this process. Its conf is complete, since no nimbus adds to it.
func CheckLocal(name string, t *graph.Topology, conf config.Config) (config.Config, error) {
	if err := errors.Join(graph.ValidateName(name), graph.CheckRunnable(t, conf)); err != nil {
		return nil, err
	}
	return throughJSON(conf)
}

func throughJSON(conf config.Config) (config.Config, error) {
	data, err := json.Marshal(conf)
	if err != nil {
		return nil, fmt.Errorf("the configuration must be JSON, to reach the workers: %w", err)
	}
	var received config.Config
	err = json.Unmarshal(data, &received)
	return received, err
}
