//go:build linux && releases

package test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// editionsOfRelease builds today's testdata/editions with a release's worker and submitter.
func (u user) editionsOfRelease(commit string) string {
	u.Helper()
	const pkg = "test/testdata/todays-editions"
	source, err := workspace.ReleaseSource(u.Context(), commit)
	u.check(err)
	u.check(os.RemoveAll(filepath.Join(source, pkg)))
	u.check(os.CopyFS(filepath.Join(source, pkg), os.DirFS("testdata/editions")))
	return u.buildRelease(commit, pkg)
}

func TestAReleasesBundleIsDrainedAndReplacedAlike(t *testing.T) {
	for _, commit := range releases {
		t.Run(commit, func(t *testing.T) {
			o := startCluster(t, 2)
			old := o.editionsOfRelease(commit)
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
