//go:build !race

package zkstate

const raceDetector = false
