// Package doctor checks what a cluster needs, from this machine, and changes nothing.
package doctor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

// A Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	Passed  Verdict = "ok"
	Warned  Verdict = "warn"
	Failed  Verdict = "FAIL"
	Skipped Verdict = "skip"
)

// A Finding is the result of one check. Remedy is empty if there is nothing to mend, or if Text says how.
type Finding struct {
	Verdict               Verdict
	Subject, Text, Remedy string
}

// judge makes a finding of an error, or without one of the text for good.
func judge(subject string, err error, good, remedy string) Finding {
	if err != nil {
		return Finding{Failed, subject, err.Error(), remedy}
	}
	return Finding{Passed, subject, good, ""}
}

type exam struct {
	conf   config.Config
	report func(Finding)
}

// Examine takes what [config.Load] returned, and reports each finding as it is made.
func Examine(ctx context.Context, loaded config.Loaded, loadErr error, report func(Finding)) {
	report(judge("configuration", loadErr, cmp.Or(loaded.Path, "no storm.yaml, so the defaults hold"), "Correct it: the other checks depend on it."))
	for _, warning := range loaded.Warnings {
		report(Finding{Warned, "configuration", warning, ""})
	}
	if loadErr != nil {
		return
	}
	e := exam{loaded.Merged(), report}
	if e.isNode() {
		e.checkNode(ctx, loaded.Path)
		e.checkZooKeeper(ctx)
	} else {
		report(Finding{Skipped, "ZooKeeper and disks", fmt.Sprintf("this is a client's configuration, without %s", config.LocalHostname.Name), ""})
	}
	if e.checkCertificate() {
		e.checkCluster(ctx)
	}
}

// isNode is false for a configuration that says only how to reach a nimbus elsewhere.
func (e exam) isNode() bool {
	_, isNamed := config.LocalHostname.Lookup(e.conf)
	_, hasServers := config.ZooKeeperServers.Lookup(e.conf)
	_, hasPort := config.ZooKeeperPort.Lookup(e.conf)
	seeds := config.NimbusSeeds(e.conf)
	return isNamed || hasServers || hasPort || len(seeds) == 0 || network.IsLoopback(seeds[0])
}
