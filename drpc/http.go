package drpc

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/board"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/thriftapi/drpcapi"
)

// bodyTimeout is how long a call's arguments may take to arrive.
const bodyTimeout = time.Minute

// slashesInPath is how many /drpc/FUNCTION/ARGS has.
const slashesInPath = 3

var statuses = map[calls.Kind]int{
	calls.Failed: http.StatusBadRequest, calls.NotServed: http.StatusNotFound, calls.TimedOut: http.StatusGatewayTimeout,
	calls.ShuttingDown: http.StatusServiceUnavailable, calls.Overloaded: http.StatusServiceUnavailable,
}

func (d *daemon) routes() []web.Route {
	return append(web.Monitoring("drpc", d.conf, d.health, d.collect),
		web.Route{Pattern: "POST /drpc/{function}", Rule: d.callers, Handle: d.post, MaxBodyBytes: int64(config.DRPCMaxBytes.Get(d.conf))},
		web.Route{Pattern: "GET /drpc/{function}", Rule: d.callers, Handle: d.get},
		// Not {args} and {$}: the router takes an argument that is one encoded slash for the end of the path.
		web.Route{Pattern: "GET /drpc/{function}/{args...}", Rule: d.callers, Handle: d.get})
}

// get treats its request as it would a POST, since a function may change things: a page elsewhere cannot make a browser call one.
func (d *daemon) get(w http.ResponseWriter, r *http.Request) error {
	asPost := *r
	asPost.Method = http.MethodPost
	if err := new(http.CrossOriginProtection).Check(&asPost); err != nil {
		return web.WithStatus(http.StatusForbidden, err)
	}
	// The router tidies a path, so "http://a" would arrive as "http:/a". And a 404 would pass for an answer.
	if strings.Count(r.URL.EscapedPath(), "/") > slashesInPath {
		return writeFailure(w, http.StatusBadRequest, calls.Errorf(calls.Failed, "write each slash in the arguments as %%2F, or POST them"))
	}
	return d.call(w, r, r.PathValue("args"))
}

func (d *daemon) post(w http.ResponseWriter, r *http.Request) error {
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(bodyTimeout)) // a connection that has broken fails the read
	args, err := io.ReadAll(r.Body)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return writeFailure(w, http.StatusRequestEntityTooLarge, board.TooLarge("arguments have", int(tooLarge.Limit)))
	}
	if err != nil {
		return web.WithStatus(http.StatusBadRequest, err)
	}
	_ = connection.SetReadDeadline(time.Time{})
	return d.call(w, r, string(args))
}

func (d *daemon) call(w http.ResponseWriter, r *http.Request, args string) error {
	result, err := d.board.Call(r.Context(), r.PathValue("function"), args)
	if err != nil {
		failure := calls.AsError(err)
		return writeFailure(w, statuses[failure.Kind], failure)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, err = w.Write([]byte(result))
	return err
}

// writeFailure has the form of Storm's. A status of 0 stands for 500.
func writeFailure(w http.ResponseWriter, status int, failure *calls.Error) error {
	if status == 0 {
		status = http.StatusInternalServerError
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	return json.NewEncoder(w).Encode(map[string]string{"error": drpcapi.TypeName(failure.Kind), "errorMessage": failure.Message})
}

func (d *daemon) collect(s web.Samples) {
	tallies, inProgress := d.board.Figures()
	s.Gauge("drpc_calls_in_progress", "Calls that have not ended.", float64(inProgress))
	s.Gauge("drpc_workers", "Workers that are connected.", float64(d.links.Load()))
	for function, tally := range tallies {
		for outcome, count := range tally.Outcomes {
			s.Counter("drpc_calls", "Calls that have ended. Functions that nobody has served share the empty name.",
				float64(count), "function", function, "outcome", outcome)
		}
		s.Histogram("drpc_call_seconds", "How long the answered calls took.", tally.Answered, tally.Seconds, tally.Within, "function", function)
		s.Gauge("drpc_serving_tasks", "Tasks that serve the function.", float64(tally.Offers), "function", function)
		s.Gauge("drpc_calls_waiting", "Calls that no task has room for yet.", float64(tally.Waiting), "function", function)
	}
}
