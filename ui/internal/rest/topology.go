package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/ui/internal/watch"
)

// A query is a request about one topology.
type query struct {
	watch.Snapshot
	window    window
	component string
}

func (a api) fromTopology(describe func(query) (object, error)) func(*http.Request) (object, error) {
	return func(r *http.Request) (_ object, err error) {
		q := query{component: r.PathValue("component")}
		if q.window, err = parseWindow(r.FormValue("window")); err != nil {
			return nil, err
		}
		if q.Snapshot, err = a.Topology(r.Context(), r.PathValue("id")); err != nil {
			return nil, err
		}
		return describe(q)
	}
}

func (q query) executorsOf(component string) (executors []thriftapi.Executor, size object) {
	var tasks int
	for _, e := range q.Info.Executors {
		if e.Component == component {
			executors, tasks = append(executors, e), tasks+e.Tasks.Len()
		}
	}
	return executors, object{"executors": len(executors), "tasks": tasks}.with(amounts("requested", q.Info.Shares.Components[component]))
}

func (q query) common() object {
	return q.window.hint().with(object{"debug": false, "samplingPct": json.Number("10.0"), "user": nil})
}

func (a api) topologyPage(q query) (object, error) {
	info, workers := q.Info, a.workersOf(q.Snapshot)
	summary := thriftapi.TopologySummary{TopologyBasics: info.TopologyBasics, Executors: len(info.Executors), Workers: len(workers)}
	totals, spouts, bolts := []object{}, []object{}, []object{}
	for _, w := range windows {
		totals = append(totals, w.row().with(figures(info.Executors, w, true)))
	}
	for _, c := range q.Diagnosis.Components {
		summary.Tasks += c.TaskCount
		executors, row := q.executorsOf(c.ID)
		row.with(figures(executors, q.window, c.Spout), a.lastError(q, c.ID))
		if c.Spout {
			spouts = append(spouts, row.with(object{"spoutId": c.ID, "encodedSpoutId": encodeID(c.ID)}))
		} else {
			bolts = append(bolts, row.with(object{"boltId": c.ID, "encodedBoltId": encodeID(c.ID)}))
		}
	}
	return head(summary).with(q.common(), object{
		"msgTimeout": int(config.MessageTimeout.Get(q.Config).Seconds()), "visualizationTable": []object{}, "configuration": q.Config,
		"topologyStats": totals, "spouts": spouts, "bolts": bolts, "workers": workers, "schedulerDisplayResource": true,
	}), nil
}

func (a api) describeError(q query, e stats.ErrorReport) object {
	var link string
	for _, w := range q.Info.Workers("") {
		if w.Host == e.Host && w.Port == e.Port {
			link = a.logLink(w)
		}
	}
	return object{
		"errorHost": e.Host, "errorPort": e.Port, "errorTime": e.Time.Unix(), "errorLapsedSecs": int(time.Since(e.Time).Seconds()), "errorWorkerLogLink": link,
	}
}

func (a api) lastError(q query, component string) object {
	reports := q.Info.Errors[component]
	if len(reports) == 0 {
		return each("lastError errorHost errorWorkerLogLink", "").with(each("errorPort errorTime errorLapsedSecs", nil))
	}
	return a.describeError(q, reports[0]).with(object{"lastError": fmt.Sprintf("%.200s", reports[0].Text)})
}

func workerOf(topologyID string, e thriftapi.Executor) nodeapi.Worker {
	return nodeapi.Worker{TopologyID: topologyID, Host: e.Host, Port: e.Port, Logviewer: e.Logviewer}
}

