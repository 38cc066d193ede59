//go:build linux && watching

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp/kb"
)

func (s site) showsAwkwardFigures() {
	v := s.visitTopology("awkward")
	v.sees(".error summary", "×42")
	v.sees(".error:first-child pre", "main.loseTemper")
	v.seesLike(".error:first-child summary", `out of patience`)
	v.press(".error:nth-child(2) summary")
	v.seesLike(".error:nth-child(2)", `(?s)the store is busy.*42 times.* First .* ago, last .* ago`)

	v.sees("#bottleneck", "Bottleneck: slow")
	v.seesLike(cell("Components", "idler", "Waiting"), `(9\d|100)%`)
	v.seesLike(cell("Components", "idler", "Execute"), `^[\d.]+ (ns|µs)$`)
	v.seesLike(cell("Components", "slow", "Execute"), `^[\d.]+ ms$`)
	s.equal("how busy a sleeping spout is", v.text(cell("Components", "sleeper", "Busy")), "–")
	v.expect("the graph calls no spout busy", `!text('.node[href$="/sleeper"]').includes("busy")`)

	v.seesLike(cell("Components", "lopsided", "Tuples/s"), `^[1-9]`)
	v.expect("three tuples a second raise no alarm of skew", `!one("[data-title=Skew] .uneven")`)
	v.seesLike(cell("Components", "rare", "Tuples/s"), `^0\.12\d?$`)
	units := evaluate[[]string](v, `await import("./assets/format.js").then((f) => [
		f.size(1290000), f.size(999600), f.size(999), f.millis(0.0009996), f.millis(999.7), f.millis(90000), f.figure(0.125), f.figure(999999), f.figure(null)])`)
	s.equal("units", units, []string{"1.29 MB", "1 MB", "999 bytes", "1 µs", "1 s", "1m 30s", "0.125", "1M", "–"})
	v.review("errors")
}

func (s site) tapsAndProfiles() {
	v := s.visitComponent("awkward", "lopsided")
	v.fill("[name=where]", "parity=1"+kb.Enter)
	v.until(`all(".tuple").length >= 3`)
	shown := v.text(".tuple:first-child")
	s.mentions(shown, "received from sleeper", "bytes, as text", `"left\u202eright"`, "9007199254740993", "20 kB")
	v.expect("a large value is folded", `box(".tuple").height < 150`)
	v.expect("the filter holds", `all(".tuple").every((tuple) => /parity\s+1/.test(tuple.innerText))`)
	v.review("component")
	v.press("#tap")
	v.sees("gale-tap", "Stopped.")

	v.keys("u")
	downloads := v.saveDownloads()
	v.press("button.cpu")
	v.seesLike("[aria-label=Workers] [role=status]", `recording, \d+ s to go`)
	v.sees("[aria-label=Workers] [role=status]", "go tool pprof awkward-")
	s.eventually("the profile's file", func() bool {
		return slices.ContainsFunc(s.list(downloads), func(name string) bool { return strings.HasSuffix(name, "-cpu.pprof") })
	})
}

// isInView is a JavaScript condition: the first node that the selector finds is whole within the graph's window.
func isInView(selector string) string {
	return fmt.Sprintf(`((n, w) => n.left >= w.left && n.right <= w.right && n.top >= w.top && n.bottom <= w.bottom)(box(%q), box(".window"))`, selector)
}

