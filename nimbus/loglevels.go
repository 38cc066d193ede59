package nimbus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/zkstate"
)

func (d *daemon) LogLevels(ctx context.Context, topology string) (map[string]thriftapi.LogLevel, error) {
	t, err := d.byIDOrName(ctx, topology)
	if err != nil {
		return nil, err
	}
	levels := map[string]thriftapi.LogLevel{}
	for logger, l := range t.Topology.LogLevels {
		if !l.Lapsed(time.Now()) {
			levels[logger] = thriftapi.LogLevel{Level: l.Level, Timeout: time.Duration(l.TimeoutSecs) * time.Second, Until: l.Until}
		}
	}
	return levels, nil
}

func (d *daemon) SetLogLevels(ctx context.Context, topology string, changes map[string]thriftapi.LogLevel) error {
	t, err := d.byIDOrName(ctx, topology)
	if err != nil {
		return err
	}
	return d.change(ctx, t.Topology.Name, func(t zkstate.Topology) (zkstate.Topology, error) {
		return withLogLevels(t, changes, time.Now())
	})
}

func withLogLevels(t zkstate.Topology, changes map[string]thriftapi.LogLevel, now time.Time) (zkstate.Topology, error) {
	levels := map[string]zkstate.LogLevel{}
	maps.Copy(levels, t.LogLevels)
	var problems []error
	for _, logger := range slices.Sorted(maps.Keys(changes)) {
		change := changes[logger]
		if !slices.ContainsFunc(t.Components, func(c zkstate.Component) bool { return c.ID == logger }) {
			if strings.EqualFold(logger, zkstate.RootLogger) {
				logger = zkstate.RootLogger
			} else if change.Level != "" {
				problems = append(problems, fmt.Errorf("%s has no logger %.80q: name %s, or a component", t.Name, logger, zkstate.RootLogger))
			}
		}
		if change.Level == "" {
			delete(levels, logger)
			continue
		}
		level := zkstate.LogLevel{Level: strings.ToUpper(change.Level), TimeoutSecs: int(change.Timeout.Seconds())}
		if _, known := level.Threshold(); !known {
			problems = append(problems, fmt.Errorf("%.80q is not a level: use ALL, TRACE, DEBUG, INFO, WARN, ERROR, FATAL or OFF", change.Level))
		}
		if change.Timeout > 0 {
			level.Until = now.Add(change.Timeout)
		}
		levels[logger] = level
	}
	t.LogLevels = levels
	return t, errors.Join(problems...)
}
