package keyed

import "github.com/galestream/gale/internal/manifest"

// RestoredNumber returns the number of the checkpoint that the run began with. All that the state held then was made by
// runs that began with earlier ones, so this number and a counter put things in order across runs.
func (t *Task) RestoredNumber() int64 { return t.restored }

// RestoredWatermarks returns the highest watermark in that checkpoint, and the one up to which the timers of a hash had rung.
func (t *Task) RestoredWatermarks() (highest int64, at func(hash uint64) int64) {
	return t.watermark, manifest.Component{Watermark: t.watermark, Lags: t.lags}.WatermarkAt
}
