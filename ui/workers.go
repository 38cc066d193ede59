package ui

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/galestream/gale/internal/diagnosis"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/web"
)

// This file has the routes that pass a request on to supervisors and their workers.

func (p pages) tap(w http.ResponseWriter, r *http.Request) error {
	s, err := p.snapshot(r)
	if err != nil {
		return err
	}
	request, err := nodeapi.ParseTap(r.URL.Query())
	if err == nil && !slices.ContainsFunc(s.Diagnosis.Components, func(c diagnosis.Component) bool { return c.ID == request.Component && c.TaskCount > 0 }) {
		err = fmt.Errorf("%s runs no component %.80q", s.Info.Name, request.Component)
	}
	if err != nil {
		return web.WithStatus(http.StatusBadRequest, err)
	}
	lines := json.NewEncoder(web.Stream(w))
	lines.SetEscapeHTML(false)
	show := func(t nodeapi.Tuple) error { return lines.Encode(t) }
	warn := func(err error) { _ = lines.Encode(object{"warning": err.Error()}) } // if it fails, so does the next tuple
	if err := p.supervisors.Tap(r.Context(), s.Info.Workers(request.Component), request, show, warn); err != nil {
		return lines.Encode(object{"error": err.Error()})
	}
	return nil
}

func (p pages) profile(w http.ResponseWriter, r *http.Request) error {
	s, err := p.snapshot(r)
	if err != nil {
		return err
	}
	workers := s.Info.Workers("")
	i := slices.IndexFunc(workers, func(w nodeapi.Worker) bool { return w.String() == r.FormValue("worker") })
	if i < 0 {
		return web.WithStatus(http.StatusNotFound, errors.New("the topology has no such worker"))
	}
	seconds, _ := strconv.Atoi(r.FormValue("seconds"))
	body, err := p.supervisors.Profile(r.Context(), workers[i], r.FormValue("kind"), seconds)
	return passOn(w, body, err)
}

func (p pages) logs(r *http.Request) ([]nodeapi.Log, error) {
	logviewer, err := p.logviewer(r)
	if err != nil {
		return nil, err
	}
	return p.supervisors.Logs(r.Context(), logviewer, "")
}

func (p pages) workerLog(w http.ResponseWriter, r *http.Request) error {
	logviewer, err := p.logviewer(r)
	if err != nil {
		return err
	}
	port, _ := strconv.Atoi(r.FormValue("port"))
	lines, _ := strconv.Atoi(r.FormValue("lines"))
	worker := nodeapi.Worker{TopologyID: r.FormValue("topology"), Port: port, Logviewer: logviewer}
	body, err := p.supervisors.Log(r.Context(), worker, lines, r.FormValue("follow") == "true")
	return passOn(w, body, err)
}

// logviewer takes a supervisor's id, so that a caller cannot send the UI anywhere else.
func (p pages) logviewer(r *http.Request) (string, error) {
	cluster, err := p.watcher.Cluster(r.Context())
	for _, s := range cluster.Supervisors {
		if s.ID == r.FormValue("supervisor") {
			return s.Logviewer(), nil
		}
	}
	if err == nil {
		err = web.WithStatus(http.StatusNotFound, errors.New("that supervisor is not running"))
	}
	return "", err
}

func passOn(w http.ResponseWriter, body io.ReadCloser, err error) error {
	if err != nil {
		return web.WithStatus(http.StatusBadGateway, err)
	}
	defer body.Close()
	_, err = io.Copy(web.Stream(w), body)
	return err
}
