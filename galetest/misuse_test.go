package galetest_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/galestream/gale/galetest"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
	"github.com/galestream/gale/topology/state"
)

// mistakeVariable names the mistake that a child of the test binary makes.
const mistakeVariable = "GALE_TEST_MISTAKE"

func TestAMistakeFailsTheTestAndIsNamed(t *testing.T) {
	nothing, seen := func(*galetest.Run) {}, state.NewValue[int]("seen")
	mistakes := map[string]struct {
		setup galetest.Setup
		act   func(*galetest.Run)
	}{
		"The first is from subject: a bad word": {splitter, func(r *galetest.Run) { r.Emit(galetest.Input, "error") }},
		"from subject: a bad word":              {splitter, func(r *galetest.Run) { r.Failed(galetest.Input); r.Emit(galetest.Input, "error") }},
		`fields of stream "default"`:            {splitter, func(r *galetest.Run) { r.Emit(galetest.Input, "a", "b") }},
		"give that id to the setup's Feed":      {splitter, func(r *galetest.Run) { r.Emit(galetest.Subject, "a") }},
		`the ids are ["input" "subject"]`:       {splitter, func(r *galetest.Run) { r.Emitted("typo") }},
		`declares no stream "typo"`:             {splitter, func(r *galetest.Run) { r.Tuples(galetest.Subject, "typo") }},
		`"subject" is a bolt`:                   {splitter, func(r *galetest.Run) { r.Acked(galetest.Subject) }},
		"that tuple is not held":                {splitter, func(r *galetest.Run) { r.Ack(nil) }},
		`no component "typo" to replace`:        {splitter.Feed("typo"), nothing},
		"no tuples to hold":                     {pipeline.Hold("lines"), nothing},
		"topology.workers":                      {splitter.Set("topology.workers", "many"), nothing},
		"If a spout is endless":                 {pipeline, nothing},
		"is a child process":                    {galetest.Bolt(shell.Bolt(shell.Command{Args: []string{"cat"}}), "a"), nothing},
		"the topology is nil":                   {galetest.Topology((*topology.Topology)(nil)), nothing},
		"replay one for ever":                   {galetest.Spout(newNumbers).Set("topology.max.spout.pending", 1).Set("topology.message.timeout.secs", 1), (*galetest.Run).Drain},
		"needs a checkpointed topology":         {splitter, (*galetest.Run).Checkpoint},
		"name the key's fields with KeyedBy":    {splitter.Keeps(seen), nothing},
		"are for a component alone":             {pipeline.Keeps(seen), nothing},
		`a key of "subject" has 0`:              {splitter.Keeps(seen).KeyedBy(), func(r *galetest.Run) { r.Key(galetest.Subject, "a") }},
		`"subject" has no task 1`:               {splitter.Keeps(seen).KeyedBy(), func(r *galetest.Run) { r.Context(galetest.Subject, 1) }},
		"still has 1 tuples to emit": {
			galetest.Bolt(newTally, "a").Set("topology.max.spout.pending", 1).Set("topology.message.timeout.secs", 1).Set("topology.enable.message.timeouts", false),
			func(r *galetest.Run) { r.Emit(galetest.Input, 1); r.Emit(galetest.Input, 2); r.Drain() },
		},
	}
	if mistake, isChild := mistakes[os.Getenv(mistakeVariable)]; isChild {
		*galetest.MaxTuples = 1000
		mistake.setup.Test(t, func(_ *testing.T, run *galetest.Run) { mistake.act(run) })
		return
	}
	for message := range mistakes {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(child.Environ(), mistakeVariable+"="+message)
		testenv.StartCommand(t, child).Expect(1, message)
	}
}