func (s site) showsFortyComponents() {
	const textSize = `parseFloat(getComputedStyle(one(".node .kind")).fontSize) * one(".window svg").getScreenCTM().a`
	v := s.visitTopology("wide")
	v.sees("#bottleneck", "region-5-stage-8")
	v.review("forty")
	for _, width := range []int64{phoneWidth, desktopWidth} {
		v.resize(width)
		v.until(`one(".node.warn") && ` + isInView(".node.warn"))
		v.expect("the graph's text can be read", textSize+" >= 11")
	}
	v.expect("each node has its whole name", `all(".node").length === 40 &&
		all(".node").every((n) => [...n.querySelectorAll(".name")].map((line) => line.textContent).join("") === n.ariaLabel)`)

	v.focus("main")
	if presses := v.pressTabUntil(`a[href^="#/log/"]`); presses > 8 {
		s.Errorf("the first log is %d Tabs away", presses)
	}
	if presses := v.pressTabUntil("[aria-label=Workers] *"); presses > 20 {
		s.Errorf("the workers are %d Tabs further", presses)
	}
	v.focus(".node")
	v.keys(kb.ArrowRight)
	v.expect("an arrow goes to the next node", `document.activeElement === all(".node")[1]`)

	v.press("#zoom-fit")
	v.expect("all of the graph is in view", `box(".window svg").width <= box(".window").width && box(".window svg").height <= box(".window").height`)
	v.press("#zoom-reset")
	v.press("#zoom-in")
	v.expect("zooming enlarges the text", textSize+" > 14")
	v.keys("/")
	v.fill("input[type=search]:focus", "region-1-stage-2")
	v.until(`all("[aria-label=Components] tbody tr").length === 1 && all(".node:not(.dimmed)").length === 1`)
	v.until(isInView(".node:not(.dimmed)"))

	v.resize(phoneWidth)
	v.expect("a worker's row is short", `box("[aria-label=Workers] tbody tr").height < 200`)
	v.expect("each figure has its heading", `all("[aria-label=Components] td.number").length > 5 &&
		all("td.number").every((td) => getComputedStyle(td, "::before").content === JSON.stringify(td.dataset.title))`)
	v.focus("main")
	v.keys("l")
	v.sees("gale-log", "The latest lines")
}

// pay appends 1,000 payments of a cent, made an hour ago: 600 to the bakery, and 100 to each of four shops.
func (u user) pay(path string) {
	u.Helper()
	var lines strings.Builder
	for i := range 1000 {
		merchant := "bakery"
		if i%10 < 4 {
			merchant = fmt.Sprint("shop-", i%10)
		}
		fmt.Fprintf(&lines, `{"Merchant": %q, "Cents": 1, "At": %q}`+"\n", merchant, time.Now().Add(-time.Hour).Format(time.RFC3339))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	u.check(err)
	defer file.Close()
	_, err = file.WriteString(lines.String())
	u.check(err)
}

func (s site) showsStateAndTime() {
	const state = "State and time"
	input := filepath.Join(s.Dir, "payments.jsonl")
	s.pay(input)
	s.submit("payments", "--input", input)
	v := s.visitTopology("payments")
	v.seesLike("[aria-label=Checkpoints]", `(?s)exactly once.*Last checkpoint\s+\d+s ago.*It took\s+[\d.]+ m?s.*Size\s+[\d.]+ (bytes|kB).*Copies\s+2`)
	v.seesLike(cell(state, "revenue", "Keys"), `^(about )?5$`)
	v.sees(cell(state, "ledger", "Undelivered"), "1,000 rows")
	v.seesLike(cell(state, "payments", "Backlog"), `^0 `)
	v.seesLike("#watermark", `1h \dm behind the clock.* payments, task \d`)

	v.fill("gale-lookup [name=key]", "bakery"+kb.Enter)
	v.sees("gale-lookup [data-title=Value]", "600")

	v.await("the hottest key", func() bool {
		s.pay(input) // keys are hot only while tuples flow
		return strings.Contains(v.text(cell(state, "revenue", "Hottest keys")+" .hot:first-child"), "bakery")
	})
	v.sees("gale-chart", "Emitted")
	v.expect("a stream's chart has no acks", `!text(".charts").includes("Acked")`)
	v.review("stream")

	v.press("#savepoint")
	v.fill("dialog [name=name]", "before-lunch"+kb.Enter)
	v.sees("dialog", "The savepoint before-lunch is checkpoint")
	s.mentions(s.succeeds(s.storm("state", "list", "payments")), "before-lunch")
	v.keys(kb.Escape)

	v.press(`.node[href$="/revenue"]`)
	v.sees(`[aria-label="State and time"]`, "Keys")
	v.review("stream-bolt")
	v.press(`[aria-label=Streams] a[href$="/payments"]`)
	v.seesLike("[aria-label=Operators]", `(?is)filter.*\d,000`)
	v.sees("gale-chart", "Emitted")
	v.expect("a stream's chart has no acks", `!text(".charts").includes("Acked")`)
	v.review("stream-source")
}

func (s site) showsTheBlockingTuple() {
	v := s.visitTopology("blocked")
	v.seesLike(`[aria-label="Blocking tuples"]`, `(?s)bill, task \d+, has failed .* from invoices.*no such customer.*invoice-17`)
	v.seesLike("[aria-label=Checkpoints]", `(?s)has been open for.*Waiting: .*archive`)
	v.sees("[aria-label=Checkpoints] [data-title=Cause]", "out of patience")
	v.expect("the problem comes first", `one(".title + #problems")`)
	v.review("blocked")
}
