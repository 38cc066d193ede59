// Package loginfo stands in for Flux's LogInfoBolt, so that a topology with no program of its own can end in it.
package loginfo

import (
	"context"
	"log/slog"

	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/topology"
)

// Bolt logs each tuple, and emits nothing.
type Bolt struct{ topology.BaseBasicBolt }

// Execute logs in at the level INFO.
func (Bolt) Execute(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
	log := topology.TaskFrom(ctx).Logger()
	if in.IsTick() || !log.Enabled(ctx, slog.LevelInfo) {
		return nil
	}
	var values []slog.Attr
	for i, field := range in.Fields() {
		v := in.Value(i)
		if object, isObject := v.(value.Encoded); isObject {
			v = object.String() // A log in JSON would show it as {}.
		}
		values = append(values, slog.Any(field, v))
	}
	log.Info("received", "source", in.Source(), "stream", in.Stream(), slog.GroupAttrs("tuple", values...))
	return nil
}
