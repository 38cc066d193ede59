package main

import (
	"fmt"
	"html"
	"math"
	"os"
	"slices"
	"strings"
)

// writeBars draws each line's ratio as a bar from 1×, on a logarithmic axis, with a tick at its target.
func writeBars(path string, lines []line) error {
	const top, step, left, perDoubling = 30, 22, 470, 50
	const lowest, highest = 0.125, 32.0
	lines = slices.DeleteFunc(lines, func(l line) bool { return l.ratio() == 0 })
	x := func(ratio float64) float64 {
		return left + perDoubling*math.Log2(min(max(ratio, lowest), highest)/lowest)
	}
	bottom := top + step*len(lines)
	var svg strings.Builder
	put := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }

	put(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 940 %d" font-family="sans-serif" font-size="12">`, bottom+35)
	put(`<title>How many times better Gale is</title><rect width="100%%" height="100%%" fill="white"/>`)
	for ratio := lowest; ratio <= highest; ratio *= 2 {
		put(`<path d="M%.0[1]f %[2]dV%[3]d" stroke="#ddd"/><text x="%.0[1]f" y="20" text-anchor="middle">%[4]g×</text>`, x(ratio), top, bottom, ratio)
	}
	for i, l := range lines {
		y, colour := top+step*i, "#0072b2"
		if l.ratio() < l.target {
			colour = "#d55e00"
		}
		label := strings.TrimSuffix(l.label, ": per second") + ", beside " + l.against
		put(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+15, html.EscapeString(label))
		put(`<rect x="%.1f" y="%d" width="%.1f" height="14" fill="%s"/>`, min(x(1), x(l.ratio())), y+4, math.Abs(x(l.ratio())-x(1)), colour)
		put(`<text x="930" y="%d" text-anchor="end">%.2f×</text>`, y+15, l.ratio())
		if l.target > 0 {
			put(`<path d="M%.1f %dv20" stroke="black" stroke-width="2"/>`, x(l.target), y+1)
		}
	}
	put(`<text x="%.0f" y="%d" text-anchor="middle">How many times better Gale is. A tick is the target, and orange misses it.</text>`, x(2), bottom+22)
	put(`</svg>`)
	return os.WriteFile(path, []byte(svg.String()), 0o644)
}
