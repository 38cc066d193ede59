package ui

import (
	"cmp"
	"embed"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/release"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/ui/internal/watch"
)

//go:embed assets
var assets embed.FS

// pages serves the assets, and the routes that only they use.
type pages struct {
	watcher     *watch.Watcher
	supervisors nodeapi.Client
	conf        config.Config
	log         *slog.Logger
}

func (p pages) routes() []web.Route {
	const topology = "GET /api/gale/topologies/{id}"
	return append(assetRoutes(),
		web.Read("GET /api/gale/cluster", web.JSON(p.cluster)),
		web.Read(topology, web.JSON(p.topology)),
		web.Admin(topology+"/tap", p.tap),
		web.Admin(topology+"/profile", p.profile),
		web.Admin(topology+"/values", web.JSON(p.values)),
		web.Admin(topology+"/state", web.JSON(p.state)),
		web.Admin("POST /api/gale/topologies/{id}/savepoints", web.JSON(p.savepoint)),
		web.Read("GET /api/gale/logs", web.JSON(p.logs)),
		web.Read("GET /api/gale/log", p.workerLog),
	)
}

func assetRoutes() []web.Route {
	return []web.Route{web.Read("GET /{$}", serveAsset), web.Read("GET /index.html", serveAsset), web.Read("GET /assets/{file...}", serveAsset)}
}

func serveAsset(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("file")
	if name == "" {
		name = "page.html"
	}
	r.URL.Path = "/" + name // or else /index.html is redirected
	http.ServeFileFS(w, r, assets, "assets/"+name)
	return nil
}

type object = map[string]any

func (p pages) cluster(r *http.Request) (object, error) {
	cluster, err := p.watcher.Listing(r.Context())
	if err != nil {
		return nil, web.WithStatus(http.StatusServiceUnavailable, err)
	}
	var topologies, supervisors, nimbuses, stopped []object
	problems, labels := cluster.Problems(), labelsOf(cluster.Cluster)
	for _, t := range cluster.Topologies {
		s, err := p.watcher.Topology(r.Context(), t.ID)
		if errors.Is(err, thriftapi.ErrNotAlive) {
			continue
		}
		view, figures := s.Diagnosis, &s.Diagnosis.Figures
		if err != nil {
			view, figures = diagnosis.OfUnreadable(err), nil
		}
		for _, problem := range view.Problems {
			problem.Topology = t.Name
			problems = append(problems, problem)
		}
		topologies = append(topologies, object{
			"id": t.ID, "name": t.Name, "status": t.Status, "owner": t.Owner, "uptime": t.Uptime.Seconds(), "tasks": t.Tasks,
			"note": t.SchedulerStatus, "figures": figures, "bottleneck": view.Bottleneck, "warnings": view.Warnings, "problems": view.Problems,
			"workers": workersOf(s.Info, labels), "finished": t.Finished,
		})
	}
	diagnosis.SortProblems(problems)
	for _, d := range cluster.Stopped {
		stopped = append(stopped, object{"role": d.Role, "id": d.ID, "host": d.Host, "port": d.Port, "label": d.Address(), "ago": d.Ago.Seconds()})
	}
	for _, s := range cluster.Supervisors {
		supervisors = append(supervisors, object{
			"id": s.ID, "host": s.Host, "logviewer": s.Logviewer(), "uptime": s.Uptime.Seconds(), "slots": s.Slots, "used": s.UsedSlots,
			"version": s.Version, "platform": s.Platform, "label": labels[s.ID],
			"offered": s.Offered, "reserved": s.Used, "rack": s.Rack, "unhealthy": s.Unhealthy,
		})
	}
	for _, n := range cluster.Nimbuses {
		nimbuses = append(nimbuses, object{"host": n.Host, "port": n.Port, "leader": n.Leader, "uptime": n.Uptime.Seconds()})
	}
	return object{
		"topologies": topologies, "supervisors": supervisors, "nimbuses": nimbuses, "stopped": stopped, "problems": problems,
		"version": release.Version, "age": time.Since(cluster.Asked).Seconds(), "drains": drainsOf(cluster.Cluster),
	}, nil
}

// labelsOf names the supervisors, by id. Those that share a host have their ports too.
func labelsOf(cluster thriftapi.Cluster) map[string]string {
	onHost := map[string]int{}
	for _, s := range cluster.Supervisors {
		onHost[s.Host]++
	}
	labels := map[string]string{}
	for _, d := range cluster.Stopped {
		if d.Role == diagnosis.Supervisor {
			onHost[d.Host]++
			labels[d.ID] = d.Address()
		}
	}
	for _, s := range cluster.Supervisors {
		labels[s.ID] = s.Host
		if onHost[s.Host] > 1 {
			labels[s.ID] = s.Logviewer()
		}
	}
	return labels
}

