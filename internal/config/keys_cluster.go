package config

import "time"

// Keys that every process reads: where it is, and where the others are.
var (
	LocalDir      = newKey("storm.local.dir", "storm-local", text)
	LogDir        = newKey("storm.log.dir", "logs", text)
	LocalHostname = newKey("storm.local.hostname", "127.0.0.1", text)
	BindAddress   = optionalKey("gale.bind.address", "", text)
	Insecure      = newKey("gale.insecure", false, boolean)

	ZooKeeperServers        = newKey("storm.zookeeper.servers", []string{"127.0.0.1"}, listOf(text))
	ZooKeeperPort           = newKey("storm.zookeeper.port", 2181, port)
	ZooKeeperRoot           = newKey("storm.zookeeper.root", "/storm", text)
	ZooKeeperSessionTimeout = durationKey("storm.zookeeper.session.timeout", 20*time.Second, time.Millisecond)

	nimbusSeeds   = newKey("nimbus.seeds", []string{"127.0.0.1"}, listOf(text))
	nimbusHost    = optionalKey("nimbus.host", "", text)
	NimbusPort    = newKey("nimbus.thrift.port", 6627, port)
	MaxFrameBytes = newKey("nimbus.thrift.max_buffer_size", 1<<20, integer(1024, maxInt))
	ClientTimeout = durationKey("storm.thrift.socket.timeout.ms", 10*time.Minute, time.Millisecond)

	// Jar names the bundle that a submission uploads.
	Jar = optionalKey("storm.jar", "", text)
)

// NimbusSeeds returns the hosts at which to look for nimbus. The older nimbus.host wins, as in Storm 1.
func NimbusSeeds(c Config) []string {
	if host := nimbusHost.Get(c); host != "" {
		return []string{host}
	}
	return nimbusSeeds.Get(c)
}
