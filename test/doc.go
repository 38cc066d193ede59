// Package test is the end-to-end suite: the storm command, daemons and workers as real processes, on Linux.
// It uses the embedded ZooKeeper, or the real one if GALE_TEST_ZOOKEEPER=real.
package test
