package supervisor

import (
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/web"
)

func (s *supervisor) routes() []web.Route {
	const worker = "GET /api/gale/workers/{topology}/{port}"
	routes := append(web.Monitoring("supervisor", s.conf, s.health, s.collect), s.keeper.Routes()...)
	return append(routes,
		web.Read("GET /api/gale/logs", web.JSON(func(r *http.Request) ([]nodeapi.Log, error) { return s.logs.List(r.FormValue("topology")) })),
		web.Read("GET /api/v1/log", s.serveLog),
		web.Admin(worker+nodeapi.TapPath, s.passOn(nodeapi.TapPath)),
		web.Admin(worker+nodeapi.ValuesPath, s.passOn(nodeapi.ValuesPath)),
		web.Admin(worker+nodeapi.ProfilePath, s.passOn(nodeapi.ProfilePath)))
}

// errUnassigned also answers for a worker that nimbus has only just assigned.
var errUnassigned = errors.New("this supervisor has not heard, or not yet, that the worker is assigned to it")

func (s *supervisor) passOn(path string) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		port, _ := strconv.Atoi(r.PathValue("port"))
		worker := s.workers()[port]
		if worker.topologyID != r.PathValue("topology") {
			return web.WithStatus(http.StatusNotFound, errUnassigned)
		}
		body, err := s.ask(r.Context(), worker, path, r.URL.Query())
		if err != nil {
			return web.WithStatus(http.StatusBadGateway, err)
		}
		defer body.Close()
		_, err = io.Copy(web.Stream(w), body)
		return err
	}
}
