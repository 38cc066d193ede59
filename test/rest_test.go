//go:build linux

package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/internal/testenv/cluster"
)

func (o *operator) startUI() string {
	o.Helper()
	url, err := o.StartUI(o.deadline())
	o.check(err)
	return url
}

// httpOf is the URL of a nimbus's or a supervisor's own server.
func (o *operator) httpOf(node *cluster.Node) string {
	return "http://" + network.Address(node.Host, config.LogviewerPort.Get(o.Config))
}

// request takes headers as names and values in turn.
func (u user) request(method, url, body string, headers ...string) (status int, answer string) {
	u.Helper()
	request, err := http.NewRequestWithContext(u.deadline(), method, url, strings.NewReader(body))
	u.check(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := new(http.Transport).RoundTrip(request)
	u.check(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	u.check(err)
	u.equal("origins that may read "+url, response.Header.Get("Access-Control-Allow-Origin"), "")
	return response.StatusCode, string(data)
}

func (u user) get(url string) string {
	u.Helper()
	status, answer := u.request(http.MethodGet, url, "")
	if status != http.StatusOK {
		u.Fatalf("%s gave %d: %s", url, status, answer)
	}
	return answer
}

// types are Storm's: string, integer, float, boolean, and decimal in a string.
var types = map[string]*regexp.Regexp{
	"s": regexp.MustCompile(`^".*"$`), "i": regexp.MustCompile(`^\d+$`), "f": regexp.MustCompile(`^\d+\.\d+$`),
	"b": regexp.MustCompile(`^(true|false)$`), "d": regexp.MustCompile(`^"\d+\.\d{3}"$`),
}

// hasFields checks members given as NAME:TYPE: of the answer, or of each item in its list of that name.
func (u user) hasFields(url, list, fields string) {
	u.Helper()
	items := make([]map[string]json.RawMessage, 1)
	u.check(json.Unmarshal([]byte(u.get(url)), &items[0]))
	if members := items[0]; list != "" {
		if items = nil; json.Unmarshal(members[list], &items) != nil || len(items) == 0 {
			u.Errorf("%s has no %s", url, list)
		}
	}
	for _, item := range items {
		for field := range strings.FieldsSeq(fields) {
			if name, kind, _ := strings.Cut(field, ":"); !types[kind].Match(item[name]) {
				u.Errorf("%s: %s.%s is %s", url, list, field, item[name])
			}
		}
	}
}

func TestRESTHasStormsFieldsAndActions(t *testing.T) {
	o := startCluster(t, 1, 1)
	api := o.startUI() + "/api/v1"
	o.startShop()
	o.awaitError("shop", "cannot score")
	id := o.info("shop").ID
	topology := "/topology/" + id
	o.eventually("the UI to see it all", func() bool {
		return strings.Contains(o.get(api+"/topology/summary"), id) && strings.Contains(o.get(api+topology), "cannot score")
	})
	const sent, uptime = "emitted:i transferred:i ", "uptime:s uptimeSeconds:i "
	const common = sent + "executors:i tasks:i acked:i failed:i lastError:s errorHost:s errorWorkerLogLink:s requestedCpu:f "
	const executed = "executed:i acked:i failed:i executeLatency:d processLatency:d "
	for _, c := range [][3]string{
		{"/cluster/summary", "", "stormVersion:s supervisors:i topologies:i slotsTotal:i slotsUsed:i slotsFree:i executorsTotal:i tasksTotal:i totalMem:f"},
		{"/cluster/configuration", "", "nimbus.thrift.port:i"},
		{"/nimbus/summary", "nimbuses", "host:s port:i status:s version:s nimbusUpTime:s nimbusUpTimeSeconds:i"},
		{"/supervisor/summary", "supervisors", uptime + "id:s host:s slotsTotal:i slotsUsed:i usedMem:f version:s blacklisted:b"},
		{"/supervisor?host=" + o.Supervisors[0].Host, "workers", uptime + "supervisorId:s port:i topologyId:s topologyName:s workerLogLink:s"},
		{"/owner-resources", "owners", "owner:s totalTopologies:i totalWorkers:i"},
		{"/topology/summary", "topologies", uptime + "id:s encodedId:s name:s owner:s status:s tasksTotal:i workersTotal:i replicationCount:i assignedCpu:f"},
		{"/topology-workers/" + id, "hostPortList", "host:s port:i"},
		{topology + "?window=600", "", "name:s window:s windowHint:s msgTimeout:i debug:b samplingPct:f"},
		{topology, "topologyStats", sent + "window:s windowPretty:s completeLatency:d acked:i failed:i"},
		{topology, "spouts", common + "spoutId:s completeLatency:d"},
		{topology, "bolts", common + executed + "boltId:s capacity:d"},
		{topology + "/component/orders", "spoutSummary", sent + "completeLatency:f lastError:s"},
		{topology + "/component/orders", "outputStats", sent + "stream:s completeLatency:d"},
		{topology + "/component/enrich", "inputStats", executed + "component:s stream:s"},
		{topology + "/component/enrich", "executorStats", uptime + sent + executed + "id:s host:s port:i capacity:d"},
		{topology + "/component/fraud-check", "componentErrors", "error:s errorTime:i errorLapsedSecs:i errorHost:s errorPort:i"},
	} {
		o.hasFields(api+c[0], c[1], c[2])
	}
	link := regexp.MustCompile(`"workerLogLink":"([^"]+)"`).FindStringSubmatch(o.get(api + topology))[1]
	o.mentions(o.get(link), "took an order")
	status, answer := o.request(http.MethodGet, api+"/topology/absent-1-1", "")
	o.mentions(fmt.Sprint(status, answer), `500{"error":"500 Server Error","errorMessage":`)

	post := func(action, body, want string) {
		t.Helper()
		status, answer := o.request(http.MethodPost, api+topology+action, body)
		o.mentions(fmt.Sprint(status, answer), "200{", want)
	}
	post("/logconfig", `{"namedLoggerLevels":{"ROOT":{"target_level":"DEBUG","timeout":30}}}`, `"target_level":"DEBUG"`)
	post("/deactivate", "", `"status":"success"`)
	o.equal("status", o.info("shop").Status, "INACTIVE")
	post("/activate", "", `"topologyOperation":"activate"`)
	o.equal("status", o.info("shop").Status, "ACTIVE")
	post("/rebalance/0", `{"rebalanceOptions":{"numWorkers":1}}`, id)
	o.eventually("one worker", func() bool { return len(o.info("shop").Workers("")) == 1 })
	post("/kill/0", "", id)
	o.awaitNoTrace()
	o.mentions(o.get(api+"/history/summary"), `{"topo-history":["`+id+`"]}`)
}

func TestRESTTakesEveryIdThatItGives(t *testing.T) {
	o := startCluster(t, 1)
	api := o.startUI() + "/api/v1"
	const name = "night orders+é 100%?#&"
	spouts := []string{"a b", "a+b", "a/b", ".", "..", "/"}
	var flux strings.Builder
	fmt.Fprintf(&flux, "name: %q\nspouts:\n", name)
	for _, id := range spouts {
		fmt.Fprintf(&flux, "- {id: %q, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[COMMAND, HANDSHAKE], [word, count]]}\n", id)
	}
	arguments, _ := o.fluxJar(flux.String(), "sh, start.sh")
	o.succeeds(o.storm("jar", arguments...))

	var summary struct{ Topologies []struct{ EncodedID string } }
	o.eventually("the UI to see it", func() bool {
		o.check(json.Unmarshal([]byte(o.get(api+"/topology/summary")), &summary))
		return len(summary.Topologies) == 1
	})
	topology := api + "/topology/" + summary.Topologies[0].EncodedID
	var page struct {
		Spouts []struct{ SpoutID, EncodedSpoutID string }
	}
	o.check(json.Unmarshal([]byte(o.get(topology)), &page))
	o.equal("spouts", len(page.Spouts), len(spouts))
	for _, spout := range page.Spouts {
		var component struct{ ID, Name, EncodedID, EncodedTopologyID string }
		o.check(json.Unmarshal([]byte(o.get(topology+"/component/"+spout.EncodedSpoutID)), &component))
		o.equal("the component", []string{component.ID, component.Name}, []string{spout.SpoutID, name})
		o.get(api + "/topology/" + component.EncodedTopologyID + "/component/" + component.EncodedID)
	}
	status, answer := o.request(http.MethodPost, topology+"/kill/0", "")
	o.mentions(fmt.Sprint(status, answer), "200{")
	o.awaitNoTrace()
}

func TestAnotherSiteCanNeitherReadNorChangeTheCluster(t *testing.T) {
	o := startCluster(t, 1)
	ui := o.startUI()
	o.succeeds(o.probe("steady"))
	kill := ui + "/api/v1/topology/" + o.info("steady").ID + "/kill/0"
	refused := func(want int, method, url string, headers ...string) {
		t.Helper()
		status, _ := o.request(method, url, "", headers...)
		o.equal(fmt.Sprint(method, url, headers), status, want)
	}
	refused(http.StatusMethodNotAllowed, http.MethodGet, kill)
	refused(http.StatusForbidden, http.MethodPost, kill, "Origin", "http://other.test")
	refused(http.StatusForbidden, http.MethodPost, kill, "Sec-Fetch-Site", "same-site")
	for _, server := range []string{ui, o.httpOf(o.Nimbus), o.httpOf(o.Supervisors[0])} {
		refused(http.StatusForbidden, http.MethodGet, server+"/metrics", "Host", "other.test")
		o.eventually("health", func() bool {
			_, answer := o.request(http.MethodGet, server+"/health", "")
			return answer == "ok\n"
		})
	}
	o.equal("status", o.info("steady").Status, "ACTIVE")
	o.equal("a JSONP answer is plain JSON", json.Valid([]byte(o.get(ui+"/api/v1/cluster/summary?callback=steal"))), true)
}

func TestAMarkedSecretIsInNoAnswerAndNoLog(t *testing.T) {
	const marker = "m4rk3r"
	o := startConfigured(t, config.Config{"my.db.password": marker + "-of-a-node", config.LogLevel.Name: "debug"}, 1, 1)
	ui, file := o.startUI(), filepath.Join(t.TempDir(), "token")
	o.check(os.WriteFile(file, []byte(marker+"-in-a-file"), 0o600))
	workers := o.startShop("--leak", "file:"+file, "--api-password", marker+"-as-a-parameter",
		"-c", "topology.debug=true", "-c", "my.api.token="+marker+"-as-a-setting", "-c", "my.url=redis://user:"+marker+"-in-a-url@db.test")
	o.awaitError("shop", "cannot score")
	id := o.info("shop").ID

	shown := map[string]string{"the logs": o.logs()}
	for _, command := range []string{"logs shop -n -1", "tap shop orders -n 2", "get-errors shop", "describe shop"} {
		words := strings.Fields(command)
		shown[command] = o.succeeds(o.storm(words[0], words[1:]...))
		o.mentions(shown[command], secret.Mask)
	}
	for _, path := range []string{"/api/v1/cluster/configuration", "/api/v1/topology/" + id, "/api/gale/topologies/" + id} {
		shown[path] = o.get(ui + path)
		o.mentions(shown[path], secret.Mask)
	}
	graph, conf, err := o.nimbus.Stored(t.Context(), id)
	o.check(err)
	stored, err := json.Marshal([]any{graph, conf})
	o.check(err)
	shown["Thrift"], shown["metrics"] = string(stored), o.get("http://"+workers[0].Logviewer+"/metrics")
	for where, text := range shown {
		if before, _, found := strings.Cut(text, marker); found {
			t.Errorf("%s shows a secret: %.300s", where, text[max(0, len(before)-200):])
		}
	}
}

func TestNoLogNameLeadsOutOfTheLogs(t *testing.T) {
	o := startCluster(t, 1)
	o.succeeds(o.probe("steady"))
	o.awaitFlow(1)
	logs, port := filepath.Join(o.Supervisors[0].Dir, "logs"), strconv.Itoa(o.info("steady").Executors[0].Port)
	marker := filepath.Join(logs, port, "worker.log")
	o.check(os.MkdirAll(filepath.Dir(marker), 0o750))
	o.check(os.WriteFile(marker, []byte("private"), 0o600))
	o.check(os.Symlink(logs, filepath.Join(logs, "workers-artifacts", "link")))
	route := o.httpOf(o.Supervisors[0]) + "/api/v1/log?file="
	for _, name := range []string{"../" + port + "/worker.log", "%2e%2e%2f" + port + "%2fworker.log", marker, "link/" + port + "/worker.log", "../../storm.yaml", ""} {
		if status, answer := o.request(http.MethodGet, route+name, ""); status == http.StatusOK || strings.Contains(answer, "private") {
			t.Errorf("%q gave %d: %s", name, status, answer)
		}
	}
	o.mentions(o.get(route+o.info("steady").ID+"/"+port+"/worker.log"), "to stdout", "to stderr")
}
