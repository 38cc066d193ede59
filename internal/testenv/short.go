package testenv

import "testing"

// Seeds returns how many of a randomized test's seeds to run: all of them, or a quarter with -short.
// The race detector runs with -short, since it makes each seed ten times as slow and the first few show it the same code.
func Seeds[N int | uint64](all N) N {
	if testing.Short() {
		return (all + 3) / 4
	}
	return all
}

// SkipVolumeIfShort skips, with -short, a test that only shows what a great amount of data or tasks costs.
func SkipVolumeIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("a test of volume does not run with -short")
	}
}
