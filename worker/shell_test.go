package worker

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
)

// childFlag makes the test binary a multilang child. Its role and a folder follow.
const childFlag = "-multilang-child"

const shellTuples = 2000

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == childFlag {
		c := child{bufio.NewReader(os.Stdin)}
		c.shakeHands()
		if os.Args[2] == "spout" {
			c.spout()
		}
		if os.Args[2] == "dying" {
			c.dyingBolt()
		}
		if manner, isBatching := strings.CutPrefix(os.Args[2], "batching, "); isBatching {
			c.batchingBolt(manner)
		}
		c.bolt(os.Args[3])
	}
	os.Exit(m.Run())
}

type message = map[string]any

type child struct{ in *bufio.Reader }

func (c child) read() (m message) {
	var text string
	for !strings.HasSuffix(text, "\nend\n") {
		line, err := c.in.ReadString('\n')
		if err != nil {
			os.Exit(0)
		}
		text += line
	}
	if err := json.NewDecoder(strings.NewReader(text)).Decode(&m); err != nil {
		panic(err)
	}
	return m
}

func (child) send(m message) {
	text, _ := json.Marshal(m)
	fmt.Printf("%s\nend\n", text)
}

func (c child) shakeHands() {
	if err := os.WriteFile(filepath.Join(c.read()["pidDir"].(string), strconv.Itoa(os.Getpid())), nil, 0o600); err != nil {
		panic(err)
	}
	c.send(message{"pid": os.Getpid()})
}

// spout emits the numbers of a tape, and replays those that fail.
func (c child) spout() {
	emit := func(n int) {
		c.send(message{"command": "emit", "id": n, "tuple": []int{n % keyCount, n}, "need_task_ids": false})
	}
	for next := 0; ; c.send(message{"command": "sync"}) {
		switch m := c.read(); {
		case m["command"] == "fail":
			emit(int(m["id"].(float64)))
		case m["command"] == "next" && next < shellTuples:
			emit(next)
			next++
		}
	}
}

// bolt relays numbers. It fails each hundredth at its first try, and exits once, between an emit and its ack.
func (c child) bolt(dir string) {
	tried := map[int]bool{}
	for {
		in := c.read()
		if in["stream"] == "__heartbeat" {
			c.send(message{"command": "sync"})
			continue
		}
		n := int(in["tuple"].([]any)[1].(float64))
		if n%100 == 0 && !tried[n] {
			tried[n] = true
			c.send(message{"command": "fail", "id": in["id"]})
			continue
		}
		c.send(message{"command": "emit", "anchors": []any{in["id"]}, "tuple": in["tuple"], "need_task_ids": false})
		if n == 1234 && os.Mkdir(filepath.Join(dir, "exited"), 0o700) == nil {
			os.Exit(1)
		}
		c.send(message{"command": "ack", "id": in["id"]})
	}
}

// dyingBolt acks numbers, and exits without a word whenever it meets 23.
func (c child) dyingBolt() {
	for {
		in := c.read()
		switch {
		case in["stream"] == "__heartbeat":
			c.send(message{"command": "sync"})
		case in["tuple"].([]any)[1] == 23.0:
			os.Exit(1)
		default:
			c.send(message{"command": "ack", "id": in["id"]})
		}
	}
}

// When a batchingBolt exits.
const (
	onArrival    = "on arrival"
	onFlush      = "on the flush"
	afterFailing = "after failing the batch"
)

// batchingBolt holds numbers until a tick or a full batch, and then relays them. Number 2 makes it exit.
func (c child) batchingBolt(manner string) {
	const fullBatch = 4
	isDeadly := func(in message) bool { return in["tuple"].([]any)[1] == 2.0 }
	var batch []message
	for {
		in := c.read()
		if in["stream"] == "__heartbeat" {
			c.send(message{"command": "sync"})
			continue
		}
		if in["stream"] != "__tick" {
			batch = append(batch, in)
			if manner == onArrival && isDeadly(in) {
				os.Exit(1)
			}
			if len(batch) < fullBatch {
				continue
			}
		}
		if slices.ContainsFunc(batch, isDeadly) {
			for _, held := range batch {
				if manner == afterFailing {
					c.send(message{"command": "fail", "id": held["id"]})
				}
			}
			os.Exit(1)
		}
		for _, held := range batch {
			c.send(message{"command": "emit", "anchors": []any{held["id"]}, "tuple": held["tuple"], "need_task_ids": false})
			c.send(message{"command": "ack", "id": held["id"]})
		}
		batch = nil
	}
}

func childCommand(t *testing.T, role string) shell.Command {
	self, err := os.Executable()
	testenv.Must(t, err)
	return shell.Command{Args: []string{self, childFlag, role, t.TempDir()}, Outputs: topology.Fields("key", "n")}
}

func TestStateIsExactBehindShellComponents(t *testing.T) {
	count := &counter{showsAlways: true}
	r := startRig(t, func(b *topology.Builder) {
		b.Checkpoints(20 * time.Millisecond)
		b.Spout("numbers", shell.Spout(childCommand(t, "spout")))
		b.Bolt("relay", shell.Bolt(childCommand(t, "bolt"))).ShuffleGrouping("numbers").Parallelism(2)
		count.add(b, "relay")
	})
	testenv.Eventually(t, "every ack", func() bool {
		outputs := r.Stats()["numbers"][0].Outputs
		return outputs[0].Acked >= shellTuples
	})
	count.expect(t, nil, &tape{count: shellTuples})
	r.expectRollbacks(1, 1)
}

func TestATupleThatKillsAChildIsPoison(t *testing.T) {
	var failures testenv.List[string]
	numbers := &tape{count: 300}
	r := startRig(t, func(b *topology.Builder) {
		b.Checkpoints(time.Hour)
		numbers.addPositioned(b, "numbers")
		b.Bolt("dying", shell.Bolt(childCommand(t, "dying"))).ShuffleGrouping("numbers").FailuresTo("failed")
		noteFailures(b, "dying", &failures)
	})
	testenv.Eventually(t, "the poison to be set aside", func() bool { return len(failures.All()) > 0 })
	r.awaitEnd()
	if got := failures.All(); len(got) != 1 || !strings.Contains(got[0], "[2 23]") {
		t.Errorf("poison: %.200q", got)
	}
}

func TestATupleThatKillsABatchingChildIsPoison(t *testing.T) {
	for _, manner := range []string{onArrival, onFlush, afterFailing} {
		t.Run(manner, func(t *testing.T) {
			t.Parallel()
			var failures testenv.List[string]
			numbers, count := &tape{count: 6}, new(counter)
			r := startRig(t, func(b *topology.Builder) {
				b.Checkpoints(time.Hour)
				numbers.addPositioned(b, "numbers")
				b.Bolt("batch", shell.Bolt(childCommand(t, "batching, "+manner))).ShuffleGrouping("numbers").
					TickEvery(20 * time.Millisecond).FailuresTo("failed")
				noteFailures(b, "batch", &failures)
				count.add(b, "batch")
			})
			testenv.Eventually(t, "the poison to be set aside", func() bool { return len(failures.All()) > 0 })
			r.awaitEnd()
			count.expect(t, map[int64]bool{2: true}, numbers)
			if got := failures.All(); len(got) != 1 || !strings.Contains(got[0], "[2 2]") {
				t.Errorf("poison: %.200q", got)
			}
		})
	}
}
