// Package logging gives daemons and workers their log's form.
package logging

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/coreos/go-systemd/v22/journal"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/secret"
)

// NewHandler writes to w in the configured format, without the secrets that the process knows.
func NewHandler(w io.Writer, conf config.Config, options *slog.HandlerOptions) slog.Handler {
	if config.LogFormat.Get(conf) == "json" {
		return slog.NewJSONHandler(scrubbed{w}, options)
	}
	return slog.NewTextHandler(scrubbed{w}, options)
}

type scrubbed struct{ io.Writer }

func (s scrubbed) Write(line []byte) (int, error) {
	_, err := io.WriteString(s.Writer, secret.Scrub(string(line)))
	return len(line), err
}

// ForDaemon logs to standard error. If that is the journal, a line has a priority, and leaves the time to it.
func ForDaemon(conf config.Config) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(config.LogLevel.Get(conf))) // the key takes only levels
	secret.RememberIn(conf)
	options := &slog.HandlerOptions{Level: level}
	if isJournal, _ := journal.StderrIsJournalStream(); !isJournal {
		return slog.New(NewHandler(os.Stderr, conf, options))
	}
	options.ReplaceAttr = func(groups []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey && len(groups) == 0 {
			return slog.Attr{}
		}
		return a
	}
	return slog.New(NewHandler(prioritized{os.Stderr}, conf, options))
}

// prioritized starts each line with its syslog priority, which it reads from the level at the line's start.
type prioritized struct{ io.Writer }

func (p prioritized) Write(line []byte) (int, error) {
	priority, start := journal.PriInfo, line[:min(len(line), len(`{"level":"ERROR`))]
	for level, other := range map[string]journal.Priority{"ERROR": journal.PriErr, "WARN": journal.PriWarning, "DEBUG": journal.PriDebug} {
		if bytes.Contains(start, []byte(level)) {
			priority = other
		}
	}
	_, err := fmt.Fprintf(p.Writer, "<%d>%s", priority, line)
	return len(line), err
}
