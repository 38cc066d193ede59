package zkstate

import (
	"log/slog"
	"math"
	"time"
)

// RootLogger stands for all that a worker logs. Any other logger's name is a component's id.
const RootLogger = "ROOT"

// A LogLevel is the least that one logger of a topology's workers writes.
type LogLevel struct {
	// Level is in Log4j's words, as Storm's clients give it.
	Level string `json:"level"`
	// Until is zero for a level that never lapses. It lay TimeoutSecs ahead when it was set.
	Until       time.Time `json:"until,omitzero"`
	TimeoutSecs int       `json:"timeout_secs,omitempty"`
}

var thresholds = map[string]slog.Level{
	"ALL": math.MinInt, "TRACE": slog.LevelDebug - 4, "DEBUG": slog.LevelDebug, "INFO": slog.LevelInfo,
	"WARN": slog.LevelWarn, "ERROR": slog.LevelError, "FATAL": slog.LevelError + 4, "OFF": math.MaxInt,
}

// Threshold returns the level as slog has it, and whether it is one.
func (l LogLevel) Threshold() (threshold slog.Level, known bool) {
	threshold, known = thresholds[l.Level]
	return threshold, known
}

// Lapsed reports whether the level's time is up.
func (l LogLevel) Lapsed(now time.Time) bool { return !l.Until.IsZero() && !now.Before(l.Until) }
