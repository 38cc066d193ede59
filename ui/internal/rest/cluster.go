package rest

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/release"
	"github.com/galestream/gale/thriftapi"
)

func (a api) fromCluster(describe func(thriftapi.Cluster) object) func(*http.Request) (object, error) {
	return func(r *http.Request) (object, error) {
		cluster, err := a.Cluster(r.Context())
		return describe(cluster), err
	}
}

func (a api) configuration(r *http.Request) (config.Config, error) {
	nimbus, err := a.Nimbus(r.Context())
	if err != nil {
		return nil, err
	}
	return nimbus.Config(r.Context())
}

func (api) clusterSummary(c thriftapi.Cluster) object {
	var slots, used, executors, tasks int
	for _, s := range c.Supervisors {
		slots, used = slots+s.Slots, used+s.UsedSlots
	}
	for _, t := range c.Topologies {
		executors, tasks = executors+t.Executors, tasks+t.Tasks
	}
	return object{
		"stormVersion": release.Storm, "stormVersionInfo": each("revision branch date srcChecksum", "").with(object{"version": release.Storm}),
		"supervisors": len(c.Supervisors), "topologies": len(c.Topologies), "slotsTotal": slots, "slotsUsed": used, "slotsFree": slots - used,
		"executorsTotal": executors, "tasksTotal": tasks, "schedulerDisplayResource": true,
	}.with(clusterResources(c), each("user bugtracker-url central-log-url", nil))
}

func (a api) nimbusSummary(c thriftapi.Cluster) object {
	nimbuses := []object{}
	for _, n := range c.Nimbuses {
		nimbuses = append(nimbuses, object{
			"host": n.Host, "port": n.Port, "status": map[bool]string{true: "Leader", false: "Not a Leader"}[n.Leader], "version": n.Version,
			"nimbusUpTime": pretty(n.Uptime), "nimbusUpTimeSeconds": int(n.Uptime.Seconds()), "nimbusLogLink": "",
		})
	}
	for _, seed := range config.NimbusSeeds(a.conf) {
		runs := func(n thriftapi.NimbusSummary) bool { return seed == n.Host || seed == network.Address(n.Host, n.Port) }
		if seed != "localhost" && seed != "127.0.0.1" && !slices.ContainsFunc(c.Nimbuses, runs) {
			nimbuses = append(nimbuses, object{"host": seed, "port": strconv.Itoa(config.NimbusPort.Get(a.conf)), "status": "Offline", "nimbusLogLink": ""}.
				with(each("version nimbusUpTime nimbusUpTimeSeconds", "Not applicable")))
		}
	}
	return object{"nimbuses": nimbuses}
}

func (a api) supervisorSummary(c thriftapi.Cluster) object {
	supervisors := []object{}
	for _, s := range c.Supervisors {
		supervisors = append(supervisors, object{
			"id": s.ID, "host": s.Host, "slotsTotal": s.Slots, "slotsUsed": s.UsedSlots, "slotsFree": s.Slots - s.UsedSlots,
			"version": s.Version, "logLink": "",
		}.with(uptime(s.Uptime), supervisorResources(c, s)))
	}
	return object{"supervisors": supervisors, "drains": drainsOf(c), "schedulerDisplayResource": true}.with(a.logviewers())
}

func (a api) supervisorPage(r *http.Request) (object, error) {
	cluster, err := a.Cluster(r.Context())
	if err != nil {
		return nil, err
	}
	cluster.Supervisors = slices.DeleteFunc(slices.Clone(cluster.Supervisors), func(s thriftapi.SupervisorSummary) bool {
		return s.ID != r.FormValue("id") && s.Host != r.FormValue("host")
	})
	if len(cluster.Supervisors) == 0 {
		return nil, fmt.Errorf("no supervisor has the id %.80q or the host %.80q", r.FormValue("id"), r.FormValue("host"))
	}
	workers := []object{}
	for _, t := range cluster.Topologies {
		s, err := a.Topology(r.Context(), t.ID)
		if err != nil && !errors.Is(err, thriftapi.ErrNotAlive) {
			return nil, err
		}
		for _, w := range a.workersOf(s) {
			if slices.ContainsFunc(cluster.Supervisors, func(s thriftapi.SupervisorSummary) bool { return s.ID == w["supervisorId"] }) {
				workers = append(workers, w)
			}
		}
	}
	return a.supervisorSummary(cluster).with(object{"workers": workers}), nil
}

func head(t thriftapi.TopologySummary) object {
	return object{
		"id": t.ID, "encodedId": encodeID(t.ID), "name": t.Name, "owner": t.Owner, "status": t.Status, "finished": t.Finished,
		"tasksTotal": t.Tasks, "workersTotal": t.Workers, "executorsTotal": t.Executors, "replicationCount": t.Replicas,
		"schedulerInfo": orNull(t.SchedulerStatus), "stormVersion": release.Storm,
	}.with(uptime(t.Uptime), each("topologyVersion", nil), amounts("requested", t.Requested), amounts("assigned", t.Assigned))
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func topologySummary(c thriftapi.Cluster) object {
	topologies := []object{}
	for _, t := range c.Topologies {
		topologies = append(topologies, head(t))
	}
	return object{"topologies": topologies, "schedulerDisplayResource": true}
}

// historySummary lists the topologies that were killed last, and those that run.
func (a api) historySummary(r *http.Request) (object, error) {
	nimbus, err := a.Nimbus(r.Context())
	if err != nil {
		return nil, err
	}
	ids, err := nimbus.History(r.Context(), "")
	return object{"topo-history": append([]string{}, ids...)}, err
}
