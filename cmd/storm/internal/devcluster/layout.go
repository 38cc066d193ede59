package devcluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

const (
	supervisorPrefix   = "supervisor-"
	maxSupervisors     = 100
	firstSlotPort      = 6700
	slotsPerSupervisor = 4
)

// A node is one daemon of the cluster.
type node struct {
	// name is that of its folder and its log; command is the storm command that runs it.
	name, command string
	conf          config.Config
	// ports are those that it, or its workers, will listen on, and portsKey is the key that sets them.
	ports    []int
	portsKey string
}

func (n node) address() string { return network.Address(config.LocalHostname.Get(n.conf), n.ports[0]) }

// A layout gives each daemon its own folder and ports.
type layout struct {
	dir, logDir       string
	zooKeeper, nimbus node
	supervisors       []node
}

// ZooKeeperNode returns the configuration with which a development ZooKeeper listens: on the loopback address where
// conf looks for ZooKeeper, or else on 127.0.0.1.
func ZooKeeperNode(conf config.Config) config.Config {
	host := "127.0.0.1"
	if servers := config.ZooKeeperServers.Get(conf); len(servers) == 1 && network.IsLoopback(servers[0]) {
		host = servers[0]
	}
	return config.Config{
		config.LocalHostname.Name:    host,
		config.ZooKeeperServers.Name: []string{host},
		config.ZooKeeperPort.Name:    config.ZooKeeperPort.Get(conf),
		config.Insecure.Name:         config.Insecure.Get(conf),
	}
}

func newLayout(conf config.Config, options Options) (*layout, error) {
	slots, err := dealSlots(conf, options.Supervisors)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	l := &layout{dir: dir, logDir: filepath.Join(dir, "logs")}
	zooKeeper := ZooKeeperNode(conf)
	// Whatever cluster storm.yaml points at, these daemons talk only to one another.
	shared := config.Overlay(conf, config.Config{
		config.ZooKeeperServers.Name: config.ZooKeeperServers.Get(zooKeeper),
		"nimbus.seeds":               []string{config.LocalHostname.Get(conf)},
		config.LogDir.Name:           l.logDir,
	})
	if network.Secured(conf) && config.ZooKeeperAuthPayload.Get(conf) == "" {
		// TLS needs a password, and this ZooKeeper's znodes do not outlast the run.
		shared[config.ZooKeeperAuthPayload.Name] = "storm:" + rand.Text()
	}
	newNode := func(name, command string, ports []int, portsKey string) node {
		return node{name, command, config.Merge(shared, config.Config{config.LocalDir.Name: filepath.Join(dir, name)}), ports, portsKey}
	}
	l.zooKeeper = node{"zookeeper", "dev-zookeeper", zooKeeper, []int{config.ZooKeeperPort.Get(conf)}, config.ZooKeeperPort.Name}
	l.nimbus = newNode("nimbus", "nimbus", []int{config.NimbusPort.Get(conf)}, config.NimbusPort.Name)
	for i, ports := range slots {
		supervisor := newNode(fmt.Sprint(supervisorPrefix, i+1), "supervisor", ports, config.SlotPorts.Name)
		supervisor.conf[config.SlotPorts.Name] = ports
		if i > 0 {
			supervisor.conf[config.LogviewerPort.Name] = 0
		}
		l.supervisors = append(l.supervisors, supervisor)
	}
	return l, nil
}

// dealSlots returns each supervisor's ports.
func dealSlots(conf config.Config, supervisors int) ([][]int, error) {
	if supervisors < 1 || supervisors > maxSupervisors {
		return nil, fmt.Errorf("--supervisors must be from 1 to %d", maxSupervisors)
	}
	ports, set := config.SlotPorts.Lookup(conf)
	if !set {
		for i := range supervisors * slotsPerSupervisor {
			ports = append(ports, firstSlotPort+i)
		}
	}
	if len(ports) < supervisors {
		return nil, fmt.Errorf("%s has %d port(s) for %d supervisors: add ports, or lower --supervisors", config.SlotPorts.Name, len(ports), supervisors)
	}
	slots := make([][]int, supervisors)
	for i, port := range ports {
		slots[i%supervisors] = append(slots[i%supervisors], port)
	}
	return slots, nil
}

// checkPorts fails before anything starts, so that another cluster's nimbus is never mistaken for this one's.
// It holds all the ports at once, which also finds one that is given twice.
func (l *layout) checkPorts(ctx context.Context) error {
	for _, n := range append([]node{l.zooKeeper, l.nimbus}, l.supervisors...) {
		for _, port := range n.ports {
			listener, err := network.Listen(ctx, n.conf, port)
			if err != nil {
				return fmt.Errorf("%s cannot have its port (%s): %w", n.name, n.portsKey, err)
			}
			defer listener.Close()
		}
	}
	return nil
}
