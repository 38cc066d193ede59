package engine

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
)

// childFlag makes the test binary a multilang child. The name of one of the children follows it, and its arguments.
const childFlag = "-multilang-child"

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == childFlag {
		children[os.Args[2]](&child{in: bufio.NewReader(os.Stdin), args: os.Args[3:]})
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func childCommand(name string, args ...string) shell.Command {
	self, _ := os.Executable()
	return shell.Command{Args: append([]string{self, childFlag, name}, args...), Outputs: topology.Fields("n")}
}

type object = map[string]any

// A child is the other side of the protocol. It shares no code with the worker's.
type child struct {
	in    *bufio.Reader
	args  []string
	setup object
	// early came while it waited for task ids.
	early []object
	// beforeExit, unless nil, is called when the input has ended.
	beforeExit func()
}

func (c *child) read() (message any) {
	var text string
	for !strings.HasSuffix(text, "\nend\n") {
		line, err := c.in.ReadString('\n')
		if err != nil {
			if c.beforeExit != nil {
				c.beforeExit()
			}
			os.Exit(2)
		}
		text += line
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&message); err != nil {
		panic(err)
	}
	return message
}

// next panics at task ids that were not asked for.
func (c *child) next() (message object) {
	if len(c.early) == 0 {
		return c.read().(object)
	}
	message, c.early = c.early[0], c.early[1:]
	return message
}

func (c *child) send(message object) { fmt.Print(toJSON(message), "\nend\n") }

func toJSON(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func (c *child) say(command string, id any) { c.send(object{"command": command, "id": id}) }

func (c *child) emit(anchor object, values ...any) {
	c.send(object{"command": "emit", "anchors": []any{anchor["id"]}, "tuple": values, "need_task_ids": false})
}

// emitAsking returns the tasks that got the tuple.
func (c *child) emitAsking(emit object) []any {
	emit["command"] = "emit"
	for c.send(emit); ; {
		switch message := c.read().(type) {
		case []any:
			return message
		case object:
			c.early = append(c.early, message)
		}
	}
}

func (c *child) shakeHands() {
	if c.setup == nil {
		c.setup = c.next()
		if err := os.WriteFile(filepath.Join(c.setup["pidDir"].(string), strconv.Itoa(os.Getpid())), nil, 0o600); err != nil {
			panic(err)
		}
		c.send(object{"pid": os.Getpid()})
	}
}

// bolt calls process with each tuple and its first value.
func (c *child) bolt(process func(in object, first string)) {
	for c.shakeHands(); ; {
		if in := c.next(); in["stream"] == "__heartbeat" && in["task"] == json.Number("-1") {
			c.say("sync", nil)
		} else {
			process(in, fmt.Sprint(in["tuple"].([]any)[0]))
		}
	}
}

func (c *child) spout(obey func(command string, id any)) {
	for c.shakeHands(); ; c.say("sync", nil) {
		message := c.next()
		obey(message["command"].(string), message["id"])
	}
}

func (c *child) relay(in object, _ string) {
	c.emit(in, in["tuple"].([]any)...)
	c.say("ack", in["id"])
}

// note adds a line to the file that is the first argument.
func (c *child) note(words ...any) {
	file, err := os.OpenFile(c.args[0], os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	fmt.Fprintln(file, words...)
}

func (c *child) isFirst() bool {
	_, err := os.Stat(c.args[0])
	return err != nil
}

// misbehave notes its pid and that of a process that it starts, and then goes wrong as its second argument says.
func (c *child) misbehave() {
	grandchild := exec.Command("sh", "-c", `trap '' TERM; echo; exec sleep 600`)
	ready, _ := grandchild.StdoutPipe()
	grandchild.Stderr = os.Stderr
	if err := grandchild.Start(); err != nil {
		panic(err)
	}
	_, _ = ready.Read(make([]byte, 1))
	c.note(os.Getpid(), grandchild.Process.Pid)
	fmt.Fprintln(os.Stderr, "my last words")
	switch c.args[1] {
	case "exit":
		os.Exit(3)
	case "signal":
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
	case "close":
		os.Stdout.Close()
	case "garble":
		fmt.Print(`{"command": "emit", "tuple": [`, "\nend\n")
	case "mumble":
		c.send(object{"tuple": []any{1}})
	case "ack":
		c.say("ack", "1")
	}
	time.Sleep(time.Hour)
}

var children = map[string]func(c *child){
	"relay": func(c *child) { c.bolt(c.relay) },

	// describe answers a tuple with what the child knows.
	"describe": func(c *child) {
		c.bolt(func(in object, _ string) {
			dir, _ := os.Getwd()
			c.emit(in, toJSON(object{"setup": c.setup, "in": in, "dir": dir, "args": c.args, "env": os.Getenv("WIND") + os.Getenv("RAIN")}))
		})
	},

	// obedient sends the JSON in each tuple, with that tuple's id for ID.
	"obedient": func(c *child) {
		c.bolt(func(in object, text string) {
			for line := range strings.Lines(text) {
				fmt.Print(strings.ReplaceAll(line, "ID", toJSON(in["id"])), "\nend\n")
			}
		})
	},

	// router says where its emit went, and then emits directly to that task.
	"router": func(c *child) {
		c.bolt(func(in object, _ string) {
			tasks := c.emitAsking(object{"anchors": []any{in["id"]}, "tuple": in["tuple"]})
			c.send(object{"command": "emit", "stream": "direct", "task": tasks[0], "anchors": in["id"], "tuple": []any{in["tuple"].([]any)[0], tasks}})
			c.say("ack", in["id"])
		})
	},

	// batcher holds its tuples until a tick, and then emits their count, anchored to all and to the tick.
	"batcher": func(c *child) {
		var held []any
		c.bolt(func(in object, _ string) {
			if held = append(held, in["id"]); in["comp"] == "__system" && in["stream"] == "__tick" && in["task"] == json.Number("-1") {
				c.send(object{"command": "emit", "anchors": held, "tuple": []any{len(held) - 1}, "need_task_ids": false})
				for _, id := range held {
					c.say("ack", id)
				}
				held = nil
			}
		})
	},

	"chatty": func(c *child) {
		fmt.Println("Welcome to my bolt")
		c.bolt(func(in object, n string) {
			fmt.Println("got", n, `{"a": 1}`)
			fmt.Print("with no line break")
			c.relay(in, n)
		})
	},

	// slow takes as long over each tuple as its first argument says, and acks it only if there is a second.
	"slow": func(c *child) {
		delay, _ := time.ParseDuration(c.args[0])
		c.bolt(func(in object, _ string) {
			if time.Sleep(delay); len(c.args) > 1 {
				c.say("ack", in["id"])
			}
		})
	},

	"slow start": func(c *child) {
		time.Sleep(3 * time.Second)
		c.shakeHands()
		time.Sleep(3 * time.Second)
		c.bolt(c.relay)
	},

	// faulty bolt, the first time that it runs, holds three tuples and misbehaves.
	"faulty bolt": func(c *child) {
		if !c.isFirst() {
			c.bolt(c.relay)
		}
		held := 0
		c.bolt(func(object, string) {
			if held++; held == 3 {
				c.misbehave()
			}
		})
	},

	"faulty spout": func(c *child) {
		first, emitted := c.isFirst(), false
		c.spout(func(command string, _ any) {
			if command == "next" && first {
				c.misbehave()
			} else if command == "next" && !emitted {
				emitted = true
				c.emitAsking(object{"tuple": []any{1}})
			}
		})
	},

	"misbehave": func(c *child) { c.misbehave() },

	// diary notes every command but next, and emits its other arguments, which are JSON, each with itself as its id.
	"diary": func(c *child) {
		ids, active := c.args[1:], false
		c.spout(func(command string, id any) {
			switch {
			case command != "next" || !active:
				active = command == "activate" || active && command != "deactivate"
				c.note(command, toJSON(id))
			case len(ids) > 0:
				c.emitAsking(object{"id": json.RawMessage(ids[0]), "tuple": []any{ids[0]}})
				if ids = ids[1:]; len(c.early) > 0 {
					c.note("a command came before the sync")
				}
			}
		})
	},

	// poller emits 200 tuples, one in each next, and from then on waits a second for its dry source in each. It notes every
	// other command, and each wait.
	"poller": func(c *child) {
		emitted := 0
		c.spout(func(command string, _ any) {
			switch {
			case command != "next":
				c.note(command)
			case emitted < 200:
				c.send(object{"command": "emit", "id": emitted, "tuple": []any{emitted}, "need_task_ids": false})
				emitted++
			default:
				c.note("poll")
				time.Sleep(time.Second)
			}
		})
	},

	// complainer answers SIGTERM with an error message, as Storm's library for Ruby does.
	"complainer": func(c *child) {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGTERM)
		c.beforeExit = func() {
			<-signals
			c.send(object{"command": "error", "msg": "Exception in bolt: SIGTERM"})
		}
		c.bolt(c.relay)
	},

	// numbers emits for ever without task ids, and reports an error if it has more than 5 pending.
	"numbers": func(c *child) {
		emitted, pending := 0, 0
		c.spout(func(command string, _ any) {
			switch command {
			case "next":
				c.send(object{"command": "emit", "id": emitted, "tuple": []any{emitted}, "need_task_ids": false})
				if emitted, pending = emitted+1, pending+1; pending > 5 {
					c.send(object{"command": "error", "msg": "too many pending"})
				}
			case "ack":
				pending--
			}
		})
	},
}
