//go:build linux

package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// notingChild plays the role $2, and notes what happens in the file $1.
const notingChild = `notes=$1 role=$2 count=0 held=
say() { printf '%s\nend\n' "$1"; }
note() { echo "$1" >> "$notes"; }
read -r setup; read -r end
say "{\"pid\": $$}"
while read -r message && read -r end; do
	id=${message#*'"id":'}; id=${id%%[,\}]*}
	case $role$message in
	spout*'"next"'*)
		count=$((count + 1)); sleep 0.05
		say "{\"command\": \"emit\", \"id\": \"$count\", \"tuple\": [$count], \"need_task_ids\": false}"
		say '{"command": "sync"}' ;;
	spout*'"ack"'*) note acked; say '{"command": "sync"}' ;;
	spout* | *__heartbeat*) say '{"command": "sync"}' ;;
	flusher*__tick*)
		if [ -n "$held" ]; then note flushing; sleep 12; note flushed; fi
		for id in $held; do say "{\"command\": \"ack\", \"id\": $id}"; done
		held= ;;
	flusher*) held="$held $id" ;;
	writer*)
		count=$((count + 1)); printf x >> state.txt
		if [ "$(wc -c < state.txt)" -lt $count ]; then note lost; fi
		if [ -e inbox.txt ]; then note consumed; rm inbox.txt; fi
		say "{\"command\": \"ack\", \"id\": $id}" ;;
	esac
done
`

// submitShell submits "t": a shell spout, and a shell bolt with a role. It returns what counts a word in their notes.
func (o *operator) submitShell(role string, options ...string) (count func(word string) int) {
	o.Helper()
	const definition = `name: t
spouts: [{id: s, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[sh, child.sh, %[1]s, spout], [k]]}]
bolts: [{id: b, className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt, constructorArgs: [[sh, child.sh, %[1]s, %[2]s], [k]]}]
streams: [{from: s, to: b, grouping: {type: SHUFFLE}}]
`
	dir := o.TempDir()
	file, notes := filepath.Join(dir, "t.yaml"), filepath.Join(o.Dir, "shell-notes")
	o.check(os.Mkdir(filepath.Join(dir, "resources"), 0o700))
	for name, text := range map[string]string{"child.sh": notingChild, "state.txt": "", "inbox.txt": "one job"} {
		o.check(os.WriteFile(filepath.Join(dir, "resources", name), []byte(text), 0o600))
	}
	o.check(os.WriteFile(file, fmt.Appendf(nil, definition, notes, role), 0o600))
	args := []string{file}
	for _, option := range options {
		args = append(args, "-c", option)
	}
	o.succeeds(o.storm("flux", args...))
	return func(word string) int {
		text, _ := os.ReadFile(notes)
		return strings.Count(string(text), word)
	}
}

// awaitShellAcks waits until the spout has noted so many more acks.
func (o *operator) awaitShellAcks(count func(string) int, more int) {
	o.Helper()
	before := count("acked")
	o.eventually("more acks", func() bool { return count("acked") >= before+more })
}

func (o *operator) awaitRemoval() {
	o.Helper()
	o.eventually("the topology's removal", func() bool { return len(o.znodes("storms")) == 0 })
}

func TestResourcesThatAChildWritesOrConsumesAreLeftAlone(t *testing.T) {
	o := startConfigured(t, config.Config{config.MonitorInterval.Name: 0.1}, 1)
	count := o.submitShell("writer")
	o.awaitShellAcks(count, 20)
	o.check(o.Supervisors[0].Restart(t.Context(), syscall.SIGTERM))
	o.check(o.AwaitDaemons(t.Context()))
	o.awaitShellAcks(count, 20)
	o.equal("writes after which the file was too short", count("lost"), 0)
	o.equal("times that the inbox was found", count("consumed"), 1)
}

func TestADrainWaitsForAChildsLongTick(t *testing.T) {
	o := startCluster(t, 1)
	count := o.submitShell("flusher", "topology.tick.tuple.freq.secs=0.5", "topology.message.timeout.secs=300", "topology.max.spout.pending=1")
	o.eventually("the flush", func() bool { return count("flushing") > 0 })
	o.succeeds(o.storm("kill", "t"))
	o.awaitRemoval()
	o.equal("finished flushes", count("flushed"), 1)
}

func TestAKillEndsThoughAMachineIsDead(t *testing.T) {
	o := startConfigured(t, impatient, 1, 1)
	count := o.submitShell("writer", "topology.workers=2", "topology.message.timeout.secs=3600")
	o.awaitShellAcks(count, 3)
	victim := o.workersOn(o.Supervisors[1])[0]
	o.check(o.Supervisors[1].Stop(t.Context(), syscall.SIGKILL))
	o.check(victim.Signal(syscall.SIGKILL))
	o.succeeds(o.storm("kill", "t"))
	o.awaitRemoval()
}

func TestAWorkerIsItsSupervisorsBuildThoughTheFileHasBeenReplaced(t *testing.T) {
	u, installed := user{t}, filepath.Join(t.TempDir(), "storm")
	u.succeeds(exec.Command("cp", u.build("cmd/storm"), installed))
	o := startWith(t, cluster.Options{Slots: []int{1}, Storm: installed})
	count := o.submitShell("writer")
	o.awaitShellAcks(count, 1)
	o.check(os.Remove(installed))
	o.check(os.WriteFile(installed, []byte("another build"), 0o600))
	o.check(o.workers()[0].Signal(syscall.SIGKILL))
	o.awaitShellAcks(count, 10)
}
