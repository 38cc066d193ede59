package windowing

// A Grid finds the windows of a position, for every shape but sessions. It is for one goroutine.
//
// It also cuts positions into panes, which are numbered in order. All positions of a pane are in the same windows. A slide
// is one pane, or two if windows start in the middle of one.
type Grid struct {
	length, slide int64
	// cut is how far into a slide the windows start.
	cut int64
	// days is nil unless the windows are daily.
	days *calendar
}

// Grid returns a new grid of s.
func (s Shape) Grid() *Grid {
	switch s.Kind {
	case Daily:
		return &Grid{slide: 1, days: &calendar{zone: s.Zone}}
	case Session:
		// Two sessions of a key never share a span as long as their gap, so such spans can serve as their panes.
		return &Grid{length: s.Length, slide: s.Length}
	default:
		return &Grid{length: s.Length, slide: s.Slide, cut: (s.Slide - s.Length%s.Slide) % s.Slide}
	}
}

// FirstEnd returns the end of the first window that holds a position.
func (g *Grid) FirstEnd(position int64) int64 {
	if g.days != nil {
		return g.days.dayOf(position).end
	}
	return (floorDiv(position, g.slide) + 1) * g.slide
}

// LastEnd returns the end of the last window that holds a position.
func (g *Grid) LastEnd(position int64) int64 {
	if g.days != nil {
		return g.FirstEnd(position)
	}
	return floorDiv(position+g.length, g.slide) * g.slide
}

// Window returns the one with that end, as it fires on time.
func (g *Grid) Window(end int64) Window { return g.window(end, OnTime) }

func (g *Grid) window(end int64, timing Timing) Window {
	if g.days != nil {
		return Window{g.days.dayOf(end - 1).start, end, timing}
	}
	return Window{end - g.length, end, timing}
}

// Pane returns the number of a position's pane.
func (g *Grid) Pane(position int64) int64 {
	if g.days != nil {
		return g.FirstEnd(position)
	}
	slides := floorDiv(position, g.slide)
	switch {
	case g.cut == 0:
		return slides
	case position-slides*g.slide < g.cut:
		return 2 * slides
	default:
		return 2*slides + 1
	}
}

// PaneBounds returns the first position of a position's pane, and the one after its last.
func (g *Grid) PaneBounds(position int64) (from, to int64) {
	if g.days != nil {
		day := g.days.dayOf(position)
		return day.start, day.end
	}
	from = floorDiv(position, g.slide) * g.slide
	if position < from+g.cut {
		return from, from + g.cut
	}
	return from + g.cut, from + g.slide
}

// panes returns the first pane of the window with that end, and the pane after its last. It is not for daily windows.
func (g *Grid) panes(end int64) (from, to int64) { return g.Pane(end - g.length), g.Pane(end) }

// floorDiv divides by a positive number, and rounds down also below zero.
func floorDiv(n, by int64) int64 {
	quotient := n / by
	if n%by < 0 {
		quotient--
	}
	return quotient
}
