//go:build linux

package test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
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
