package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Keys of the HTTP servers. A port of 0 or less stands for any free one.
var (
	NimbusHTTPPort = newKey("gale.nimbus.http.port", 6630, portOrOff)
	LogviewerPort  = newKey("logviewer.port", 8000, portOrOff)
	UIPort         = newKey("ui.port", 8080, portOrOff)
	UIHost         = newKey("ui.host", "127.0.0.1", text)
	UIActions      = newKey("ui.actions.enabled", true, boolean)
	UIUsersFile    = optionalKey("gale.ui.users.file", "", text)
	HTTPHosts      = optionalKey("gale.http.hosts", nil, listOf(text))
)

// Keys of the logs.
var (
	LogFormat          = newKey("gale.log.format", "text", oneOf("text", "json"))
	LogLevel           = newKey("gale.log.level", "info", oneOf("debug", "info", "warn", "error"))
	WorkerLogsMB       = newKey("logviewer.max.per.worker.logs.size.mb", 2048.0, positive)
	AllLogsMB          = newKey("logviewer.max.sum.worker.logs.size.mb", 4096.0, positive)
	LogAge             = durationKey("logviewer.cleanup.age.mins", 7*24*time.Hour, time.Minute)
	LogCleanupInterval = durationKey("logviewer.cleanup.interval.secs", time.Minute, time.Second)
)

func oneOf(choices ...string) func(any) (string, error) {
	return func(value any) (string, error) {
		if choice := strings.ToLower(fmt.Sprint(value)); slices.Contains(choices, choice) {
			return choice, nil
		}
		return "", errors.New("one of " + strings.Join(choices, ", "))
	}
}
