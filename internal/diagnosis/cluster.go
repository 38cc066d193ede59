package diagnosis

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"
)

// The roles of daemons.
const (
	Supervisor = "supervisor"
	Nimbus     = "nimbus"
)

// A StoppedDaemon is one that has left the cluster. Port is a supervisor's for HTTP, or a nimbus's for Thrift.
type StoppedDaemon struct {
	Role, ID, Host string
	Port           int
	Ago            time.Duration
}

// Address tells daemons on one host apart.
func (d StoppedDaemon) Address() string { return net.JoinHostPort(d.Host, strconv.Itoa(d.Port)) }

// OfCluster returns the problems of a cluster with that many supervisors, apart from those of its topologies.
// Unhealthy says, by address, why supervisors' health checks fail.
func OfCluster(supervisors int, stopped []StoppedDaemon, unhealthy map[string]string) []Problem {
	problems := []Problem{}
	if supervisors == 0 {
		problems = append(problems, Problem{Kind: NoSupervisors, Severity: Critical, Text: "No supervisor is running, so no worker can be started"})
	}
	for _, d := range stopped {
		text := fmt.Sprintf("The %s at %s stopped, or was cut off, %v ago", d.Role, d.Address(), d.Ago.Round(time.Second))
		kind := SupervisorStopped
		if d.Role == Nimbus {
			kind = NimbusStopped
		}
		problems = append(problems, Problem{Kind: kind, Severity: Warning, Text: text})
	}
	for _, address := range slices.Sorted(maps.Keys(unhealthy)) {
		text := fmt.Sprintf("The supervisor at %s is out of service, since its health check fails: %.200s", address, unhealthy[address])
		problems = append(problems, Problem{Kind: SupervisorUnhealthy, Severity: Warning, Text: text})
	}
	return problems
}

// OfStuckDrain is the problem of a drained host whose state cannot be copied to others.
func OfStuckDrain(host, reason string) Problem {
	text := fmt.Sprintf("%s must stay on, since its drain cannot copy its state: %.200s", host, reason)
	return Problem{Kind: DrainStuck, Severity: Warning, Text: text}
}

// OfUnreadable describes a topology of which nimbus could tell nothing, so that it does not pass for a healthy one.
func OfUnreadable(cause error) Topology {
	text := fmt.Sprintf("Its figures cannot be read: %v", cause)
	return Topology{Problems: []Problem{{Kind: Unreadable, Severity: Warning, Text: text}}, Warnings: []string{text}}
}
