//go:build linux

package test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestExclaimRunsOnThreeWorkersAndLeavesNothing(t *testing.T) {
	o := startCluster(t, 2, 2)
	o.mentions(o.succeeds(o.storm("jar", o.build("examples"), "exclaim", "demo", "-c", "topology.workers=3")),
		"Finished submitting topology: demo")
	o.awaitAcks("demo", 6)

	info := o.info("demo")
	executors := map[string]int{}
	for _, executor := range info.Executors {
		executors[executor.Component]++
	}
	o.equal("executors", executors, map[string]int{"words": 1, "exclaim": 2, "print": 3})
	o.equal("worker processes", len(o.workers()), 3)
	if listed := o.succeeds(o.storm("list")); !regexp.MustCompile(`(?m)^demo +ACTIVE +6 +3 `).MatchString(listed) {
		t.Errorf("storm list printed:\n%s", listed)
	}
	var logs strings.Builder
	o.WriteLogs(&logs)
	o.mentions(logs.String(), "!!!")

	o.equal("storms", o.znodes("storms"), []string{info.ID})
	o.equal("assignments", o.znodes("assignments"), []string{info.ID})
	o.equal("heartbeats", o.znodes("workerbeats", info.ID), []string{"1", "2", "3", "4", "5", "6"})
	o.equal("supervisors", len(o.znodes("supervisors")), 2)
	inbox := strings.Join(o.list(o.Nimbus.LocalDir, "nimbus", "inbox"), " ")
	if !regexp.MustCompile(`^stormjar-[-0-9a-f]{36}\.jar$`).MatchString(inbox) {
		t.Errorf("the inbox holds %q", inbox)
	}
	files := []string{"stormcode.ser", "stormconf.ser", "stormjar.jar"}
	o.equal("nimbus's files", o.list(o.Nimbus.LocalDir, "nimbus", "stormdist", info.ID), files)
	for _, node := range o.Supervisors {
		o.mentions(strings.Join(o.list(node.LocalDir, "supervisor", "stormdist", info.ID), " "), append(files, "resources")...)
	}

	o.mentions(o.succeeds(o.storm("kill", "demo")), "Killed topology: demo")
	o.awaitNoTrace()
	o.mentions(o.succeeds(o.storm("list")), "No topologies running.")
}

// awkwardText returns a text and its counts, which come from how it was put together and not from splitting it.
func awkwardText() (text []byte, lines int, counts map[string]int) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"größe", "風", "\xff\xfe", "cut\xe2\x82", "nul\x00", "100%", `"quoted"`, strings.Repeat("long", 5000)}
	for i := range 5000 {
		words = append(words, "w"+strconv.Itoa(i))
	}
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	counts = map[string]int{"last": 1}
	for lines = 1; lines <= 20_000; lines++ {
		length := random.IntN(12)
		if lines == 7000 {
			length = 400_000
		}
		for range length {
			word := pick(words...)
			counts[word]++
			text = append(text, word+pick(" ", " ", "  ", "\t", "\r", "\f", "\u2003")...)
		}
		text = append(bytes.TrimSuffix(text, []byte(" ")), pick("\n", "\r\n")...)
	}
	return append(text, "last"...), lines, counts
}

// readCounts adds up the word<TAB>count files that match a pattern.
func (u user) readCounts(pattern string) map[string]int {
	u.Helper()
	paths, err := filepath.Glob(pattern)
	u.check(err)
	counts := map[string]int{}
	for _, path := range paths {
		table, err := os.ReadFile(path)
		if os.IsNotExist(err) {
			continue
		}
		u.check(err)
		for line := range strings.Lines(string(table)) {
			word, number, _ := strings.Cut(line, "\t")
			count, err := strconv.Atoi(strings.TrimSuffix(number, "\n"))
			u.check(err)
			counts[word] += count
		}
	}
	return counts
}

func TestWordCountIsExactOnAwkwardText(t *testing.T) {
	o := startCluster(t, 2, 2)
	text, _, want := awkwardText()
	output := filepath.Join(o.Dir, "the counts")
	o.check(os.WriteFile(filepath.Join(o.Dir, "the input"), text, 0o600))
	o.check(os.Mkdir(output, 0o700))
	for earlierTask := range 12 {
		o.check(os.WriteFile(filepath.Join(output, fmt.Sprintf("count-%d.tsv", earlierTask)), []byte("stale\t1\n"), 0o600))
	}
	o.check(os.WriteFile(filepath.Join(output, "count-9.tsv.bak"), nil, 0o600))

	submit := o.storm("jar", o.build("examples"), "wordcount", "wc", "--input", "the input", "--output", "the counts", "-c", "topology.workers=3")
	submit.Dir = o.Dir
	o.succeeds(submit)
	o.eventually("the counts to be saved", func() bool { return maps.Equal(o.readCounts(output+"/*.tsv"), want) })
	o.eventually("a checkpoint", func() bool { return o.checkpoints("wc").Last > 0 })
	o.equal("rollbacks", o.checkpoints("wc").Rollbacks, int64(0))
	o.equal("worker processes", len(o.workers()), 3)

	o.succeeds(o.storm("kill", "wc"))
	o.awaitNoTrace()
	o.equal("files", o.list(output), []string{"count-0.tsv", "count-1.tsv", "count-2.tsv", "count-9.tsv.bak"})
	o.equal("counts after the kill", o.readCounts(output+"/*.tsv"), want)
}
