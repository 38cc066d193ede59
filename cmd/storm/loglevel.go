package main

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/thriftapi"
)

func (a *app) setLogLevel() *cobra.Command {
	var settings, removals []string
	var changes map[string]thriftapi.LogLevel
	command := &cobra.Command{
		Use:   "set_log_level NAME",
		Short: "Change what a running topology logs",
		Long: `Change what a running topology logs, and print the levels that are then in force. A logger is ROOT, or a component's id.
A level is ALL, TRACE, DEBUG, INFO, WARN, ERROR, FATAL or OFF.`,
		Example: "  storm set_log_level wordcount -l ROOT=WARN -l split=DEBUG:30",
		Args: cobra.MatchAll(needs(aName, false), func(*cobra.Command, []string) (err error) {
			changes, err = parseLogChanges(settings, removals)
			return err
		}),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, names []string) error {
			if len(changes) > 0 {
				if err := nimbus.SetLogLevels(ctx, names[0], changes); err != nil {
					return err
				}
				fmt.Println("Log config is sent for topology", names[0])
			}
			levels, err := nimbus.LogLevels(ctx, names[0])
			if err == nil {
				printLogLevels(levels)
			}
			return err
		}),
	}
	command.Flags().StringArrayVarP(&settings, "log-setting", "l", nil, "set `LOGGER=LEVEL[:SECS]`, for good without SECS; repeatable")
	command.Flags().StringArrayVarP(&removals, "remove-log-setting", "r", nil, "remove the level of `LOGGER`; repeatable")
	a.completeWithComponents(command, "remove-log-setting")
	return command
}

var logSetting = regexp.MustCompile(`^(.+)=([A-Za-z]+)(?::(\d{1,9}))?$`)

func parseLogChanges(settings, removals []string) (map[string]thriftapi.LogLevel, error) {
	changes := map[string]thriftapi.LogLevel{}
	for _, setting := range settings {
		parts := logSetting.FindStringSubmatch(setting)
		if parts == nil {
			return nil, fmt.Errorf("-l %q: write LOGGER=LEVEL or LOGGER=LEVEL:SECS, such as ROOT=DEBUG:30", setting)
		}
		seconds, _ := strconv.Atoi(parts[3]) // 0 if there are none
		changes[parts[1]] = thriftapi.LogLevel{Level: parts[2], Timeout: time.Duration(seconds) * time.Second}
	}
	for _, logger := range removals {
		changes[logger] = thriftapi.LogLevel{}
	}
	return changes, nil
}

func printLogLevels(levels map[string]thriftapi.LogLevel) {
	if _, isSet := levels["ROOT"]; !isSet {
		levels["ROOT"] = thriftapi.LogLevel{Level: "INFO"}
	}
	for _, logger := range slices.Sorted(maps.Keys(levels)) {
		level, until := levels[logger], ""
		if !level.Until.IsZero() {
			until = " until " + level.Until.Format(time.RFC3339)
		}
		fmt.Printf("%s=%s%s\n", printable(logger), level.Level, until)
	}
}
