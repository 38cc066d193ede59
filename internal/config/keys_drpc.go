package config

import (
	"net"
	"slices"
	"time"
)

// Keys of DRPC. A port of -1 is not opened, and one of 0 stands for any free one.
var (
	drpcServers         = optionalKey("drpc.servers", nil, listOf(text))
	DRPCPort            = newKey("drpc.port", 3772, portOrOff)
	DRPCInvocationsPort = newKey("drpc.invocations.port", 3773, integer(0, 65535))
	DRPCHTTPPort        = newKey("drpc.http.port", 3774, portOrOff)
	DRPCMaxBytes        = newKey("drpc.max_buffer_size", 1<<20, integer(1024, 32<<20))
	DRPCTimeout         = durationKey("drpc.request.timeout.secs", 10*time.Minute, time.Second)
	DRPCMaxCalls        = newKey("gale.drpc.max.calls", 4096, integer(1, 1<<20))
	DRPCCallers         = newKey("gale.drpc.callers", "admin", oneOf("admin", "read-only"))
	// DRPCAttach makes a topology in local mode serve the calls of real DRPC servers.
	DRPCAttach = newKey("gale.drpc.attach", false, boolean)
	// DRPCFunction is set by the spout that serves it.
	DRPCFunction = optionalKey("gale.component.drpc.function", "", text)
)

// DRPCServers returns the hosts of the DRPC servers. Unless drpc.servers says otherwise, they are those of nimbus.
func DRPCServers(c Config) []string {
	if hosts := drpcServers.Get(c); len(hosts) > 0 {
		return hosts
	}
	var hosts []string
	for _, seed := range NimbusSeeds(c) {
		if host, _, err := net.SplitHostPort(seed); err == nil {
			seed = host
		}
		if !slices.Contains(hosts, seed) {
			hosts = append(hosts, seed)
		}
	}
	return hosts
}

// WithDRPCServers returns a node's configuration, with the DRPC servers and ports that a topology has chosen, if any.
func WithDRPCServers(node, topology Config) Config {
	conf := Merge(node)
	for _, name := range []string{drpcServers.Name, DRPCPort.Name, DRPCInvocationsPort.Name} {
		if topology[name] != nil {
			conf[name] = topology[name]
		}
	}
	return conf
}
