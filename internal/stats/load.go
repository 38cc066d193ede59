package stats

import (
	"maps"
	"math/bits"
	"slices"
	"time"
)

// The causes of failure that are not a component's id, which cannot start with an underscore.
const (
	TimedOut   = "_timeout"
	WorkerLost = "_worker_lost"
)

// Load says where a task's time went, and for a spout, how its trees ended.
type Load struct {
	// BusyMillis is the time in the component's code, and BlockedMillis the time spent waiting for credit or, by a
	// spout, for its pending limit. Both include what is still going on, and are divided by the task's concurrency.
	BusyMillis    int64 `json:"busy_millis,omitempty"`
	BlockedMillis int64 `json:"blocked_millis,omitempty"`
	// A spout's BusyMillis includes any sleep in its calls, so it does not tell how hard that works.
	Latency Histogram `json:"latency,omitempty"`
	// Failures counts trees by cause: [TimedOut], [WorkerLost], or the component that failed them.
	Failures map[string]int64 `json:"failures,omitempty"`
}

func (l Load) since(then Load) Load {
	return Load{
		BusyMillis: max(0, l.BusyMillis-then.BusyMillis), BlockedMillis: max(0, l.BlockedMillis-then.BlockedMillis),
		Latency: growth(l.Latency, then.Latency), Failures: growth(l.Failures, then.Failures),
	}
}

func growth[M ~map[K]int64, K comparable](now, then M) M {
	grown := M{}
	for key, count := range now {
		if count > then[key] {
			grown[key] = count - then[key]
		}
	}
	if len(grown) == 0 {
		return nil // as it reads back from JSON
	}
	return grown
}

// A Histogram counts durations by [Bucket]. It leaves out the empty buckets.
type Histogram map[int]int64

const (
	// Buckets is one more than the highest bucket.
	Buckets = 64 * BucketsPerDoubling
	// BucketsPerDoubling keeps the ends of a bucket within a quarter of each other.
	BucketsPerDoubling = 1 << bucketBits
	bucketBits         = 2
)

// Bucket returns the number of the bucket for d, which is not negative.
func Bucket(d time.Duration) int {
	n := uint64(d) | BucketsPerDoubling
	doublings := bits.Len64(n) - 1
	return doublings<<bucketBits | int(n>>(doublings-bucketBits))&(BucketsPerDoubling-1)
}

// BucketStart returns the least duration in a bucket, in seconds.
func BucketStart(bucket int) float64 {
	return float64(uint64(1)<<(bucket>>bucketBits&63)) * (1 + float64(bucket%BucketsPerDoubling)/BucketsPerDoubling) / 1e9
}

// Add adds other's counts to h.
func (h Histogram) Add(other Histogram) {
	for bucket, count := range other {
		h[bucket] += count
	}
}

// Quantile estimates the seconds within which a share q of the durations fall. It is 0 if there are none.
func (h Histogram) Quantile(q float64) float64 {
	var rank float64
	for _, count := range h {
		rank += q * float64(count)
	}
	for _, bucket := range slices.Sorted(maps.Keys(h)) {
		count := float64(h[bucket])
		if rank <= count && count > 0 {
			return BucketStart(bucket) + (BucketStart(bucket+1)-BucketStart(bucket))*rank/count
		}
		rank -= count
	}
	return 0
}
