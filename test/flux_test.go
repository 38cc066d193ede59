//go:build linux

package test

import (
	"archive/zip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv"
)

// reportingSpout saves its handshake in the file $1, emits one tracked tuple, and logs its ack.
const reportingSpout = `#!/bin/sh
say() { printf '%s\nend\n' "$1"; }
read -r setup; read -r end
printf '%s' "$setup" > "$1.part" && mv "$1.part" "$1"
say "{\"pid\": $$}"
while read -r command && read -r end; do
	case $command in
	*'"activate"'*) say '{"command": "emit", "id": "1", "tuple": ["kite", 7], "need_task_ids": false}' ;;
	*'"ack"'*) say '{"command": "log", "msg": "the tuple was acked"}' ;;
	esac
	say '{"command": "sync"}'
done
`

const (
	spoutOnly = `name: reporting
spouts:
  - id: reporter
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs: [[COMMAND, HANDSHAKE], [word, count]]
`
	intoTheLog = `bolts:
  - {id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt, parallelism: 2}
streams:
  - {from: reporter, to: log, grouping: {type: SHUFFLE}}
`
)

// fluxJar writes a jar as `jar cf` does, with no file modes. It returns the arguments of storm jar, and the file in
// which the spout will save its handshake.
func (u user) fluxJar(flux, command string) (arguments []string, handshake string) {
	u.Helper()
	dir := u.TempDir()
	jar, handshake := filepath.Join(dir, "topology.jar"), filepath.Join(dir, "handshake")
	file, err := os.Create(jar)
	u.check(err)
	defer file.Close()
	archive := zip.NewWriter(file)
	for name, text := range map[string]string{
		"resources/start.sh": reportingSpout, "topology.yaml": strings.NewReplacer("COMMAND", command, "HANDSHAKE", handshake).Replace(flux),
	} {
		entry, err := archive.Create(name)
		u.check(err)
		_, err = io.WriteString(entry, text)
		u.check(err)
	}
	u.check(archive.Close())
	return []string{jar, "org.apache.storm.flux.Flux", "--resource", "topology.yaml"}, handshake
}

// childConf waits for a handshake, and returns its conf with each value as JSON.
func (u user) childConf(handshake string) map[string]string {
	u.Helper()
	var text []byte
	u.eventually("the child's handshake", func() bool {
		text, _ = os.ReadFile(handshake)
		return text != nil
	})
	var setup struct{ Conf map[string]json.RawMessage }
	u.check(json.Unmarshal(text, &setup))
	conf := map[string]string{}
	for key, value := range setup.Conf {
		conf[key] = string(value)
	}
	return conf
}

func TestAScriptInAJarWithoutFileModesStarts(t *testing.T) {
	o := startCluster(t, 1)
	arguments, handshake := o.fluxJar(spoutOnly, "./start.sh")
	o.succeeds(o.storm("jar", arguments...))
	o.equal("the topology's name", o.childConf(handshake)["topology.name"], `"reporting"`)
}

func TestAScriptInAFolderStartsLocallyThoughItIsNotExecutable(t *testing.T) {
	o := startCluster(t)
	dir := t.TempDir()
	file, script, handshake := filepath.Join(dir, "t.yaml"), filepath.Join(dir, "resources", "start.sh"), filepath.Join(dir, "handshake")
	o.check(os.Mkdir(filepath.Dir(script), 0o700))
	o.check(os.WriteFile(script, []byte(reportingSpout), 0o600))
	o.check(os.WriteFile(file, []byte(strings.NewReplacer("COMMAND", "./start.sh", "HANDSHAKE", handshake).Replace(spoutOnly)), 0o600))
	local := testenv.StartCommand(t, o.storm("flux", "--local", file))
	o.equal("the topology's name", o.childConf(handshake)["topology.name"], `"reporting"`)
	local.Signal(syscall.SIGINT)
	local.Expect(0)
}

