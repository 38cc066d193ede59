package scaling

import (
	"fmt"
	"regexp"
	"strings"
)

// A Report is what operators are shown of a topology's size.
type Report struct {
	// Enabled says that nimbus takes the steps itself.
	Enabled bool `json:"enabled"`
	// Status is a sentence about what the autoscaler is doing.
	Status string `json:"status"`
	// Advice is the step that nimbus would take now, if it is not enabled.
	Advice    *Advice    `json:"advice"`
	Holds     []Hold     `json:"holds"`
	Decisions []Decision `json:"decisions"`
}

// Advice is a step for the operator to take.
type Advice struct {
	Step
	// Command takes the step. It is quoted for a POSIX shell.
	Command string `json:"command"`
	// Caution is what to check first, if anything.
	Caution string `json:"caution,omitempty"`
}

// A Cause is a sort of reason for a [Hold].
type Cause string

// The causes for which an overloaded component gets no tasks.
const (
	HotKey      Cause = "hot key"
	FullMachine Cause = "full machine"
	SlowStore   Cause = "slow store"
	FixedTasks  Cause = "fixed tasks"
	Bound       Cause = "bound"
	DidNotHelp  Cause = "did not help"
)

// A Hold says why a component that limits its topology gets no more tasks.
type Hold struct {
	Component string `json:"component"`
	Cause     Cause  `json:"cause"`
	Reason    string `json:"reason"`
}

// Summary lists what a step changes, such as "count 1 -> 7 tasks, 1 -> 2 workers".
func (s Step) Summary() string {
	var parts []string
	for _, c := range s.Changes {
		if c.From != c.To {
			parts = append(parts, fmt.Sprintf("%s %d -> %d tasks", c.Component, c.From, c.To))
		}
	}
	if s.FromWorkers != s.ToWorkers {
		parts = append(parts, fmt.Sprintf("%d -> %d workers", s.FromWorkers, s.ToWorkers))
	}
	return strings.Join(parts, ", ")
}

// Tasks returns the new number of tasks of each component in the step. Asking for the tasks that one has gives
// it as many executors, so that they can spread over new workers.
func (s Step) Tasks() map[string]int {
	tasks := map[string]int{}
	for _, c := range s.Changes {
		tasks[c.Component] = c.To
	}
	return tasks
}

// Command returns the command that takes a step for the topology called name.
func (s Step) Command(name string) string {
	var flags []string
	if s.FromWorkers != s.ToWorkers {
		flags = append(flags, fmt.Sprintf("-n %d", s.ToWorkers))
	}
	for _, c := range s.Changes {
		flags = append(flags, "--tasks "+shellWord(fmt.Sprintf("%s=%d", c.Component, c.To)))
	}
	if strings.HasPrefix(name, "-") { // it would be read as a flag
		return fmt.Sprintf("storm rebalance %s -- %s", strings.Join(flags, " "), shellWord(name))
	}
	return fmt.Sprintf("storm rebalance %s %s", shellWord(name), strings.Join(flags, " "))
}

var plainWord = regexp.MustCompile(`^\w[\w.=-]*$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
