package worker

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/zkstate"
)

func TestAComponentsLogLevelOverridesTheRootsUntilItLapses(t *testing.T) {
	var levels logLevels
	var output strings.Builder
	root := levels.logger(&output, nil)
	split := root.With("component", "split", "task", 1).WithGroup("own").With("component", "other")
	past, future := time.Now().Add(-time.Second), time.Now().Add(time.Hour)
	for _, c := range []struct {
		levels map[string]zkstate.LogLevel
		want   []string
	}{
		{nil, []string{"root-info", "split-info"}},
		{map[string]zkstate.LogLevel{"ROOT": {Level: "DEBUG"}}, []string{"root-debug", "root-info", "split-debug", "split-info"}},
		{map[string]zkstate.LogLevel{"ROOT": {Level: "OFF"}, "split": {Level: "ALL", Until: future}}, []string{"split-debug", "split-info"}},
		{map[string]zkstate.LogLevel{"ROOT": {Level: "WARN"}, "split": {Level: "DEBUG", Until: past}}, nil},
		{map[string]zkstate.LogLevel{"ROOT": {Level: "WARN", Until: past}, "other": {Level: "OFF"}}, []string{"root-info", "split-info"}},
	} {
		output.Reset()
		levels.set(c.levels)
		root.Debug("root-debug")
		root.Info("root-info")
		split.Debug("split-debug")
		split.Info("split-info")
		var got []string
		for word := range strings.FieldsSeq(output.String()) {
			if message, isMessage := strings.CutPrefix(word, "msg="); isMessage {
				got = append(got, message)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("with %v: got %q; want %q", c.levels, got, c.want)
		}
	}
}
