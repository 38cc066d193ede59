package manifest

import (
	"math"
	"slices"
	"sort"

	"github.com/galestream/gale/internal/keyspace"
)

// A Lag is a range of hashes whose watermark is behind their component's, as when a retry has held their task back.
// After a rescale one task may have keys of both kinds, and must know which of them have had their windows fired.
type Lag struct {
	Range     keyspace.Range `json:"range"`
	Watermark int64          `json:"watermark"`
}

// WatermarkAt returns the highest watermark that a task has reached while it had a hash.
func (c Component) WatermarkAt(hash uint64) int64 {
	i := sort.Search(len(c.Lags), func(i int) bool { return c.Lags[i].Range.Last >= hash })
	if i < len(c.Lags) && c.Lags[i].Range.First <= hash {
		return c.Lags[i].Watermark
	}
	return c.Watermark
}

// lagsBehind returns the hashes that have reached the highest watermark neither before nor in their tasks, which have
// every hash once.
func lagsBehind(highest int64, before Component, tasks []TaskPart) (lags []Lag) {
	// From each of these hashes until the next, nothing changes.
	var starts []uint64
	for _, lag := range before.Lags {
		starts = append(starts, lag.Range.First, lag.Range.Last+1)
	}
	watermarkFrom := map[uint64]int64{}
	for _, task := range tasks {
		starts = append(starts, task.Range.First)
		watermarkFrom[task.Range.First] = task.Watermark
	}
	slices.Sort(starts)
	starts = slices.Compact(starts)

	var ofTask int64
	for i, first := range starts {
		if watermark, startsTask := watermarkFrom[first]; startsTask {
			ofTask = watermark
		}
		last := uint64(math.MaxUint64)
		if i+1 < len(starts) {
			last = starts[i+1] - 1
		}
		reached := max(ofTask, before.WatermarkAt(first))
		previous := len(lags) - 1
		switch {
		case reached >= highest:
		case previous >= 0 && lags[previous].Watermark == reached && lags[previous].Range.Last == first-1:
			lags[previous].Range.Last = last
		default:
			lags = append(lags, Lag{keyspace.Range{First: first, Last: last}, reached})
		}
	}
	return lags
}
