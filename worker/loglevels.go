package worker

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/flow"
	"github.com/galestream/gale/internal/logging"
	"github.com/galestream/gale/zkstate"
)

// logLevels are the levels that `storm set_log_level` has set, by logger.
type logLevels struct {
	current atomic.Pointer[map[string]zkstate.LogLevel]
}

func (l *logLevels) set(levels map[string]zkstate.LogLevel) { l.current.Store(&levels) }

// logger returns one that writes what the levels let through.
func (l *logLevels) logger(w io.Writer, conf config.Config) *slog.Logger {
	handler := logging.NewHandler(w, conf, &slog.HandlerOptions{ReplaceAttr: hideTuples})
	return slog.New(levelledHandler{Handler: handler, levels: l, logger: zkstate.RootLogger})
}

// hideTuples takes out the values that the engine has put in a message or an error. A worker's log is shown to any reader.
func hideTuples(_ []string, attribute slog.Attr) slog.Attr {
	var text string
	switch value := attribute.Value.Any().(type) {
	case string:
		text = value
	case error:
		text = fmt.Sprint(value) // which survives a nil pointer
	default:
		return attribute
	}
	if hidden := flow.WithoutValues(text); hidden != text {
		return slog.String(attribute.Key, hidden)
	}
	return attribute
}

func (l *logLevels) threshold(logger string) slog.Level {
	if levels := l.current.Load(); levels != nil {
		for _, name := range [...]string{logger, zkstate.RootLogger} {
			level := (*levels)[name]
			if threshold, isSet := level.Threshold(); isSet && !level.Lapsed(time.Now()) {
				return threshold
			}
		}
	}
	return slog.LevelInfo
}

// A levelledHandler is a component's logger from the first "component" attribute that it is given.
type levelledHandler struct {
	slog.Handler
	levels *logLevels
	logger string
}

func (h levelledHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.levels.threshold(h.logger)
}

func (h levelledHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	for _, attribute := range attributes {
		if attribute.Key == "component" && h.logger == zkstate.RootLogger {
			h.logger = attribute.Value.String()
		}
	}
	h.Handler = h.Handler.WithAttrs(attributes)
	return h
}

func (h levelledHandler) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}
