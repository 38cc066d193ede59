// Package nodeapi is the HTTP routes of a node: what a worker answers its supervisor, and a client of the routes by
// which the supervisor passes that on and serves logs. A bundle carries its own worker, so these types only gain fields.
package nodeapi

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/stats"
)

// The routes of a worker. A supervisor has all but the first below /api/gale/workers/{topology-id}/{port}.
const (
	ReportPath  = "/report"
	TapPath     = "/tap"
	ProfilePath = "/profile"
	ValuesPath  = "/values"
)

// A Report is a worker's figures at this moment.
type Report struct {
	Tasks       []TaskReport `json:"tasks"`
	CPUSeconds  float64      `json:"cpu_seconds"`
	MemoryBytes uint64       `json:"memory_bytes"`
	Goroutines  int          `json:"goroutines"`
}

// A TaskReport is one task's part of a [Report].
type TaskReport struct {
	ID        int        `json:"id"`
	Component string     `json:"component"`
	Spout     bool       `json:"spout"`
	Stats     stats.Task `json:"stats"`
}

// The limits of a [TapRequest], and of a CPU profile.
const (
	MaxTapRate        = 1000
	MaxProfileSeconds = 300
)

// A TapRequest asks for a sample of a component's tuples.
type TapRequest struct {
	Component string
	// Stream is "" for all.
	Stream string
	// Inputs asks for what it receives. A component that emits nothing shows that anyway.
	Inputs bool
	// Rate is the most tuples in a second.
	Rate int
	// Where has the conditions of a [Filter].
	Where []string
}

// Query encodes r.
func (r TapRequest) Query() url.Values {
	return url.Values{
		"component": {r.Component}, "stream": {r.Stream}, "inputs": {strconv.FormatBool(r.Inputs)}, "rate": {strconv.Itoa(r.Rate)}, "where": r.Where,
	}
}

// ParseTap reverses [TapRequest.Query].
func ParseTap(query url.Values) (TapRequest, error) {
	r := TapRequest{Component: query.Get("component"), Stream: query.Get("stream"), Inputs: query.Get("inputs") == "true", Where: query["where"]}
	r.Rate, _ = strconv.Atoi(query.Get("rate"))
	if r.Rate < 1 || r.Rate > MaxTapRate {
		return r, fmt.Errorf("the rate must be from 1 to %d tuples a second", MaxTapRate)
	}
	_, err := ParseFilter(r.Where)
	return r, err
}

// A Tuple is one line of a tap.
type Tuple struct {
	Time time.Time `json:"time"`
	// Component and Task are the sender's.
	Component string `json:"component"`
	Task      int    `json:"task"`
	Stream    string `json:"stream"`
	// Values is an object, with the stream's fields in order. For a very large tuple it is a string that says so.
	Values json.RawMessage `json:"values"`
	// Input says that the tapped component received the tuple, rather than emitted it.
	Input bool `json:"input,omitempty"`
	// Bytes names the fields that hold bytes, and says of each how it is shown: as "text", or in "base64".
	Bytes map[string]string `json:"bytes,omitempty"`
}

// A Log is the log of one topology's workers on one port.
type Log struct {
	TopologyID string    `json:"topology_id"`
	Port       int       `json:"port"`
	Bytes      int64     `json:"bytes"`
	Modified   time.Time `json:"modified"`
}

// LogName is that of a worker's current log. Older parts add .1, .2 and so on.
const LogName = "worker.log"

// File is the log's name on its supervisor, as in Storm.
func (l Log) File() string { return fmt.Sprintf("%s/%d/%s", l.TopologyID, l.Port, LogName) }

var idSuffix = regexp.MustCompile(`-\d+-\d+$`)

// NameOf returns the name in a topology's id.
func NameOf(topologyID string) string { return idSuffix.ReplaceAllString(topologyID, "") }
