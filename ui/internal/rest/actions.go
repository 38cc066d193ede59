package rest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/thriftapi"
	"github.com/galestream/gale/ui/internal/watch"
)

type act = func(r *http.Request, nimbus *thriftapi.Client, name string) error

func (a api) perform(r *http.Request, operation string, act act) error {
	if !config.UIActions.Get(a.conf) {
		return web.WithStatus(http.StatusForbidden, fmt.Errorf("this UI changes nothing, since %s is false", config.UIActions.Name))
	}
	err := a.Act(r.Context(), r.PathValue("id"), func(nimbus *thriftapi.Client, name string) error { return act(r, nimbus, name) })
	if err == nil {
		a.log.Info("changed a topology", "action", operation, "topology", r.PathValue("id"), "user", access.From(r.Context()).Name, "from", r.RemoteAddr)
	}
	return err
}

func (a api) action(operation string, act act) web.Handler {
	return web.JSON(func(r *http.Request) (object, error) {
		return object{"topologyOperation": operation, "topologyId": r.PathValue("id"), "status": "success"}, a.perform(r, operation, act)
	})
}

func setActive(active bool) act {
	return func(r *http.Request, nimbus *thriftapi.Client, name string) error {
		return nimbus.SetActive(r.Context(), name, active)
	}
}

// waitOf is nil for Gale's own word "drained".
func waitOf(r *http.Request) (*time.Duration, error) {
	if r.PathValue("wait") == "drained" {
		return nil, nil
	}
	seconds, err := strconv.ParseUint(r.PathValue("wait"), 10, 31)
	if err != nil {
		return nil, web.WithStatus(http.StatusBadRequest, errors.New("the wait must be a whole number of seconds, or drained"))
	}
	return new(time.Duration(seconds) * time.Second), nil
}

func kill(r *http.Request, nimbus *thriftapi.Client, name string) error {
	wait, err := waitOf(r)
	if err != nil {
		return err
	}
	return nimbus.Kill(r.Context(), name, wait)
}

// decodeBody takes no body for an empty one.
func decodeBody(r *http.Request, into any) error {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return web.WithStatus(http.StatusBadRequest, fmt.Errorf("the body is not the JSON that this route takes: %w", err))
	}
	return nil
}

// rebalance heeds the body that Storm documents, and ignores.
func rebalance(r *http.Request, nimbus *thriftapi.Client, name string) error {
	var body struct {
		RebalanceOptions struct {
			NumWorkers int
			Executors  map[string]int
		}
	}
	wait, err := waitOf(r)
	if err := errors.Join(err, decodeBody(r, &body)); err != nil {
		return err
	}
	options := body.RebalanceOptions
	if err := watch.CheckSane(options.NumWorkers, options.Executors); err != nil {
		return web.WithStatus(http.StatusBadRequest, err)
	}
	return nimbus.Rebalance(r.Context(), name, thriftapi.Rebalancing{Wait: wait, Workers: options.NumWorkers, Executors: options.Executors})
}

func (a api) logConfig(r *http.Request) (object, error) {
	nimbus, err := a.Nimbus(r.Context())
	if err != nil {
		return nil, err
	}
	levels, err := nimbus.LogLevels(r.Context(), r.PathValue("id"))
	named := object{}
	for logger, l := range levels {
		named[logger] = object{"target_level": l.Level, "reset_level": nil, "timeout": int(l.Timeout.Seconds()), "timeout_epoch": max(0, l.Until.UnixMilli())}
	}
	return object{"namedLoggerLevels": named}, err
}

func (a api) setLogConfig(r *http.Request) (object, error) {
	var body struct {
		NamedLoggerLevels map[string]struct {
			Level   string `json:"target_level"`
			Timeout int32
		}
	}
	if err := decodeBody(r, &body); err != nil {
		return nil, err
	}
	changes := map[string]thriftapi.LogLevel{}
	for logger, l := range body.NamedLoggerLevels {
		changes[logger] = thriftapi.LogLevel{Level: l.Level, Timeout: time.Duration(l.Timeout) * time.Second}
	}
	err := a.perform(r, "logconfig", func(r *http.Request, nimbus *thriftapi.Client, name string) error {
		return nimbus.SetLogLevels(r.Context(), name, changes)
	})
	if err != nil {
		return nil, err
	}
	return a.logConfig(r)
}
