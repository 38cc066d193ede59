//go:build linux

package test

import (
	"maps"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/galestream/gale/test/internal/note"
)

type set[T comparable] map[T]bool

// gather groups notes by one of their properties, and returns each group's values of another.
func gather[K, V comparable](notes []note.Note, properties func(note.Note) (K, V)) map[K]set[V] {
	groups := map[K]set[V]{}
	for _, n := range notes {
		key, value := properties(n)
		if groups[key] == nil {
			groups[key] = set[V]{}
		}
		groups[key][value] = true
	}
	return groups
}

func keyAndTask(n note.Note) (string, int) { return n.Key, n.Index }

func TestEveryGroupingAcrossWorkers(t *testing.T) {
	const numbers, streams = 600, 2
	o := startCluster(t, 2, 1)
	o.succeeds(o.probe("groupings", "--each", strconv.Itoa(numbers/2), "-c", "topology.workers=3"))
	o.awaitAcks("groupings", numbers*streams)
	_, failed := o.trees("groupings")
	o.equal("failed trees", failed, 0)

	// An ack follows its note, so all are there.
	received := map[string][]note.Note{}
	for _, n := range o.notes() {
		received[n.Who] = append(received[n.Who], n)
	}
	wantTasks := map[string]func(number int) []int{
		"all":    func(int) []int { return []int{0, 1, 2} },
		"global": func(int) []int { return []int{0} },
		"direct": func(number int) []int { return []int{number % 3} },
		"custom": func(number int) []int { return []int{0, 1, 2}[:number%4] },
	}
	for _, grouping := range []string{"shuffle", "none", "local", "all", "global", "fields", "partial", "direct", "custom"} {
		tasks := make([][]int, numbers)
		for _, n := range received[grouping] {
			tasks[n.Number] = append(tasks[n.Number], n.Index)
		}
		for number, got := range tasks {
			slices.Sort(got)
			if want := wantTasks[grouping]; want == nil && len(got) != 1 || want != nil && !slices.Equal(got, want(number)) {
				t.Errorf("%s: number %d reached the tasks %v", grouping, number, got)
				break
			}
		}
		crossed := slices.ContainsFunc(received[grouping], func(n note.Note) bool { return n.PID != n.SenderPID })
		o.equal(grouping+" crosses processes", crossed, grouping != "local")
	}

	processes := gather(o.notes(), func(n note.Note) (string, int) { return n.Who, n.PID })
	for _, grouping := range []string{"shuffle", "none", "fields", "partial"} {
		o.equal(grouping+" reaches processes", len(processes[grouping]), 3)
	}
	o.equal("fields: most tasks for a key", largest(gather(received["fields"], keyAndTask)), 1)
	o.equal("partial: most tasks for a key", largest(gather(received["partial"], keyAndTask)), 2)
}

func largest[K, V comparable](groups map[K]set[V]) (size int) {
	for _, group := range groups {
		size = max(size, len(group))
	}
	return size
}

func TestEqualKeysReachOneTaskFromAnyProcess(t *testing.T) {
	const keys = 12
	o := startCluster(t, 1, 1)
	o.succeeds(o.probe("keys", "-c", "topology.workers=2"))
	awaitSenders := func(count int) {
		t.Helper()
		o.eventually("every key from "+strconv.Itoa(count)+" processes", func() bool {
			senders := gather(o.notes(), func(n note.Note) (string, int) { return n.Key, n.SenderPID })
			maps.DeleteFunc(senders, func(_ string, pids set[int]) bool { return len(pids) < count })
			return len(senders) == keys
		})
	}
	awaitSenders(2)
	o.mentions(o.awaitError("keys", "chan int").Text, `"value"`)
	for _, worker := range o.workers() {
		o.check(worker.Signal(syscall.SIGKILL))
	}
	awaitSenders(4)

	used := set[int]{}
	for key, tasks := range gather(o.notes(), keyAndTask) {
		if len(tasks) != 1 {
			t.Errorf("the key %q reached the tasks %v", key, tasks)
		}
		maps.Copy(used, tasks)
	}
	if len(used) < 3 {
		t.Errorf("%d keys reached only the tasks %v", keys, used)
	}
}
