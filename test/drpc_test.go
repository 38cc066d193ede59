//go:build linux

package test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv/cluster"
)

// reachDirectly counts what the example reach does, over the same made-up people, in one loop.
func reachDirectly(link string) int {
	somePeople := func(subject string, limit int) (people []string) {
		seed := fnv.New64a()
		seed.Write([]byte(subject))
		random := rand.New(rand.NewPCG(seed.Sum64(), 0))
		for range random.IntN(limit) {
			people = append(people, fmt.Sprint("person-", random.IntN(5000)))
		}
		return people
	}
	reached := map[string]bool{}
	for _, poster := range somePeople(link, 20) {
		for _, follower := range somePeople(poster, 200) {
			reached[follower] = true
		}
	}
	return len(reached)
}

func TestReachOnThreeWorkersEqualsADirectCount(t *testing.T) {
	o := startWith(t, cluster.Options{Slots: []int{2, 2}, DRPC: 1})
	o.succeeds(o.storm("jar", o.build("examples"), "reach", "reach", "-c", "topology.workers=3"))
	o.eventually("reach to be served", func() bool { return o.storm("drpc-client", "reach", "first").Run() == nil })
	o.equal("worker processes", len(o.workers()), 3)

	arguments := []string{"-f", "reach"}
	var want strings.Builder
	for i := range 40 {
		link := fmt.Sprint("example.com/", i)
		arguments = append(arguments, link)
		fmt.Fprintf(&want, "reach \"%s\" => \"%d\"\n", link, reachDirectly(link))
	}
	o.equal("the results", o.succeeds(o.storm("drpc-client", arguments...)), want.String())

	o.mentions(o.fails(o.storm("drpc-client", "reach", "a", "raech", "b")), `reach "a" => `, `no active topology serves the function "raech"`)
	o.mentions(o.fails(o.storm("drpc-client", "reach")), "needs pairs")
	o.succeeds(o.storm("deactivate", "reach"))
	o.eventually("reach to be withdrawn", func() bool { return o.storm("drpc-client", "reach", "last").Run() != nil })
}

// servingChild is a bolt that answers "ping" with "pong", and fails any other call.
const servingChild = `say() { printf '%s\nend\n' "$1"; }
read -r setup; read -r end
say "{\"pid\": $$}"
while read -r message && read -r end; do
	id=$(printf '%s' "$message" | sed 's/.*"id": *\("[^"]*"\).*/\1/')
	case $message in
	*__heartbeat*) say '{"command": "sync"}' ;;
	*'["ping"'*)
		tuple=$(printf '%s' "$message" | sed 's/.*\["ping"\(.*"\)\].*/["pong"\1]/')
		say "{\"command\": \"emit\", \"anchors\": [$id], \"tuple\": $tuple, \"need_task_ids\": false}"
		say "{\"command\": \"ack\", \"id\": $id}" ;;
	*) say '{"command": "error", "msg": "out of cheese"}'; say "{\"command\": \"fail\", \"id\": $id}" ;;
	esac
done
`

func TestAFluxFileServesCallsWithNoProgram(t *testing.T) {
	const definition = `name: t
config: {topology.workers: 2}
spouts: [{id: calls, className: org.apache.storm.drpc.DRPCSpout, constructorArgs: [f]}]
bolts:
  - {id: child, className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt, constructorArgs: [[sh, child.sh], [result, return-info]]}
  - {id: return, className: org.apache.storm.drpc.ReturnResults}
streams:
  - {from: calls, to: child, grouping: {type: SHUFFLE}}
  - {from: child, to: return, grouping: {type: SHUFFLE}}
`
	o := startWith(t, cluster.Options{Slots: []int{2}, DRPC: 1})
	dir := t.TempDir()
	o.check(os.Mkdir(filepath.Join(dir, "resources"), 0o700))
	o.check(os.WriteFile(filepath.Join(dir, "resources", "child.sh"), []byte(servingChild), 0o600))
	o.check(os.WriteFile(filepath.Join(dir, "t.yaml"), []byte(definition), 0o600))
	o.mentions(o.succeeds(o.storm("flux", filepath.Join(dir, "t.yaml"))), "takes the calls of f")
	o.eventually("f to be served", func() bool { return o.storm("drpc-client", "f", "ping").Run() == nil })
	o.mentions(o.succeeds(o.storm("drpc-client", "f", "ping")), `=> "pong"`)
	o.mentions(o.fails(o.storm("drpc-client", "f", "other")), "out of cheese")
}
