package stats

import "time"

// An ErrorReport is an error that a component, or the process that ran it, reported. It is stored in ZooKeeper, so fields
// are only added.
type ErrorReport struct {
	Text string    `json:"text"`
	Time time.Time `json:"time"`
	// Host and Port are the worker's slot.
	Host string `json:"host"`
	Port int    `json:"port"`
}
