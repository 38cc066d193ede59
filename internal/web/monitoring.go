package web

import (
	"errors"
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/release"
	"github.com/galestream/gale/internal/wait"
)

// Samples takes the figures of one scrape. Labels are names and values in turn.
type Samples struct{ out chan<- prometheus.Metric }

func describe(name, help string, labels []string) (_ *prometheus.Desc, values []string) {
	var names []string
	for i := 0; i < len(labels); i += 2 {
		names, values = append(names, labels[i]), append(values, labels[i+1])
	}
	return prometheus.NewDesc("gale_"+name, help, names, nil), values
}

func (s Samples) add(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	desc, values := describe(name, help, labels)
	if metric, err := prometheus.NewConstMetric(desc, kind, value, values...); err == nil { // a label may not be UTF-8
		s.out <- metric
	}
}

// Gauge adds a level.
func (s Samples) Gauge(name, help string, value float64, labels ...string) {
	s.add(prometheus.GaugeValue, name, help, value, labels)
}

// Flag adds a gauge that is 1 or 0.
func (s Samples) Flag(name, help string, isSet bool, labels ...string) {
	s.Gauge(name, help, map[bool]float64{true: 1}[isSet], labels...)
}

// Counter adds a total.
func (s Samples) Counter(name, help string, value float64, labels ...string) {
	s.add(prometheus.CounterValue, name+"_total", help, value, labels)
}

// Histogram adds a distribution, as the number of observations up to each bound.
func (s Samples) Histogram(name, help string, count uint64, sum float64, buckets map[float64]uint64, labels ...string) {
	desc, values := describe(name, help, labels)
	if metric, err := prometheus.NewConstHistogram(desc, count, sum, buckets, values...); err == nil {
		s.out <- metric
	}
}

type collector func(Samples)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(Samples{out}) }

// Monitoring returns the routes that every daemon has. Health says what keeps it from its work.
func Monitoring(daemon string, conf config.Config, health func() error, collect func(Samples)) []Route {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector(func(s Samples) {
		s.Flag("daemon_healthy", "Whether the daemon reaches what it depends on, and has not hung.", health() == nil, "daemon", daemon, "version", release.Version)
		if own, err := network.VerifyOwn(conf, ""); network.Secured(conf) && err == nil {
			s.Gauge("certificate_expiry_timestamp_seconds", "When the node's certificate expires.", float64(own.NotAfter.Unix()))
		}
		collect(s)
	}))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 16})
	return []Route{
		Read("GET /metrics", func(w http.ResponseWriter, r *http.Request) error {
			metrics.ServeHTTP(w, r)
			return nil
		}),
		healthRoute(HealthPath, health),
		healthRoute(LivePath, func() error {
			err := health()
			if errors.Is(err, wait.ErrHung) {
				return err
			}
			return nil
		}),
	}
}

// HealthPath fails while anything keeps a daemon from its work. LivePath fails only if it has hung, which a restart mends.
const (
	HealthPath = "/health"
	LivePath   = "/health/live"
)

func healthRoute(path string, check func() error) Route {
	return Route{Pattern: "GET " + path, Rule: access.Anyone, Handle: func(w http.ResponseWriter, _ *http.Request) error {
		if err := check(); err != nil {
			return WithStatus(http.StatusServiceUnavailable, err)
		}
		_, err := io.WriteString(w, "ok\n")
		return err
	}}
}
