package config

import (
	"maps"
	"strings"

	"github.com/galestream/gale/internal/secret"
)

const (
	topologyPrefix = "topology."
	galePrefix     = "gale."
)

// WithoutSecrets returns what a topology may see of a machine's storm.yaml: all but the secrets. The topology.* keys are
// written there for topologies, so they stay whatever they hold.
func WithoutSecrets(file Config) Config {
	shown := Merge(file)
	maps.DeleteFunc(shown, func(name string, value any) bool {
		return !strings.HasPrefix(name, topologyPrefix) && secret.Holds(name, value)
	})
	return shown
}

// Inherited returns the keys of nimbus's storm.yaml that each topology is submitted with. They are stored with it, and
// shown to whoever may read it, so they are only those that were written for topologies.
func Inherited(file Config) Config {
	inherited := Merge(file)
	maps.DeleteFunc(inherited, func(name string, _ any) bool { return !strings.HasPrefix(name, topologyPrefix) })
	return inherited
}

// ForChild returns the conf of a shell component's handshake, given the configuration of its machine and its own.
// Children index it without checking, so it has each of Storm's keys that Gale knows: as set, or at its default, or null.
func ForChild(node, component Config) Config {
	conf := WithoutSecrets(node)
	// Those that Gale reads from a topology have no effect when a supervisor sets them.
	maps.DeleteFunc(conf, func(name string, _ any) bool {
		return strings.HasPrefix(name, galePrefix) || strings.HasPrefix(name, topologyPrefix) && known[name] != nil
	})
	maps.Copy(conf, component)
	// Nimbus drops a submitter's password for ZooKeeper, but local mode has no nimbus.
	maps.DeleteFunc(conf, func(name string, value any) bool {
		return strings.HasPrefix(name, "storm.zookeeper.") && secret.Holds(name, value)
	})
	for name := range known {
		if conf[name] == nil && !strings.HasPrefix(name, galePrefix) {
			conf[name] = defaults[name]
		}
	}
	return conf
}
