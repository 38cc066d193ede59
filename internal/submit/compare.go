package submit

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/windowing"
	"github.com/galestream/gale/thriftapi"
)

const (
	// maxDifferences is how many are listed for one topology, and maxValueRunes how much of a value is shown.
	maxDifferences = 50
	maxValueRunes  = 80
	// derivedPrefix starts the keys that Gale works out from a component's code. No user sets them.
	derivedPrefix = "gale.component."
)

// Snapshots say how some topologies were set up at one moment, by id. They come from nimbus, so they include what it
// adds and what a rebalance has changed, and their secrets are masked.
type Snapshots map[string]snapshot

type snapshot struct {
	name  string
	graph *graph.Topology
	conf  config.Config
}

// TakeSnapshots records those of the names that are running. A failure is logged and stops nothing: a topology whose
// files are lost has no snapshot, and must still be replaced.
func TakeSnapshots(ctx context.Context, nimbus *thriftapi.Client, names []string) Snapshots {
	topologies, err := nimbus.Topologies(ctx)
	if err != nil {
		slog.Warn("Cannot show what the replace changes", "error", err)
	}
	snapshots := Snapshots{}
	for _, t := range topologies {
		if !slices.Contains(names, t.Name) {
			continue
		}
		stored, conf, err := nimbus.Stored(ctx, t.ID)
		if err != nil {
			slog.Warn("Cannot show what the replace changes in "+t.Name, "error", err)
			continue
		}
		snapshots[t.ID] = snapshot{t.Name, stored, conf}
	}
	return snapshots
}

// LogDifferences logs a line for each thing that is now set up otherwise. parameters is the type of the new
// definition's parameters, or nil if that is not known.
func (s Snapshots) LogDifferences(ctx context.Context, nimbus *thriftapi.Client, parameters reflect.Type) {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		stored, conf, err := nimbus.Stored(ctx, id)
		if err != nil {
			slog.Warn("Cannot show what the replace changed in "+s[id].name, "error", err)
			continue
		}
		before := factsOf(s[id].graph, s[id].conf, parameters)
		for _, line := range differences(before, factsOf(stored, conf, parameters)) {
			slog.Info("Changed in " + s[id].name + ": " + line)
		}
		if windows := windowsMovedToState(s[id].graph, stored); len(windows) > 0 {
			slog.Warn(fmt.Sprintf("The windows of %q in %s are now kept in state. The former code stored no watermark, "+
				"so a window that had fired may fire once more, in part, with the records that its spout replays", windows, s[id].name))
		}
	}
}

// noteIn adds the topologies' ids to a file, for [Snapshots.Forget] in the command that started this program.
func (s Snapshots) noteIn(path string) {
	if path == "" {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return // the differences are then printed twice, which is no reason to fail a replace
	}
	defer file.Close()
	for id := range s {
		fmt.Fprintln(file, id)
	}
}

// Forget drops the topologies that a file names, whose differences a program has printed already.
func (s Snapshots) Forget(path string) {
	ids, _ := os.ReadFile(path) // at worst, the differences are printed twice
	for id := range strings.SplitSeq(string(ids), "\n") {
		delete(s, id)
	}
}

// windowsMovedToState returns the bolts that have windows in state, and that a tracked topology had before.
func windowsMovedToState(before, after *graph.Topology) (ids []string) {
	if before.Checkpointed() {
		return nil
	}
	isWindow := func(s graph.State) bool { return strings.HasPrefix(s.Name, windowing.BoltPrefix) }
	for _, c := range after.Components {
		if before.Component(c.ID) != nil && slices.ContainsFunc(c.States, isWindow) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

// factsOf maps phrases such as "tasks of count" to their values. parametersType may be nil.
func factsOf(t *graph.Topology, conf config.Config, parametersType reflect.Type) map[string]string {
	facts := map[string]string{}
	add := func(what string, value any) {
		if value != nil {
			text, _ := json.Marshal(value) // it has come as JSON
			facts[what] = string(text)
		}
	}
	add("definition", t.Definition)
	for key, value := range conf {
		add("setting "+key, value)
	}
	var parameters config.Config
	_ = json.Unmarshal(t.Parameters, &parameters) // a topology of shell components has none
	for name, value := range parameters {
		add("parameter "+name, readable(value, typeOfMember(parametersType, name)))
	}
	for _, c := range t.Components {
		add("executors of "+c.ID, c.Parallelism)
		add("tasks of "+c.ID, c.Config[config.Tasks.Name])
		for key, value := range c.Config {
			if key != config.Tasks.Name && !strings.HasPrefix(key, derivedPrefix) {
				add("setting "+key+" of "+c.ID, value)
			}
		}
		for _, in := range c.Inputs {
			grouping := append([]string{string(in.Grouping)}, in.Fields...)
			add(fmt.Sprintf("grouping of %s on stream %s of %s", c.ID, in.Stream, in.Source), grouping)
		}
	}
	return facts
}

// differences returns a line for each fact that has changed, come or gone. Settings come first, since they are the
// easiest to forget.
func differences(before, after map[string]string) (lines []string) {
	all := maps.Clone(before)
	maps.Copy(all, after)
	var settings, others []string
	for _, what := range slices.Sorted(maps.Keys(all)) {
		if before[what] == after[what] {
			continue
		}
		line := escaped(fmt.Sprintf("%s: %s -> %s", what, shown(before[what]), shown(after[what])))
		if strings.HasPrefix(what, "setting ") {
			settings = append(settings, line)
		} else {
			others = append(others, line)
		}
	}
	lines = slices.Concat(settings, others)
	if more := len(lines) - maxDifferences; more > 0 {
		lines = append(lines[:maxDifferences], strconv.Itoa(more)+" more")
	}
	return lines
}

func shown(value string) string {
	if value == "" {
		return "unset"
	}
	if runes := []rune(value); len(runes) > maxValueRunes {
		return string(runes[:maxValueRunes]) + "…"
	}
	return value
}

// escaped keeps the text of whoever submitted before from steering the terminal.
func escaped(line string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, line)
}
