package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/test/internal/ledger"
	"github.com/galestream/gale/test/internal/tally"
	"github.com/galestream/gale/zkstate"
)

// shortSettings keep the order of the defaults that they replace.
var shortSettings = config.Config{
	config.ZooKeeperSessionTimeout.Name: 4000,
	config.TaskTimeout.Name:             6,
	config.WorkerTimeout.Name:           6,
	config.MessageTimeout.Name:          6,
	config.TaskHeartbeatInterval.Name:   1,
	config.HealthCheckInterval.Name:     1,
}

func (o *options) settings() config.Config {
	if o.Short {
		return shortSettings
	}
	return nil
}

type timeouts struct{ session, task time.Duration }

func (o *options) timeouts() timeouts {
	return timeouts{config.ZooKeeperSessionTimeout.Get(o.settings()), config.TaskTimeout.Get(o.settings())}
}

// A rig is one cluster under test, and the suite's means of watching it.
type rig struct {
	*options
	id  int
	dir string

	// client is where the storm command runs. The daemons are on the other hosts.
	client                         *host
	zooKeepers, nimbuses, machines []*host
	hosts                          []*host
	conf                           config.Config
	state                          *zkstate.Client

	source  ledger.Source
	edition int
	ledger  *ledger.File
	checker ledger.Checker
	// stateID names the stateful topology's folders, and exactStates counts its checkpoints that have been checked.
	stateID     string
	exactStates int

	// calm is the cluster as it was when it last settled.
	calm view
	// killedAt is when the suite last killed the worker of a slot.
	killedAt map[string]time.Time
}

func newRig(o *options, id int) *rig {
	r := &rig{options: o, id: id, dir: filepath.Join(o.Workspace, fmt.Sprint("cluster", id)), killedAt: map[string]time.Time{}}
	r.zooKeepers, r.nimbuses, r.machines = r.addHosts("zk", 3), r.addHosts("nimbus", 2), r.addHosts("node", 4)
	r.client = r.addHosts("client", 1)[0]
	r.conf = config.Merge(o.settings(), config.Config{
		config.Insecure.Name: true, config.ZooKeeperServers.Name: addresses(r.zooKeepers), "nimbus.seeds": addresses(r.nimbuses),
	})
	return r
}

func (r *rig) addHosts(role string, count int) (added []*host) {
	for i := range count {
		name := fmt.Sprint(role, i+1)
		h := &host{
			name: name, namespace: fmt.Sprintf("c%d%s", r.id, name), dir: filepath.Join(r.dir, name),
			address: fmt.Sprintf("10.%d.%d.%d", r.id/256, r.id%256, len(r.hosts)+1),
		}
		added, r.hosts = append(added, h), append(r.hosts, h)
	}
	return added
}

// galeHosts are those with one of Gale's daemons.
func (r *rig) galeHosts() []*host { return slices.Concat(r.nimbuses, r.machines) }

func (r *rig) hostAt(address string) *host {
	return r.hosts[slices.IndexFunc(r.hosts, func(h *host) bool { return h.address == address })]
}

// start brings up the cluster and its topology.
func (t *trial) start() {
	for _, h := range t.hosts {
		t.check(h.create(t.ctx))
	}
	for _, h := range t.zooKeepers {
		t.check(t.configureZooKeeper(h))
		t.check(h.start())
	}
	t.awaitEnsemble()
	t.check(t.configureGale(t.client, ""))
	for _, h := range t.galeHosts() {
		role := "supervisor"
		if slices.Contains(t.nimbuses, h) {
			role = "nimbus"
		}
		t.check(t.configureGale(h, role))
		t.check(h.start())
	}
	var err error
	t.state, err = zkstate.Connect(t.ctx, t.conf, slog.New(slog.DiscardHandler))
	t.check(err)
	t.await("the daemons", t.checkDaemons)

	t.ledger, err = ledger.Open(filepath.Join(t.dir, "ledger"))
	t.check(err)
	t.source = ledger.Source{Start: time.Now(), Rate: t.Rate}
	t.check(t.storm("jar", t.workload()...))
	t.settle()
	if t.Stateful {
		t.stateID = t.stateRecord().ID
	}
	if t.Large {
		t.hold(time.Until(t.source.Start.Add(tally.Pages * time.Second / time.Duration(t.Rate))))
		t.await("every page to be written", func() error {
			return unless(t.checker.Position() >= tally.Pages, "%d are", t.checker.Position())
		})
	}
}

// workload returns the arguments of storm jar that submit the present edition of the topology.
func (r *rig) workload() []string {
	definition := "numbers"
	if r.Stateful {
		definition = "stateful"
	}
	return []string{
		r.Bundle, definition, topologyName, "--dir", r.dir, "--flaw", r.Flaw, "--edition", strconv.Itoa(r.edition),
		"--start", r.source.Start.Format(time.RFC3339Nano), "--rate", strconv.Itoa(r.source.Rate), "--large=" + strconv.FormatBool(r.Large),
	}
}

// zooKeeperSettings are those of ZooKeeper's sample file, whose tick is a tenth of Gale's session timeout.
const zooKeeperSettings = `tickTime=%d
initLimit=10
syncLimit=5
clientPort=2181
dataDir=%s
preAllocSize=1024
admin.enableServer=false
`

func (r *rig) configureZooKeeper(h *host) (err error) {
	settings := fmt.Appendf(nil, zooKeeperSettings, r.timeouts().session.Milliseconds()/10, h.dir)
	for i, peer := range r.zooKeepers {
		settings = fmt.Appendf(settings, "server.%d=%s:2888:3888\n", i+1, peer.address)
	}
	h.command, err = zktest.RealCommand(h.path("zoo.cfg"))
	id := strconv.Itoa(slices.Index(r.zooKeepers, h) + 1)
	return errors.Join(err, os.WriteFile(h.path("zoo.cfg"), settings, 0o600), os.WriteFile(h.path("myid"), []byte(id), 0o600))
}

// configureGale writes JSON, which is YAML.
func (r *rig) configureGale(h *host, role string) error {
	h.command = []string{r.Storm, role, "--config", h.path("storm.yaml")}
	conf := r.conf
	if h != r.client {
		conf = config.Merge(conf, config.Config{config.LocalHostname.Name: h.address})
	}
	data, err := json.Marshal(conf)
	return cmp.Or(err, os.WriteFile(h.path("storm.yaml"), data, 0o600))
}

func (r *rig) writeLogs(w io.Writer) { (&cluster.Cluster{Dir: r.dir}).WriteLogs(w) }

// close ends the cluster's processes. Its namespaces and disks go when the suite's do.
func (r *rig) close() error {
	r.state.Close()
	return errors.Join(cluster.KillAll(r.dir), r.ledger.Close())
}
