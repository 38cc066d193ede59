package stream

import (
	"testing"
	"time"
)

func TestASlowTaskPublishesSoonAndAQuickOneSeldom(t *testing.T) {
	for cost, want := range map[time.Duration]int{time.Minute: 1, 10 * time.Millisecond: 10, 50 * time.Nanosecond: longestStride} {
		for _, stride := range []int{1, longestStride} {
			for range 12 {
				stride = nextStride(stride, time.Duration(stride)*cost)
			}
			if stride != want {
				t.Errorf("calls of %v are published every %d, want %d", cost, stride, want)
			}
		}
	}
}
