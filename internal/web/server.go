// Package web is the HTTP server of every daemon. Each route declares who may use it.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
)

const (
	maxConnections = 1024
	maxBodyBytes   = 1 << 20
	maxHeaderBytes = 64 << 10
	requestTimeout = 10 * time.Second
	// writeTimeout is for each write, so that a stream can last.
	writeTimeout = 30 * time.Second
	idleTimeout  = 2 * time.Minute
	stopGrace    = time.Second
)

// A Handler answers a request, or returns why not. [WithStatus] gives an error a status other than 500.
type Handler = func(http.ResponseWriter, *http.Request) error

// A Route is a pattern of [http.ServeMux], with its rule.
type Route struct {
	Pattern string
	Rule    access.Rule
	Handle  Handler
	// MaxBodyBytes, unless 0, replaces the limit of 1 MiB on a request's body.
	MaxBodyBytes int64
}

// Read declares a route for readers.
func Read(pattern string, handle Handler) Route {
	return Route{Pattern: pattern, Rule: access.Readers, Handle: handle}
}

// Admin declares a route for admins.
func Admin(pattern string, handle Handler) Route {
	return Route{Pattern: pattern, Rule: access.Admins, Handle: handle}
}

// A Server answers only to this node's names, and takes a POST only from its own origin.
type Server struct {
	Routes []Route
	Config config.Config
	Log    *slog.Logger
	// Login, unless nil, identifies a caller without a certificate.
	Login func(ctx context.Context, name, password string) access.Caller
}

// WithLogins returns s with the logins in gale.ui.users.file, if that is set.
func (s Server) WithLogins() (Server, error) {
	path := config.UIUsersFile.Get(s.Config)
	if path == "" {
		return s, nil
	}
	if !network.Secured(s.Config) {
		return s, fmt.Errorf("%s needs %s, or passwords would travel in the clear", config.UIUsersFile.Name, config.TLSDir.Name)
	}
	users, err := access.OpenLogins(path)
	if err != nil {
		return s, fmt.Errorf("%s: %w", config.UIUsersFile.Name, err)
	}
	s.Login = users.Login
	return s, nil
}

// Serve answers on listener until ctx ends, and returns once every handler has.
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	for _, route := range s.Routes {
		if route.Rule == 0 {
			return fmt.Errorf("the route %s declares no access rule", route.Pattern)
		}
		mux.Handle(route.Pattern, s.guard(route))
	}
	var connections atomic.Int64
	var open sync.WaitGroup
	server := &http.Server{
		Handler: mux, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: requestTimeout, IdleTimeout: idleTimeout,
		ErrorLog:    slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: s.withPlainCaller,
		ConnState: func(conn net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				open.Add(1)
				inUse := connections.Add(1)
				if inUse > maxConnections {
					_ = conn.Close()
				}
			case http.StateClosed:
				connections.Add(-1)
				open.Done()
			default:
			}
		},
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	err := server.Serve(listener)
	server.SetKeepAlivesEnabled(false)
	defer time.AfterFunc(stopGrace, func() { _ = server.Close() }).Stop()
	open.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (s Server) guard(route Route) http.HandlerFunc {
	origins := http.NewCrossOriginProtection()
	machine, _ := os.Hostname()
	names := append([]string{machine, config.LocalHostname.Get(s.Config), config.UIHost.Get(s.Config)}, config.HTTPHosts.Get(s.Config)...)
	return func(plain http.ResponseWriter, r *http.Request) {
		w := &response{ResponseWriter: plain}
		w.Header().Set("Cache-Control", "no-cache, no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'")
		r.Body = http.MaxBytesReader(plain, r.Body, cmp.Or(route.MaxBodyBytes, maxBodyBytes))
		err := checkHost(r, names)
		if err == nil {
			err = WithStatus(http.StatusForbidden, origins.Check(r))
		}
		if err == nil {
			r, err = s.admit(w, r, route)
		}
		if err == nil {
			err = route.Handle(w, r)
		}
		if err != nil && !w.begun {
			writeError(w, err)
		}
	}
}

type plainCallerKey struct{}

// withPlainCaller lets [callerOf] ask who is behind a connection without TLS. That is slow, so it is done once, and
// not here, where it would hold up the accepting of others.
func (s Server) withPlainCaller(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, plainCallerKey{}, sync.OnceValue(func() access.Caller { return access.PlainCaller(conn, s.Config) }))
}

func callerOf(r *http.Request) access.Caller {
	if r.TLS != nil {
		return access.CallerOf(r.TLS)
	}
	return r.Context().Value(plainCallerKey{}).(func() access.Caller)()
}

func (s Server) admit(w http.ResponseWriter, r *http.Request, route Route) (*http.Request, error) {
	caller := callerOf(r)
	if name, password, isGiven := r.BasicAuth(); isGiven && caller.Role == "" && s.Login != nil {
		caller = s.Login(r.Context(), name, password)
	}
	err, status := caller.Check(route.Rule, route.Pattern), http.StatusForbidden
	if err != nil && caller.Role == "" && s.Login != nil {
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", `Basic realm="Gale", charset="UTF-8"`)
	}
	return r.WithContext(access.With(r.Context(), caller)), WithStatus(status, err)
}

// checkHost stops a page elsewhere from reading this server by pointing its own name here.
func checkHost(r *http.Request, names []string) error {
	host := r.Host
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = strings.Trim(host, "[].")
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if network.IsLoopback(host) || local != nil && local.IP.Equal(net.ParseIP(host)) ||
		slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, host) }) {
		return nil
	}
	return WithStatus(http.StatusForbidden, errors.New("this server does not answer to that Host: if the name is its own, add it to "+config.HTTPHosts.Name))
}
