package drpc_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/drpc"
	"github.com/galestream/gale/topology/shell"
)

// childFlag makes the test binary a shell bolt.
const childFlag = "-multilang-child"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == childFlag {
		runChild()
		return
	}
	os.Exit(m.Run())
}

type message = map[string]any

func receive(in *bufio.Scanner) (m message) {
	var text []byte
	for in.Scan() && in.Text() != "end" {
		text = append(text, in.Bytes()...)
	}
	_ = json.Unmarshal(text, &m) // it stays nil at the end of the input
	return m
}

func send(m message) {
	text, _ := json.Marshal(m)
	fmt.Printf("%s\nend\n", text)
}

// runChild answers with its arguments in capitals, and with the members of the return-info.
func runChild() {
	in := bufio.NewScanner(os.Stdin)
	_ = os.WriteFile(filepath.Join(receive(in)["pidDir"].(string), strconv.Itoa(os.Getpid())), nil, 0o600)
	send(message{"pid": os.Getpid()})
	for m := receive(in); m != nil; m = receive(in) {
		if m["stream"] == "__heartbeat" {
			send(message{"command": "sync"})
			continue
		}
		tuple := m["tuple"].([]any)
		switch args := tuple[0].(string); args {
		case "exit":
			os.Exit(3)
		case "fail":
			send(message{"command": "error", "msg": "ValueError: out of cheese"})
			send(message{"command": "fail", "id": m["id"]})
		default:
			var info message
			_ = json.Unmarshal([]byte(tuple[1].(string)), &info)
			result := fmt.Sprintf("%s %T %T %T", strings.ToUpper(args), info["id"], info["host"], info["port"])
			send(message{"command": "emit", "anchors": []any{m["id"]}, "tuple": []any{result, tuple[1]}, "need_task_ids": false})
			send(message{"command": "ack", "id": m["id"]})
		}
	}
}

func TestAShellBoltServesCalls(t *testing.T) {
	self, err := os.Executable()
	testenv.Must(t, err)
	for _, isCheckpointed := range []bool{false, true} {
		t.Run(fmt.Sprint("checkpointed=", isCheckpointed), func(t *testing.T) {
			t.Parallel()
			var instances atomic.Int64
			_, call := startLocal(t, func(b *topology.Builder) {
				b.Spout("requests", drpc.Spout("upper"))
				command := shell.Command{Args: []string{self, childFlag}, Outputs: topology.Fields("result", "return-info")}
				b.Bolt("upper", shell.Bolt(command)).ShuffleGrouping("requests")
				b.BasicBolt("return", drpc.ReturnResults).ShuffleGrouping("upper")
				if isCheckpointed {
					addCounter(b, &instances)
				}
			})
			expectResult(t, call, "upper", "gale", "GALE string string float64")
			expectFailure(t, call, "upper", "fail", drpc.ErrFailed, "ValueError: out of cheese")
			expectFailure(t, call, "upper", "exit", drpc.ErrFailed, "failed by upper")
			expectResult(t, call, "upper", "again", "AGAIN string string float64")
			if instances.Load() > 1 {
				t.Errorf("the topology rolled back %d times", instances.Load()-1)
			}
		})
	}
}
