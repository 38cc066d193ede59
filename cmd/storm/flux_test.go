package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// greetingSpout needs only sh. It logs its argument when it is activated, and emits nothing.
const greetingSpout = `say() { printf '%s\nend\n' "$1"; }
read -r setup; read -r end; say "{\"pid\": $$}"
while read -r command && read -r end; do
	case $command in
	*'"activate"'*) say "{\"command\": \"log\", \"msg\": \"hello-$1\"}" ;;
	*'"deactivate"'*) say '{"command": "log", "msg": "goodbye"}' ;;
	esac
	say '{"command": "sync"}'
done
`

const greetingFlux = `name: greeting
spouts:
  - id: greeter
    className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout
    constructorArgs: [[sh, spout.sh, "${who}"], [word]]
`

func (u *user) writeFlux() (file string) {
	must(u.t, os.Mkdir(filepath.Join(u.dir, "resources"), 0o755))
	u.write("resources/spout.sh", greetingSpout)
	return u.write("greeting.yaml", greetingFlux)
}

func TestFluxRunsLocally(t *testing.T) {
	u := newUser(t)
	file, properties := u.writeFlux(), u.write("dev.properties", "who=world")
	jar := filepath.Join(u.dir, "greeting.zip")
	u.storm("bundle", program, "--resources", filepath.Join(u.dir, "resources"), "-o", jar).Expect(0)
	for _, arguments := range [][]string{
		{"flux", "--local", file},
		{"local", jar, fluxClass, "--local-ttl", "0", "--", file},
		{"jar", u.dir, fluxClass, "--local", "--no-splash", "--sleep", "9223372036854775807", "-R", "/greeting.yaml"},
	} {
		running := u.storm(append(arguments, "--filter", properties)...)
		running.Await("hello-world")
		running.Signal(syscall.SIGINT)
		running.Expect(0, "goodbye", "local mode")
	}
	u.storm("flux", "-l", "-s", "100", file).Expect(0, "warning: "+file+":5: ${who} stays")
}

func TestChildrenDieWithAWorkerThatIsKilled(t *testing.T) {
	u := newUser(t)
	file, properties := u.writeFlux(), u.write("dev.properties", "who="+u.write("followed", ""))
	u.write("resources/spout.sh", `tail -f "$1" >/dev/null &`+"\n"+greetingSpout)
	u.environment = append(u.environment, "TMPDIR="+u.dir)
	running := u.storm("flux", "--local", "--filter", properties, file)
	count := func(want int) func() bool {
		return func() bool {
			processes, err := cluster.Processes(u.dir)
			return err == nil && len(processes) == want
		}
	}
	running.Await("INFO hello-")
	testenv.Eventually(t, "storm, its child and the child's tail", count(3))
	running.Signal(syscall.SIGKILL)
	testenv.Eventually(t, "all three to end", count(0))
}

func TestFluxChecksBeforeItSubmits(t *testing.T) {
	u := newUser(t)
	file := u.writeFlux()
	u.storm("flux", "--dry-run", "-c", "topology.tasks=3", file).Expect(0, "Topology greeting", "greeter  tasks: 3  sh spout.sh")
	if output := u.storm("flux", "-dq", file).Expect(0).Stdout(); output != "" {
		t.Errorf("--no-detail printed %q", output)
	}
	u.storm("jar", u.dir, fluxClass, "--help").Expect(0, "--env-filter")
	u.storm("jar", u.dir, fluxClass).Expect(2, "needs one Flux file")
	u.storm("jar", u.dir, fluxClass, "--jars", "a.jar", file).Expect(2, "unknown flag: --jars")
	u.storm("flux", "--local", "--inactive", file).Expect(2, "not for a local run")
	u.storm("jar", file, fluxClass, file).Expect(1, "is not a jar, a zip or a folder")
	u.storm("flux", u.write("java.yaml", strings.Replace(greetingFlux, "FluxShell", "Kafka", 1))).Expect(1, "java.yaml:3:", "needs a JVM")
	u.storm("flux", u.write("dotted.yaml", strings.Replace(greetingFlux, "greeting", "a.b", 1))).Expect(1, `"a.b" may not contain`)
}