func TestLogInfoBoltLogsAndAcksItsTuples(t *testing.T) {
	const logged, acked = "tuple.word=kite tuple.count=7", "the tuple was acked"
	o := startCluster(t, 2)
	arguments, _ := o.fluxJar(spoutOnly+intoTheLog, "sh, start.sh")
	o.succeeds(o.storm("jar", append(arguments, "-c", "topology.workers=2")...))
	o.eventually("the tuple in a worker's log, and its ack", func() bool {
		logs := o.logs()
		return strings.Contains(logs, logged) && strings.Contains(logs, acked)
	})

	local := testenv.StartCommand(t, o.storm("jar", append(arguments, "--local")...))
	local.Await(acked)
	local.Signal(syscall.SIGINT)
	local.Expect(0, logged)
}

func TestAChildIsGivenStormsKeysAndTheUsersButNoSecret(t *testing.T) {
	const marker = "m4rk3r"
	file := config.Config{
		"my.queue": "orders", "my.tokenizer": "wordpiece", "my.shadowed": "the file's",
		"my.db.password": marker + "-plain", "my.db": map[string]any{"url": "redis://user:" + marker + "@db.test"},
		"db.dsn": "app:" + marker + "@tcp(db:3306)/orders", "db.url": "postgres://app:" + marker + "/x@db/orders",
		"encryption.key": marker, "slackToken": marker, "http.headers": map[string]any{"Authorization": "Bearer " + marker},
	}
	o := startConfigured(t, file, 1)
	servers, err := json.Marshal(config.ZooKeeperServers.Get(o.Config))
	o.check(err)
	expectConf := func(handshake string, particular map[string]string) {
		t.Helper()
		conf := o.childConf(handshake)
		for _, wanted := range []map[string]string{particular, {
			"storm.zookeeper.servers": string(servers), "storm.zookeeper.root": `"/storm"`, "nimbus.task.launch.secs": "120",
			"topology.max.spout.pending": "null", "topology.acker.executors": "null", "topology.tick.tuple.freq.secs": "null",
			"topology.message.timeout.secs": "30", "my.tokenizer": `"wordpiece"`,
			"my.shadowed": `"submitted"`, "my.api.token": `"submitted"`,
		}} {
			for key, want := range wanted {
				o.equal(key, conf[key], want)
			}
		}
		for key, value := range conf {
			if strings.Contains(value, marker) {
				t.Errorf("the child was given the secret %s", key)
			}
		}
	}
	options := []string{"-c", "my.shadowed=submitted", "-c", "my.api.token=submitted", "-c", "storm.zookeeper.topology.auth.payload=u:" + marker}

	supervisor := o.Supervisors[0]
	o.check(supervisor.Configure(config.Config{"my.rack": "r1", "my.queue": "the supervisor's", config.MaxSpoutPending.Name: 5}))
	o.check(supervisor.Restart(t.Context(), syscall.SIGTERM))
	o.check(o.AwaitDaemons(t.Context()))
	arguments, handshake := o.fluxJar(spoutOnly, "sh, start.sh")
	o.succeeds(o.storm("jar", append(arguments, options...)...))
	expectConf(handshake, map[string]string{"my.rack": `"r1"`, "my.queue": `"the supervisor's"`})
	_, stored, err := o.nimbus.Stored(t.Context(), o.info("reporting").ID)
	o.check(err)
	for key := range file {
		if _, isStored := stored[key]; isStored && key != "my.shadowed" {
			t.Errorf("nimbus's own %s is stored with the topology", key)
		}
	}

	file[config.ZooKeeperAuthPayload.Name], file[config.ZooKeeperServers.Name] = "storm:"+marker, config.ZooKeeperServers.Get(o.Config)
	text, err := json.Marshal(file)
	o.check(err)
	arguments, handshake = o.fluxJar(spoutOnly, "sh, start.sh")
	settings := filepath.Join(t.TempDir(), "storm.yaml")
	o.check(os.WriteFile(settings, text, 0o600))
	local := testenv.StartCommand(t, o.storm("jar", append(append(arguments, options...), "--local", "--config", settings)...))
	expectConf(handshake, map[string]string{"my.queue": `"orders"`})
	local.Signal(syscall.SIGINT)
	local.Expect(0)
}
