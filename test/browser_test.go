//go:build linux && watching

package test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// A site is a cluster with a UI, and the browser that shows it.
type site struct {
	*operator
	browser chromium
	url     string
}

func (c chromium) startSite(t *testing.T, options cluster.Options) site {
	t.Helper()
	options.Config = config.Merge(options.Config, config.Config{config.TaskHeartbeatInterval.Name: 0.5})
	o := startWith(t, options)
	return site{o, c, o.startUI()}
}

// side runs a test beside the others that share the cluster.
func (s site) side(name string, test func(site)) {
	s.Run(name, func(t *testing.T) {
		t.Parallel()
		own := *s.operator
		own.user = user{t}
		test(site{&own, s.browser, s.url})
	})
}

// submit runs one of the topologies of testdata/shown, under its own name.
func (s site) submit(definition string, args ...string) {
	s.Helper()
	s.succeeds(s.storm("jar", append([]string{s.build("test/testdata/shown"), definition, definition}, args...)...))
}

func (s site) visitCluster() visitor {
	s.Helper()
	return s.browser.visit(s.user, s.url+"/")
}

func (s site) visitTopology(name string) visitor {
	s.Helper()
	return s.browser.visit(s.user, s.url+"/#/topology/"+s.info(name).ID)
}

func (s site) visitComponent(name, component string) visitor {
	s.Helper()
	return s.browser.visit(s.user, fmt.Sprintf("%s/#/component/%s/%s", s.url, s.info(name).ID, component))
}

// The tests share one browser, and those that break nothing share a cluster.
func TestTheBrowser(t *testing.T) {
	t.Parallel()
	browser := user{t}.startChromium()
	t.Run("on a sound cluster", func(t *testing.T) {
		s := browser.startSite(t, cluster.Options{Slots: []int{3, 3}})
		for _, name := range []string{"awkward", "wide", "blocked"} {
			s.submit(name)
		}
		s.side("finds the slow bolt and the panic, and shows markup as text", site.findsTheTrouble)
		s.side("keeps every error, tells waiting from working, and raises no false alarm", site.showsAwkwardFigures)
		s.side("says what a tap and a profile are", site.tapsAndProfiles)
		s.side("makes 40 components readable", site.showsFortyComponents)
		s.side("shows state and time", site.showsStateAndTime)
		s.side("shows the tuple that blocks", site.showsTheBlockingTuple)
	})
	t.Run("holds a log still, follows its worker, and changes a topology", browser.followsLogsAndChanges)
	t.Run("says first what has stopped", browser.saysWhatHasStopped)
	t.Run("shows nothing old as live, behind a prefix and across a change of leader", browser.outlastsFrozenDaemons)
	t.Run("logs in over TLS", browser.logsIn)
	t.Run("shows scaling, resources and nodes that are out of service", browser.showsScalingAndNodes)
	t.Run("shows a topology that has no cluster", browser.showsOneProcess)
}

func (s site) findsTheTrouble() {
	const markup = `<b id=planted>/#?%`
	s.succeeds(s.probe("shop", "--checker", markup, "--remark", markup, "-c", markup+"="+markup, "-c", "topology.workers=2"))
	v := s.visitCluster()
	seesMarkup := func(selectors ...string) {
		s.Helper()
		for _, selector := range selectors {
			v.sees(selector, markup)
		}
		v.expect("markup stays text", `!one("#planted")`)
	}
	v.sees("main", "bottleneck: enrich")
	v.review("cluster")

	v.press(`[aria-label=Topologies] a[href^="#/topology/shop"]`)
	v.sees("#bottleneck", "Bottleneck: enrich")
	v.sees(".node.warn .name", "enrich")
	v.sees(".label .rate", "/s")
	v.sees(".error pre", "main.scoreOrder")
	v.sees("gale-chart", "Acked")
	v.sees("gale-chart", "p99")
	v.sees("#advice code", "storm rebalance shop")
	seesMarkup(".node", ".error pre", "[aria-label=Components]", "[aria-label=Configuration]", `[aria-label="Failures by cause"]`)
	v.review("topology")
	v.keys("t")
	v.sees(`[data-theme=dark] #theme`, "Light")

	v.press(`.node[href*="planted"]`)
	v.sees(`[aria-label=Tasks]`, "Share")
	v.press("#tap")
	seesMarkup("h1", "nav", "gale-tap code")
	v.press(`a[href^="#/log/"]`)
	seesMarkup("gale-log")
	v.press(`nav a[href^="#/supervisor/"]`)
	v.sees(`[aria-label=Logs]`, s.info("shop").ID)
	v.seesLike(`[aria-label=Logs] [data-title=Size]`, `(?m)^[\d.]+ (bytes|kB|MB)$`)
	v.review("supervisor")
}

// pressTabUntil returns how many presses it takes to reach something that the selector finds, up to 100.
func (v visitor) pressTabUntil(selector string) (presses int) {
	v.Helper()
	for presses < 100 && !evaluate[bool](v, fmt.Sprintf("document.activeElement.matches(%q)", selector)) {
		v.keys(kb.Tab)
		presses++
	}
	return presses
}