func (a api) workersOf(s watch.Snapshot) []object {
	byWorker := map[nodeapi.Worker][]thriftapi.Executor{}
	for _, e := range s.Info.Executors {
		w := workerOf(s.Info.ID, e)
		byWorker[w] = append(byWorker[w], e)
	}
	workers := []object{}
	for _, w := range s.Info.Workers("") {
		executors, tasks := byWorker[w], map[string]int{}
		for _, e := range executors {
			tasks[e.Component] += e.Tasks.Len()
		}
		last := executors[len(executors)-1]
		row := uptime(last.Uptime).with(object{"supervisorId": last.SupervisorID})
		workers = append(workers, row.with(amounts("assigned", s.Info.Shares.Worker(w.Host, w.Port)), object{
			"host": w.Host, "port": w.Port, "topologyId": s.Info.ID, "topologyName": s.Info.Name, "owner": s.Info.Owner,
			"executorsTotal": len(executors), "componentNumTasks": tasks, "workerLogLink": a.logLink(w),
		}))
	}
	return workers
}

func (a api) topologyWorkers(q query) (object, error) {
	places := []object{}
	for _, w := range q.Info.Workers("") {
		places = append(places, object{"host": w.Host, "port": w.Port})
	}
	return object{"hostPortList": places}.with(a.logviewers()), nil
}

// lag has an entry for each Kafka spout.
func lag(q query) (object, error) {
	spouts := object{}
	for _, c := range q.Diagnosis.Components {
		if lag, exists := c.Metrics[stats.KafkaLag]; exists {
			spouts[c.ID] = object{"spoutId": c.ID, "spoutType": "KAFKA", "lag": int64(lag)}
		}
	}
	return spouts, nil
}

func (a api) componentPage(q query) (object, error) {
	component := q.Graph.Component(q.component)
	if component == nil {
		return nil, fmt.Errorf("%s has no component %.80q", q.Info.Name, q.component)
	}
	executors, page := q.executorsOf(component.ID)
	perWindow, perExecutor, reports := []object{}, []object{}, []object{}
	for _, w := range windows {
		row := w.row().with(figures(executors, w, component.Spout))
		if component.Spout { // only here is it a number
			row.with(object{"completeLatency": json.Number(row["completeLatency"].(string)), "lastError": a.lastError(q, component.ID)["lastError"]})
		}
		perWindow = append(perWindow, row)
	}
	for i, e := range executors {
		id := fmt.Sprintf("[%d-%d]", e.Tasks.First, e.Tasks.Last)
		perExecutor = append(perExecutor, figures(executors[i:i+1], q.window, component.Spout).with(uptime(e.Uptime), object{
			"id": id, "encodedId": encodeID(id), "host": e.Host, "port": e.Port, "workerLogLink": a.logLink(workerOf(q.Info.ID, e)),
		}))
	}
	for _, e := range slices.Backward(q.Info.Errors[component.ID]) {
		reports = append(reports, a.describeError(q, e).with(object{"error": e.Text}))
	}
	inputs, outputs := streamRows(add(executors, q.window), component.Spout)
	if component.Spout {
		page.with(object{"componentType": "spout", "spoutSummary": perWindow})
	} else {
		page.with(object{"componentType": "bolt", "boltStats": perWindow, "inputStats": inputs})
	}
	return page.with(q.common(), object{
		"id": component.ID, "encodedId": encodeID(component.ID), "name": q.Info.Name, "topologyId": q.Info.ID,
		"encodedTopologyId": encodeID(q.Info.ID), "topologyStatus": q.Info.Status, "profilerActive": []object{},
		"outputStats": outputs, "executorStats": perExecutor, "componentErrors": reports,
	}), nil
}

func streamRows(all sums, spout bool) (inputs, outputs []object) {
	inputs, outputs = []object{}, []object{}
	for _, s := range all.streams() {
		switch own, row := all.byStream[s], (object{"stream": s.id}); {
		case s.source != "":
			inputs = append(inputs, row.with(own.received(), object{"component": s.source, "encodedComponentId": encodeID(s.source)}))
		case spout:
			outputs = append(outputs, row.with(own.trees()))
		default:
			outputs = append(outputs, row.with(own.sent()))
		}
	}
	return inputs, outputs
}
