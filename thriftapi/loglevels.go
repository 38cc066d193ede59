package thriftapi

import (
	"context"
	"fmt"
	"time"

	"github.com/galestream/gale/thriftapi/internal/wire"
)

// A LogLevel is the least that one logger of a topology's workers writes.
type LogLevel struct {
	// Level is in Log4j's words. In a change, "" removes the logger's level.
	Level string
	// Timeout is how long the level holds, in whole seconds; 0 is for good.
	Timeout time.Duration
	// Until is when it lapses. Nimbus sets it.
	Until time.Time
}

func (s service) SetLogConfig(ctx context.Context, topology string, logConfig *wire.LogConfig) error {
	changes := map[string]LogLevel{}
	if logConfig == nil {
		logConfig = wire.NewLogConfig()
	}
	for logger, level := range logConfig.NamedLoggerLevel {
		switch level.Action {
		case wire.LogLevelAction_UPDATE:
			if level.GetTargetLogLevel() == "" {
				return fmt.Errorf("the update of the logger %.80q has no target_log_level", logger)
			}
			changes[logger] = LogLevel{Level: level.GetTargetLogLevel(), Timeout: fromSeconds(max(0, level.GetResetLogLevelTimeoutSecs()))}
		case wire.LogLevelAction_REMOVE:
			changes[logger] = LogLevel{}
		case wire.LogLevelAction_UNCHANGED:
		}
	}
	return s.nimbus.SetLogLevels(ctx, topology, changes)
}

func (s service) GetLogConfig(ctx context.Context, topology string) (*wire.LogConfig, error) {
	levels, err := s.nimbus.LogLevels(ctx, topology)
	return encodeLogLevels(levels), err
}

func encodeLogLevels(levels map[string]LogLevel) *wire.LogConfig {
	encoded := map[string]*wire.LogLevel{}
	for logger, l := range levels {
		encoded[logger] = &wire.LogLevel{
			Action: wire.LogLevelAction_UPDATE, TargetLogLevel: optional(l.Level), ResetLogLevelTimeoutSecs: new(toSeconds(l.Timeout)),
		}
		if l.Level == "" {
			encoded[logger].Action = wire.LogLevelAction_REMOVE
		} else if !l.Until.IsZero() {
			encoded[logger].ResetLogLevelTimeoutEpoch = new(l.Until.UnixMilli())
		}
	}
	return &wire.LogConfig{NamedLoggerLevel: encoded}
}

// SetLogLevels changes the levels of some loggers of the topology with this id or name.
func (c *Client) SetLogLevels(ctx context.Context, topology string, changes map[string]LogLevel) error {
	return c.do(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
		return nimbus.SetLogConfig(ctx, topology, encodeLogLevels(changes))
	})
}

// LogLevels returns the levels in force, by logger, for the topology with this id or name.
func (c *Client) LogLevels(ctx context.Context, topology string) (map[string]LogLevel, error) {
	logConfig, err := ask(ctx, c, func(ctx context.Context, nimbus *wire.NimbusClient) (*wire.LogConfig, error) {
		return nimbus.GetLogConfig(ctx, topology)
	})
	if err != nil {
		return nil, err
	}
	levels := map[string]LogLevel{}
	for logger, encoded := range logConfig.NamedLoggerLevel {
		level := LogLevel{Level: encoded.GetTargetLogLevel(), Timeout: fromSeconds(encoded.GetResetLogLevelTimeoutSecs())}
		if encoded.IsSetResetLogLevelTimeoutEpoch() {
			level.Until = time.UnixMilli(encoded.GetResetLogLevelTimeoutEpoch())
		}
		levels[logger] = level
	}
	return levels, nil
}
