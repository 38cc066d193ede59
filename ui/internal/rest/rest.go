// Package rest is Storm's REST API, with its field names and types.
package rest

import (
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/internal/web"
	"github.com/galestream/gale/ui/internal/watch"
)

type api struct {
	*watch.Watcher
	conf config.Config
	log  *slog.Logger
}

// Routes returns those below /api/v1.
func Routes(watcher *watch.Watcher, conf config.Config, log *slog.Logger) []web.Route {
	a := api{watcher, conf, log}
	const get, post = "GET /api/v1", "POST /api/v1/topology/{id}"
	return []web.Route{
		web.Read(get+"/cluster/configuration", web.JSON(a.configuration)),
		web.Read(get+"/cluster/summary", web.JSON(a.fromCluster(a.clusterSummary))),
		web.Read(get+"/nimbus/summary", web.JSON(a.fromCluster(a.nimbusSummary))),
		web.Read(get+"/supervisor/summary", web.JSON(a.fromCluster(a.supervisorSummary))),
		web.Read(get+"/topology/summary", web.JSON(a.fromCluster(topologySummary))),
		web.Read(get+"/history/summary", web.JSON(a.historySummary)),
		web.Read(get+"/owner-resources", web.JSON(a.ownerResources)),
		web.Read(get+"/owner-resources/{owner}", web.JSON(a.ownerResources)),
		web.Read(get+"/supervisor", web.JSON(a.supervisorPage)),
		web.Read(get+"/topology/{id}", web.JSON(a.fromTopology(a.topologyPage))),
		web.Read(get+"/topology/{id}/metrics", web.JSON(a.fromTopology(a.topologyPage))),
		// Without the dots, the pattern would not match a component whose id is a slash.
		web.Read(get+"/topology/{id}/component/{component...}", web.JSON(a.fromTopology(a.componentPage))),
		web.Read(get+"/topology/{id}/lag", web.JSON(a.fromTopology(lag))),
		web.Read(get+"/topology-workers/{id}", web.JSON(a.fromTopology(a.topologyWorkers))),
		web.Read(get+"/topology/{id}/logconfig", web.JSON(a.logConfig)),
		web.Admin(post+"/logconfig", web.JSON(a.setLogConfig)),
		web.Admin(post+"/activate", a.action("activate", setActive(true))),
		web.Admin(post+"/deactivate", a.action("deactivate", setActive(false))),
		web.Admin(post+"/kill/{wait}", a.action("kill", kill)),
		web.Admin(post+"/rebalance/{wait}", a.action("rebalance", rebalance)),
	}
}

type object map[string]any

// with adds the members of others to o.
func (o object) with(others ...object) object {
	for _, other := range others {
		maps.Copy(o, other)
	}
	return o
}

// each gives the same value to several members, whose names are separated by spaces.
func each(names string, value any) object {
	o := object{}
	for name := range strings.FieldsSeq(names) {
		o[name] = value
	}
	return o
}

// encodeID gives an id in a form that means the same in a URL's path as in its query. So a space is not a plus sign,
// and an id of dots is not a step up the path.
func encodeID(id string) string {
	if id == "." || id == ".." {
		return strings.ReplaceAll(id, ".", "%2E")
	}
	return strings.ReplaceAll(url.QueryEscape(id), "+", "%20")
}

// decimal is how Storm gives most fractions.
func decimal(n float64) string { return fmt.Sprintf("%.3f", n) }

// pretty drops only the leading units that are 0.
func pretty(d time.Duration) string {
	var parts []string
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		if count := d / unit; count > 0 || parts != nil {
			parts = append(parts, fmt.Sprintf("%d%c", count, "dhms"[i]))
		}
		d %= unit
	}
	return strings.Join(parts, " ")
}

func uptime(d time.Duration) object {
	return object{"uptime": pretty(d), "uptimeSeconds": int(d.Seconds())}
}

func (a api) logLink(w nodeapi.Worker) string {
	if w.Logviewer == "" {
		return ""
	}
	return fmt.Sprintf("%s://%s/api/v1/log?file=%s", network.Scheme(a.conf), w.Logviewer, url.QueryEscape(nodeapi.Log{TopologyID: w.TopologyID, Port: w.Port}.File()))
}

func (a api) logviewers() object {
	return object{"logviewerPort": config.LogviewerPort.Get(a.conf), "logviewerScheme": network.Scheme(a.conf)}
}
