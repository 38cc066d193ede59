package main

import (
	"fmt"
	"math"
	"os"
	"strings"
)

// writeChart draws each system's p50 and p99 against the rate, on logarithmic axes.
func (r results) writeChart(path string) error {
	x := func(rate int) float64 { return 70 + 160*math.Log10(float64(rate)/float64(chartRates[0])) }
	y := func(millis float64) float64 { return 260 - 70*math.Log10(min(max(millis, 0.01), 1000)/0.1) + 30 }
	var svg strings.Builder
	put := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }

	put(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 410" font-family="sans-serif" font-size="13">`)
	put(`<title>Latency against rate</title><rect width="700" height="410" fill="white"/>`)
	for _, millis := range []float64{0.01, 0.1, 1, 10, 100, 1000} {
		put(`<path d="M70 %.0[1]fH550" stroke="#ddd"/><text x="62" y="%.0[1]f" dy="4" text-anchor="end">%[2]g ms</text>`, y(millis), millis)
	}
	for _, rate := range chartRates {
		put(`<text x="%.0f" y="380" text-anchor="middle">%d</text>`, x(rate), rate)
	}
	put(`<text x="310" y="400" text-anchor="middle">tuples per second, relay on 2 workers</text>`)
	legend := 40
	for _, system := range []struct{ name, colour string }{{storm, "#d55e00"}, {flink, "#009e73"}, {gale, "#0072b2"}} {
		for _, line := range []struct{ percentile, dashes string }{{"p99", "5 4"}, {"p50", "none"}} {
			var points []string
			for _, rate := range chartRates {
				if latency := r[key{system.name, curveJob.name, latencyMetric(rate, line.percentile)}]; latency != nil {
					points = append(points, fmt.Sprintf("%.0f,%.0f", x(rate), y(latency.median())))
				}
			}
			if points == nil {
				continue
			}
			style := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"`, system.colour, line.dashes)
			put(`<polyline points="%s" %s/>`, strings.Join(points, " "), style)
			put(`<path d="M570 %[1]dh28" %[2]s/><text x="605" y="%[1]d" dy="4">%[3]s %[4]s</text>`, legend, style, system.name, line.percentile)
			legend += 22
		}
	}
	put(`</svg>`)
	return os.WriteFile(path, []byte(svg.String()), 0o644)
}
