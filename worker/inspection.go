package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"runtime/metrics"
	"runtime/pprof"
	"strconv"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/budget"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/wait"
	"github.com/galestream/gale/worker/internal/engine"
)

// An inspector answers the supervisor's questions about an engine, in HTTP.
type inspector struct{ engine *engine.Engine }

// serve answers one request, on a connection that has proved the topology's secret.
func (i inspector) serve(ctx context.Context, conn net.Conn) {
	mux := http.NewServeMux()
	for path, handle := range map[string]func(http.ResponseWriter, *http.Request) error{
		nodeapi.ReportPath: i.serveReport, nodeapi.TapPath: i.serveTap, nodeapi.ProfilePath: serveProfile, nodeapi.ValuesPath: i.serveValues,
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				w.WriteHeader(http.StatusBadRequest)
				_ = json.NewEncoder(w).Encode(map[string]string{"errorMessage": err.Error()})
			}
		})
	}
	listener := &oneConnection{Conn: conn, closed: make(chan struct{})}
	server := http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			close(listener.closed)
		}
	}}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = server.Serve(listener)
}

// oneConnection is a listener that yields its connection, and fails once that has been served.
type oneConnection struct {
	net.Conn
	accepted bool
	closed   chan struct{}
}

func (l *oneConnection) Addr() net.Addr { return l.LocalAddr() }

func (l *oneConnection) Accept() (net.Conn, error) {
	if l.accepted {
		<-l.closed
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.Conn, nil
}

func (i inspector) serveValues(w http.ResponseWriter, _ *http.Request) error {
	return json.NewEncoder(w).Encode(i.engine.Values())
}

func (i inspector) serveReport(w http.ResponseWriter, _ *http.Request) error {
	return json.NewEncoder(w).Encode(i.report())
}

func (i inspector) report() nodeapi.Report {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail for this process
	memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(memory)
	report := nodeapi.Report{
		CPUSeconds:  time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds(),
		MemoryBytes: memory[0].Value.Uint64() - memory[1].Value.Uint64() - uint64(budget.BallastBytes()), Goroutines: runtime.NumGoroutine(),
	}
	for id, figures := range i.engine.Stats() {
		component := i.engine.Exchange().Layout.ComponentOf(id)
		report.Tasks = append(report.Tasks, nodeapi.TaskReport{ID: id, Component: component.ID, Spout: component.Spout, Stats: figures})
	}
	return report
}

func serveProfile(w http.ResponseWriter, r *http.Request) error {
	switch kind := r.FormValue("kind"); kind {
	case "goroutine":
		return pprof.Lookup(kind).WriteTo(w, 1) // the form that has the labels
	case "heap", "allocs":
		runtime.GC() // a profile is as of the latest collection
		return pprof.Lookup(kind).WriteTo(w, 0)
	case "cpu":
	default:
		return fmt.Errorf("%.40q is not a kind of profile: use cpu, heap, allocs or goroutine", kind)
	}
	seconds, _ := strconv.Atoi(r.FormValue("seconds"))
	if seconds < 1 || seconds > nodeapi.MaxProfileSeconds {
		return fmt.Errorf("a CPU profile takes from 1 to %d seconds", nodeapi.MaxProfileSeconds)
	}
	var profile bytes.Buffer
	if pprof.StartCPUProfile(&profile) != nil {
		return errors.New("another CPU profile is being taken: wait for it")
	}
	program.IsProfiling.Store(true)
	_ = wait.For(r.Context(), time.Duration(seconds)*time.Second) // a caller that hangs up only ends it early
	program.IsProfiling.Store(false)
	pprof.StopCPUProfile()
	_, err := profile.WriteTo(w)
	return err
}
