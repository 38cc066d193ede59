//go:build linux && watching

package test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/galestream/gale/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "save pictures of each page in this folder: light and dark, on a phone and a desktop")

const (
	desktopWidth, phoneWidth = 1280, 390
	screenHeight             = 850
	// lookInterval spares the browser, which all the tests share.
	lookInterval = 150 * time.Millisecond
)

// A chromium is a browser that reaches only loopback. It is the headless shell, whose windows cost much less than the full one's.
type chromium struct {
	root context.Context //nolint:containedctx // it is how chromedp names a browser
}

func (u user) startChromium() chromium {
	u.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium-headless-shell"), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(testenv.Patience), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*"))
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(u.Context()), options...)
	root, _ := chromedp.NewContext(allocator)
	u.Cleanup(func() {
		_ = chromedp.Cancel(root)
		stop()
	})
	u.check(chromedp.Run(root))
	return chromium{root}
}

// commands is the context for what concerns the browser, and no one tab.
func (c chromium) commands() context.Context {
	return cdp.WithExecutor(c.root, chromedp.FromContext(c.root).Browser)
}

// A visitor has the UI open in a window. An exception, or a breach of the content policy, fails the test.
type visitor struct {
	user
	chromium
	// profile has the visitor's logins, connections and downloads.
	profile cdp.BrowserContextID
	tab     context.Context //nolint:containedctx // it is how chromedp names a tab
}

// visit opens url in a new profile.
func (c chromium) visit(u user, url string) visitor {
	u.Helper()
	profile, err := target.CreateBrowserContext().Do(c.commands())
	u.check(err)
	u.Cleanup(func() { _ = target.DisposeBrowserContext(profile).Do(c.commands()) })
	return visitor{user: u, chromium: c, profile: profile}.openWindow(url)
}

// openWindow opens url in another window of the same profile.
func (v visitor) openWindow(url string) visitor {
	v.Helper()
	window, err := target.CreateTarget("about:blank").WithBrowserContextID(v.profile).WithNewWindow(true).Do(v.commands())
	v.check(err)
	tab, closeTab := chromedp.NewContext(v.root, chromedp.WithTargetID(window))
	var complaints sync.Map
	chromedp.ListenTarget(tab, func(event any) {
		if thrown, ok := event.(*runtime.EventExceptionThrown); ok {
			complaints.Store(thrown.ExceptionDetails.Error(), true)
		} else if added, ok := event.(*cdplog.EventEntryAdded); ok && added.Entry.Source == cdplog.SourceSecurity {
			complaints.Store(added.Entry.Text, true)
		}
	})
	v.Cleanup(func() {
		closeTab()
		for complaint := range complaints.Range {
			v.Error("the browser says:", complaint)
		}
	})
	v.tab = tab
	// The browser does not know a test cluster's authority.
	v.check(chromedp.Run(tab, emulation.SetFocusEmulationEnabled(true), security.SetIgnoreCertificateErrors(true)))
	v.resize(desktopWidth)
	v.do(chromedp.Navigate(url))
	return v
}

func (v visitor) do(actions ...chromedp.Action) {
	v.Helper()
	ctx, cancel := context.WithTimeout(v.tab, testenv.Patience)
	defer cancel()
	v.check(chromedp.Run(ctx, actions...))
}

// helpers are what a test's JavaScript may use.
const helpers = `const one = (s) => document.querySelector(s), all = (s) => [...document.querySelectorAll(s)];
	const text = (s) => all(s).map((e) => e.innerText ?? e.textContent).join("\n"), box = (s) => one(s).getBoundingClientRect();`

// evaluate returns the value of a JavaScript expression, which may await.
func evaluate[T any](v visitor, expression string) (result T) {
	v.Helper()
	awaiting := func(p *runtime.EvaluateParams) *runtime.EvaluateParams { return p.WithAwaitPromise(true) }
	v.do(chromedp.Evaluate(fmt.Sprintf("(async () => { %s return (%s) ?? null; })()", helpers, expression), &result, awaiting))
	return result
}

func (v visitor) run(expression string) {
	v.Helper()
	evaluate[bool](v, fmt.Sprintf("(%s, true)", expression))
}

// text returns that of all that the selector finds, with a line break between them.
func (v visitor) text(selector string) string {
	v.Helper()
	return evaluate[string](v, fmt.Sprintf("text(%q)", selector))
}

