//go:build linux && watching

package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv/cluster"
)

func (c chromium) showsScalingAndNodes(t *testing.T) {
	checks := t.TempDir()
	s := c.startSite(t, cluster.Options{Slots: []int{1, 1}, Config: config.Config{
		config.CPUCapacity.Name: 400, config.MemoryCapacityMB.Name: 8000, config.Rack.Name: "east",
		config.HealthCheckDir.Name: checks, config.HealthCheckInterval.Name: 1,
	}})
	s.submit("growing", "-c", "gale.autoscale=true", "-c", "gale.autoscale.grow.secs=2", "-c", "gale.autoscale.tasks.max=4",
		"-c", config.ComponentCPU.Name+"=25")
	v := s.visitTopology("growing")
	v.sees("[aria-label=Scaling]", "autoscaling is on")
	v.seesLike("[aria-label=Scaling] tbody", `(?s)grow.*slow 1 → [2-4].*busy`)
	v.sees("[aria-label=Resources] tbody", "0.25\u00a0cores")
	v.review("scaling")

	v.keys("u")
	v.seesLike("[aria-label=Supervisors]", `(?s)[\d.]+ of 4.* of 8 GB.*east`)
	spare := s.Supervisors[0].Host
	if spare == s.info("growing").Workers("")[0].Host {
		spare = s.Supervisors[1].Host
	}
	s.succeeds(s.storm("drain", spare))
	v.sees("main .notice", spare+" is drained")
	s.check(os.WriteFile(filepath.Join(checks, "disk"), []byte("#!/bin/sh\necho the disk is failing\nexit 1\n"), 0o700))
	v.sees(firstProblem, "the disk is failing")
	v.sees("[aria-label=Supervisors]", "unhealthy")
	v.review("cluster-nodes")
	v.press("[aria-label=Supervisors] a")
	v.sees("main .notice", "It fails its health check")
	v.review("supervisor-unhealthy")
}

func (c chromium) showsOneProcess(t *testing.T) {
	t.Parallel()
	u := user{t}
	process := u.runAlone("test/probe", "shop", "--notes", filepath.Join(t.TempDir(), "notes"))
	v := c.visit(u, process.url+"/index.html")
	v.sees("#bottleneck", "Bottleneck: enrich")
	u.equal("the trail", v.text("nav li"), "shop")
	const needsCluster = `#kill, #tap, button.cpu, a[href^="#/log/"], a[href^="#/supervisor/"]`
	v.expect("nothing that needs a cluster is offered", "!one(`"+needsCluster+"`)")
	v.review("alone")
	v.press(".node.warn")
	v.sees("[aria-label=Tasks]", "Share")
	v.expect("nothing that needs a cluster is offered", "!one(`"+needsCluster+"`)")
}
