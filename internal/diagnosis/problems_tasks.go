package diagnosis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/stats"
)

// taskProblems returns what a component's tasks say of themselves, or fail to say.
func taskProblems(c Component) (problems []Problem) {
	note := func(kind string, severity Severity, what string, applies func(Task) bool) {
		count := 0
		for _, task := range c.Tasks {
			if applies(task) {
				count++
			}
		}
		if count > 0 {
			text := fmt.Sprintf("%d of %d tasks of %s %s", count, c.TaskCount, c.ID, what)
			problems = append(problems, Problem{Kind: kind, Severity: severity, Component: c.ID, Text: text})
		}
	}
	note(CannotStart, Critical, "unable to start: see the errors", func(t Task) bool { return !t.Silent && t.Stats.StartError != "" })
	note(Stuck, Critical, "stuck in one call: see the errors for the stack", func(t Task) bool { return t.StuckMillis > 0 })
	if c.Skewed {
		text := fmt.Sprintf("One task of %s gets %.1f times its share of the tuples: look for a hot key", c.ID, c.Skew)
		problems = append(problems, Problem{Kind: Skewed, Severity: Warning, Component: c.ID, Text: text})
	}
	for _, text := range ownWarningsOf(c) {
		problems = append(problems, Problem{Kind: HeldUp, Severity: Warning, Component: c.ID, Text: text})
	}
	return problems
}

// maxOwnWarnings is how many of a component's own warnings are shown. Its tasks mostly say much the same.
const maxOwnWarnings = 8

// ownWarningsOf returns what a component's tasks say is holding them up, each text once.
func ownWarningsOf(c Component) []string {
	texts := map[string]bool{}
	for _, task := range c.Tasks {
		if task.Silent {
			continue
		}
		for _, text := range task.Stats.Warnings {
			isToldByBlocker := task.Stats.Blocker != nil && strings.Contains(text, stats.TriedForEver)
			if !isToldByBlocker {
				texts[c.ID+": "+text] = true
			}
		}
	}
	warnings := slices.Sorted(maps.Keys(texts))
	if more := len(warnings) - maxOwnWarnings; more > 0 {
		return append(warnings[:maxOwnWarnings], fmt.Sprintf("%s: and %d more warnings", c.ID, more))
	}
	return warnings
}