func (v visitor) await(what string, holds func() bool) {
	v.Helper()
	for deadline := time.Now().Add(testenv.Patience); !holds(); time.Sleep(lookInterval) {
		if time.Now().After(deadline) {
			v.Fatalf("gave up waiting for %s, on a page that says:\n%.6000s", what, v.text("body"))
		}
	}
}

// until waits for a JavaScript condition.
func (v visitor) until(condition string) {
	v.Helper()
	v.await(condition, func() bool { return evaluate[bool](v, "Boolean("+condition+")") })
}

// expect requires a JavaScript condition to hold now.
func (v visitor) expect(what, condition string) {
	v.Helper()
	if !evaluate[bool](v, "Boolean("+condition+")") {
		v.Errorf("%s: %s does not hold, on a page that says:\n%.3000s", what, condition, v.text("body"))
	}
}

// sees waits until the text is in something that the selector finds.
func (v visitor) sees(selector, text string) {
	v.Helper()
	v.await(fmt.Sprintf("%s to show %q", selector, text), func() bool { return strings.Contains(v.text(selector), text) })
}

// seesLike is sees for a regular expression.
func (v visitor) seesLike(selector, pattern string) {
	v.Helper()
	wanted := regexp.MustCompile(pattern)
	v.await(fmt.Sprintf("%s to match %s", selector, pattern), func() bool { return wanted.MatchString(v.text(selector)) })
}

// cell is the selector of a component's figure, in a table of the topology's page.
func cell(section, component, heading string) string {
	return fmt.Sprintf(`[aria-label=%q] tr:has(a[href$="/%s"]) [data-title=%q]`, section, component, heading)
}

func (v visitor) focus(selector string) {
	v.Helper()
	v.until(fmt.Sprintf("(one(%[1]q)?.focus(), document.activeElement === one(%[1]q))", selector))
}

func (v visitor) keys(keys string) {
	v.Helper()
	v.do(chromedp.KeyEvent(keys))
}

// press uses the keyboard.
func (v visitor) press(selector string) {
	v.Helper()
	v.focus(selector)
	v.keys(kb.Enter)
}

// fill types over what a field holds.
func (v visitor) fill(selector, text string) {
	v.Helper()
	v.focus(selector)
	v.run("document.activeElement.select()")
	v.keys(text)
}

// confirm presses the open dialog's main button, and waits for the dialog to close.
func (v visitor) confirm() {
	v.Helper()
	v.press("dialog [type=submit]")
	v.until(`!one("dialog")`)
}

func (v visitor) resize(width int64) {
	v.Helper()
	v.do(chromedp.EmulateViewport(width, screenHeight))
	v.until(fmt.Sprint("innerWidth === ", width))
	v.run(`dispatchEvent(new Event("redraw")), await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))`)
}

// saveDownloads returns the folder that they will go to.
func (v visitor) saveDownloads() string {
	v.Helper()
	folder := v.TempDir()
	allow := browser.SetDownloadBehavior(browser.SetDownloadBehaviorBehaviorAllow).WithBrowserContextID(v.profile).WithDownloadPath(folder)
	v.check(allow.Do(v.commands()))
	return folder
}

// review requires that the page needs no sideways scrolling on a phone or a desktop, and shows no figure that it lacks.
// With -screenshots it also saves pictures.
func (v visitor) review(name string) {
	v.Helper()
	v.expect(name+" has only real figures", `!/\b(undefined|NaN|Infinity|Invalid Date)\b|\[object /.test(text("main, dialog"))`)
	for _, width := range []int64{phoneWidth, desktopWidth} {
		v.resize(width)
		v.expect(fmt.Sprintf("%s fits %d px", name, width),
			`all("html, dialog, section, .scroll").every((e) => e.scrollWidth <= e.clientWidth + 1)`)
		if *screenshots != "" {
			v.photograph(fmt.Sprintf("%s-%d", name, width))
		}
	}
}

func (v visitor) photograph(name string) {
	v.Helper()
	for _, theme := range []string{"dark", "light"} {
		v.run(fmt.Sprintf(`document.documentElement.dataset.theme === %q || one("#theme").click(), scrollTo(0, 0)`, theme))
		if !strings.HasPrefix(name, "stale") {
			v.sees(".pulse", "Live")
		}
		var picture []byte
		v.do(chromedp.FullScreenshot(&picture, 100))
		v.check(os.WriteFile(filepath.Join(*screenshots, name+"-"+theme+".png"), picture, 0o644))
	}
}