func workersOf(info thriftapi.TopologyInfo, labels map[string]string) (workers []object) {
	places := map[nodeapi.Worker]object{}
	for _, e := range info.Executors {
		place := nodeapi.Worker{Host: e.Host, Port: e.Port}
		if places[place] == nil {
			places[place] = object{
				"host": e.Host, "port": e.Port, "supervisor": e.SupervisorID, "logviewer": e.Logviewer, "uptime": e.Uptime.Seconds(),
				"silent": e.Silent || len(e.Stats) == 0, "tasks": map[string]int{}, "label": cmp.Or(labels[e.SupervisorID], e.Host),
			}
			workers = append(workers, places[place])
		}
		places[place]["tasks"].(map[string]int)[e.Component] += e.Tasks.Len()
	}
	return workers
}

func (p pages) snapshot(r *http.Request) (watch.Snapshot, error) {
	s, err := p.watcher.Topology(r.Context(), r.PathValue("id"))
	if errors.Is(err, thriftapi.ErrNotAlive) {
		return s, web.WithStatus(http.StatusNotFound, err)
	}
	return s, web.WithStatus(http.StatusServiceUnavailable, err)
}

// topology gives the tasks of only the component that is asked for, and that one's history.
func (p pages) topology(r *http.Request) (object, error) {
	s, err := p.snapshot(r)
	if err != nil {
		return nil, err
	}
	clusterProblems := []diagnosis.Problem{}
	cluster, err := p.watcher.Cluster(r.Context())
	if err == nil { // without it the page is still worth having, and a supervisor goes by its host
		clusterProblems = cluster.Problems()
	}
	component, view := r.FormValue("component"), s.Diagnosis
	view.Components = slices.Clone(view.Components)
	for i, c := range view.Components {
		if c.ID != component {
			view.Components[i].Tasks = nil
		}
	}
	executors := map[string]int{}
	for _, c := range s.Graph.Components {
		executors[c.ID] = c.Parallelism
	}
	after, _ := strconv.ParseFloat(r.FormValue("after"), 64)
	isAdmin := access.From(r.Context()).Check(access.Admins, "") == nil
	return object{
		"id": s.Info.ID, "name": s.Info.Name, "status": s.Info.Status, "owner": s.Info.Owner, "uptime": s.Info.Uptime.Seconds(),
		"note": s.Info.SchedulerStatus, "insight": view, "errors": errorsOf(s.Info, component), "workers": workersOf(s.Info, labelsOf(cluster)), "config": s.Config,
		"history": p.watcher.History(s.Info.ID, component, after), "admin": isAdmin, "actions": isAdmin && config.UIActions.Get(p.conf),
		"workers_wanted": config.Workers.Get(s.Config), "executors": executors, "limits": s.Limits(), "age": time.Since(s.Asked).Seconds(),
		"resources": resourcesOf(s.Info), "cluster_problems": clusterProblems, "finished": s.Info.Finished,
	}, nil
}

// errorsOf lists a component's errors, or with "" those of all, the latest first.
func errorsOf(info thriftapi.TopologyInfo, component string) (reports []object) {
	for _, id := range slices.Sorted(maps.Keys(info.Errors)) {
		if component != "" && component != id {
			continue
		}
		for _, e := range info.Errors[id] {
			e = e.Completed()
			reports = append(reports, object{
				"component": id, "text": e.Text, "time": e.Time, "host": e.Host, "port": e.Port,
				"count": e.Count, "first": e.First, "crash": e.Crash, "varies": e.Varies, "kind": e.Kind,
			})
		}
	}
	slices.SortStableFunc(reports, func(a, b object) int { return b["time"].(time.Time).Compare(a["time"].(time.Time)) })
	return reports
}

func drainsOf(cluster thriftapi.Cluster) (drains []object) {
	for _, d := range cluster.Drains {
		drains = append(drains, object{"host": d.Host, "stage": d.Stage, "waits_for": d.WaitsFor})
	}
	return drains
}

func resourcesOf(info thriftapi.TopologyInfo) object {
	return object{"requested": info.Requested, "assigned": info.Assigned, "components": info.Shares.Components}
}
