//go:build linux && watching

package test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/galestream/gale/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this folder")

// A visitor has the UI open in headless Chromium. An exception, or a breach of the content policy, fails the test.
type visitor struct {
	user
	tab context.Context //nolint:containedctx // it is how chromedp names a tab
}

func (o *operator) visit(url string) visitor {
	o.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.WindowSize(1280, 900),
		chromedp.WSURLReadTimeout(testenv.Patience), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*"))
	browser, stop := chromedp.NewExecAllocator(context.WithoutCancel(o.Context()), options...)
	tab, _ := chromedp.NewContext(browser)
	var complaints sync.Map
	chromedp.ListenTarget(tab, func(event any) {
		if thrown, ok := event.(*runtime.EventExceptionThrown); ok {
			complaints.Store(thrown.ExceptionDetails.Error(), true)
		} else if added, ok := event.(*cdplog.EventEntryAdded); ok && added.Entry.Source == cdplog.SourceSecurity {
			complaints.Store(added.Entry.Text, true)
		}
	})
	o.Cleanup(func() {
		_ = chromedp.Cancel(tab)
		stop()
		for complaint := range complaints.Range {
			o.Error("the browser says:", complaint)
		}
	})
	o.check(chromedp.Run(tab, chromedp.Navigate(url)))
	return visitor{o.user, tab}
}

func (v visitor) do(actions ...chromedp.Action) {
	v.Helper()
	ctx, cancel := context.WithTimeout(v.tab, testenv.Patience)
	defer cancel()
	v.check(chromedp.Run(ctx, actions...))
}

// sees waits until the text is in something that the selector finds.
func (v visitor) sees(selector, text string) {
	v.Helper()
	ctx, cancel := context.WithTimeout(v.Context(), testenv.Patience)
	defer cancel()
	var shown string
	if testenv.Poll(ctx, func() bool {
		v.do(chromedp.Evaluate(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText ?? e.textContent).join("\n")`, selector), &shown))
		return strings.Contains(shown, text)
	}) != nil {
		v.Fatalf("%s does not show %q, but:\n%s", selector, text, shown)
	}
}

// press uses the keyboard.
func (v visitor) press(selector string) {
	v.Helper()
	v.do(chromedp.Focus(selector, chromedp.ByQuery), chromedp.KeyEvent(kb.Enter))
}

func (v visitor) photograph(name string) {
	v.Helper()
	if *screenshots != "" {
		var picture []byte
		v.do(chromedp.Evaluate("scrollTo(0, 0)", nil), chromedp.FullScreenshot(&picture, 100))
		v.check(os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644))
	}
}

func TestTheBrowserFindsTheSlowBoltAndThePanicAndKills(t *testing.T) {
	o := startCluster(t, 1, 1)
	v := o.visit(o.startUI())
	v.sees("main", "No topology is running")
	v.photograph("empty")
	o.startShop()
	v.sees("main", "bottleneck: enrich")
	v.photograph("cluster")

	v.press(`a[href^="#/topology/shop"]`)
	v.sees("#bottleneck", "Bottleneck: enrich")
	v.sees(".node.slow .name", "enrich")
	v.sees(".label .rate", "/s")
	v.sees(".error pre", "main.scoreOrder")
	v.sees(`[aria-label="Failures by cause"]`, "failed by fraud-check")
	v.sees("gale-chart", "p99")
	v.photograph("topology")
	v.do(chromedp.KeyEvent("t"))
	v.sees(`[data-theme=dark] #theme`, "Light")
	v.press(".node.slow")
	v.sees(`[aria-label=Tasks]`, "Share")
	v.press("#tap")
	v.sees("gale-tap", `"remark":"gift wrap"`)
	v.photograph("component")
	v.press(`a[href^="#/log/"]`)
	v.sees("gale-log", "took an order")
	v.photograph("log")
	v.press(`nav a[href^="#/supervisor/"]`)
	v.sees(`[aria-label=Logs]`, "shop-1-")
	v.photograph("supervisor")

	v.press(`main a[href^="#/topology/shop"]`)
	confirm := func(action string) {
		t.Helper()
		v.press(action)
		v.press("dialog [type=submit]")
		v.do(chromedp.WaitNotPresent("dialog", chromedp.ByQuery))
	}
	v.press("#kill")
	v.sees("dialog", "Kill shop?")
	v.photograph("confirm")
	v.do(chromedp.KeyEvent(kb.Escape), chromedp.WaitNotPresent("dialog", chromedp.ByQuery))
	confirm("#deactivate")
	o.equal("status", o.info("shop").Status, "INACTIVE")
	confirm("#activate")
	v.sees("#deactivate", "Deactivate")
	v.press("#rebalance")
	v.do(chromedp.SetValue("[name=workers]", "1", chromedp.ByQuery))
	v.press("dialog [type=submit]")
	v.sees(".title", "1 worker ·")

	o.check(o.Nimbus.Stop(t.Context(), syscall.SIGTERM))
	v.sees("[role=alert]", "These figures are")
	v.photograph("stale")
	o.check(o.Nimbus.Start())
	v.sees(".pulse", "Live")
	confirm("#kill")
	v.sees("main", "This topology is not running")
	o.awaitNoTrace()
}

func TestTheBrowserShowsMarkupAsText(t *testing.T) {
	const markup = `<b id=planted>/#?%`
	o := startCluster(t, 1, 1)
	ui := o.startUI()
	o.startShop("--checker", markup, "--remark", markup, "-c", markup+"="+markup)
	v := o.visit(ui + "/#/topology/" + o.info("shop").ID)
	seesIn := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			v.sees(selector, markup)
		}
		var planted bool
		v.do(chromedp.Evaluate(`!!document.querySelector("#planted")`, &planted))
		o.equal("markup became an element", planted, false)
	}
	seesIn(".node", ".error pre", "[aria-label=Components]", "[aria-label=Configuration]", `[aria-label="Failures by cause"]`)
	v.press(`.node[href*="planted"]`)
	v.press("#tap")
	seesIn("h1", "nav", "gale-tap code")
	v.press(`a[href^="#/log/"]`)
	seesIn("gale-log")
}

func TestTheBrowserShowsCheckpointsAndTheirProblems(t *testing.T) {
	o := startCluster(t, 1)
	o.order(5, 1)
	o.succeeds(o.tally("t"))
	v := o.visit(o.startUI())
	v.sees("main", "one copy only")
	v.press(`a[href^="#/topology/t-"]`)
	v.sees("#checkpoints", "exactly once")
	v.sees("#checkpoints", " bytes")
	v.sees(".notice", "one copy only")
	v.photograph("checkpoints")
}
