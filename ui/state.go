package ui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/ui/internal/watch"
)

// This file has the routes that show or keep users' data, all of which need an admin.

// shownEntries is the most entries of state in one answer.
const shownEntries = 100

func (p pages) values(r *http.Request) (diagnosis.Values, error) {
	s, err := p.snapshot(r)
	if err != nil {
		return diagnosis.Values{}, err
	}
	return s.Diagnosis.Values(p.supervisors.Values(r.Context(), s.Info.Workers(""))), nil
}

func (p pages) state(r *http.Request) (object, error) {
	query := thriftapi.StateQuery{Component: r.FormValue("component"), State: r.FormValue("state"), Limit: shownEntries}
	for _, field := range r.URL.Query()["key"] {
		query.Key = append(query.Key, thriftapi.KeyField(field))
	}
	var answer object
	err := p.act(r, func(nimbus *thriftapi.Client, s watch.Snapshot) error {
		entries, more := []thriftapi.StateEntry{}, false
		for _, query.State = range statesFor(query, s.Graph) {
			found, err := nimbus.StateEntries(r.Context(), s.Info.Name, query)
			if err != nil {
				return err
			}
			entries, more = append(entries, found.Entries...), more || found.More
			answer = object{"checkpoint": showCheckpoint(found.Checkpoint), "entries": entries, "more": more}
		}
		return nil
	})
	return answer, err
}

// statesFor returns the states to ask for, one at least. A key without a state is looked for in all the component's keyed
// states or, if it has none, in its tables.
func statesFor(query thriftapi.StateQuery, t *graph.Topology) []string {
	var keyed, tables []string
	if c := t.Component(query.Component); c != nil && query.State == "" && query.Key != nil {
		for _, state := range c.States {
			if state.Kind == graph.TableState {
				tables = append(tables, state.Name)
			} else {
				keyed = append(keyed, state.Name)
			}
		}
	}
	switch {
	case keyed != nil:
		return keyed
	case tables != nil:
		return tables
	}
	return []string{query.State}
}

func (p pages) savepoint(r *http.Request) (object, error) {
	if !config.UIActions.Get(p.conf) {
		return nil, web.WithStatus(http.StatusForbidden, fmt.Errorf("this UI changes nothing, since %s is false", config.UIActions.Name))
	}
	var body struct{ Name string }
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return nil, web.WithStatus(http.StatusBadRequest, fmt.Errorf(`the body must be {"name": "NAME"}, or {} to name it by the time: %w`, err))
	}
	savepoint := cmp.Or(body.Name, thriftapi.SavepointAt(time.Now()))
	var saved manifest.Checkpoint
	err := p.act(r, func(nimbus *thriftapi.Client, s watch.Snapshot) (err error) {
		saved, err = nimbus.SaveState(r.Context(), s.Info.Name, savepoint)
		return err
	})
	if err != nil {
		return nil, err
	}
	p.log.Info("made a savepoint", "topology", r.PathValue("id"), "savepoint", savepoint, "user", access.From(r.Context()).Name, "from", r.RemoteAddr)
	return object{"name": savepoint, "checkpoint": showCheckpoint(saved)}, nil
}

// act makes a call about the request's topology. If nimbus answers for the topology and refuses the call, the request is at fault.
func (p pages) act(r *http.Request, call func(*thriftapi.Client, watch.Snapshot) error) error {
	s, err := p.snapshot(r)
	if err != nil {
		return err
	}
	err = p.watcher.Act(r.Context(), s.Info.ID, func(nimbus *thriftapi.Client, _ string) error { return call(nimbus, s) })
	return web.WithStatus(http.StatusBadRequest, err)
}

func showCheckpoint(c manifest.Checkpoint) object {
	return object{"number": c.Number, "time": c.Time, "bytes": c.Bytes}
}
