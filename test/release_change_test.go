//go:build linux && releases

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/stats"
)

// bundleOfRelease builds one of today's folders in testdata with a release's worker and submitter.
func (u user) bundleOfRelease(commit, name string) string {
	u.Helper()
	pkg := "test/testdata/todays-" + name
	source, err := workspace.ReleaseSource(u.Context(), commit)
	u.check(err)
	u.check(os.RemoveAll(filepath.Join(source, pkg)))
	u.check(os.CopyFS(filepath.Join(source, pkg), os.DirFS(filepath.Join("testdata", name))))
	return u.buildRelease(commit, pkg)
}

func TestAReleasesBundleIsDrainedAndReplacedAlike(t *testing.T) {
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			o := startCluster(t, 2)
			old := o.bundleOfRelease(commit, "editions")
			arguments := []string{old, "holding", "t", "--notes", o.notesFile, "-c", "topology.message.timeout.secs=3600"}
			jar := func(flags []string, more ...string) []string { return slices.Concat(flags, arguments, more) }
			o.succeeds(o.storm("jar", jar(nil, "-c", "topology.workers=2")...))
			o.awaitEdition("first")

			printed := o.succeeds(o.storm("jar", jar([]string{"--replace"}, "--edition", "second")...))
			o.mentions(printed, `parameter Edition: "first" -> "second"`)
			o.awaitEdition("second")
			o.expectSize(2, 2, 2)

			patient := o.storm("jar", jar([]string{"--replace", "-w", "3600"}, "-w", "third")...)
			o.check(patient.Start())
			o.awaitHoursWait()
			o.succeeds(o.storm("rebalance", "t", "-w", "0"))
			o.check(patient.Wait())
			o.awaitEdition("third")
		})
	}
}

// countNotes says how often each number has been noted with an event.
func (o *operator) countNotes(event string) map[int]int {
	o.Helper()
	counts := map[int]int{}
	for _, n := range o.notes() {
		if n.Who == event {
			counts[n.Number]++
		}
	}
	return counts
}

func TestAReleasesOpenWindowIsReplacedByOneInState(t *testing.T) {
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			o := startCluster(t, 2)
			jar := func(bundle string, flags ...string) *exec.Cmd {
				// The timeout is the longest drain, so only the end of all progress can end this one.
				return o.storm("jar", append(flags, bundle, "windowed", "t", "--notes", o.notesFile, "--orders", filepath.Join(o.Dir, "orders"),
					"-c", "topology.message.timeout.secs=3600", "-c", "topology.workers=2")...)
			}
			today := o.build("test/testdata/windowed")
			o.order(250, 0)
			o.succeeds(jar(o.bundleOfRelease(commit, "windowed")))
			o.eventually("two windows to be acked, and a third to be open", func() bool {
				return len(o.countNotes("acked")) == 200 && len(o.countNotes("emitted")) == 250
			})

			const warning = "may fire once more, in part"
			o.mentions(o.succeeds(jar(today, "--replace")), warning, `"hundreds"`)
			o.order(450, 0)
			o.eventually("a checkpoint to cover every number", func() bool { return len(o.countNotes("acked")) == 450 })

			if printed := o.succeeds(jar(today, "--replace")); strings.Contains(printed, warning) {
				t.Errorf("a replace of windows in state warns:\n%s", printed)
			}
			o.order(500, 0)
			o.eventually("the last window to fire", func() bool { return o.countNotes("fired")[499] > 0 })
			once := map[int]int{}
			for number := range 500 {
				once[number] = 1
			}
			o.equal("the firings of each number", o.countNotes("fired"), once)
		})
	}
}

func TestAReleasesBundleIsGivenMoreTasks(t *testing.T) {
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			o := startCluster(t, 1)
			o.succeeds(o.storm("jar", o.bundleOfRelease(commit, "editions"), "holding", "t", "--notes", o.notesFile))
			o.awaitEdition("first")
			before := o.placement("t")
			o.succeeds(o.storm("rebalance", "t", "--tasks", "holder=2", "-w", "0"))
			o.awaitRebalance("ACTIVE", before)
			o.expectSize(1, 3, 3)
			o.eventually("both tasks to execute tuples", func() bool {
				working := 0
				for _, e := range o.info("t").Executors {
					if slices.ContainsFunc(e.Stats[e.Tasks.First].Inputs, func(in stats.Input) bool { return in.Source == "source" && in.Executed > 0 }) {
						working++
					}
				}
				return working == 2
			})
		})
	}
}
