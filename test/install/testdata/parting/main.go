// Parting is a topology that writes down when its components open and close, and whether the network is then up.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
)

type params struct {
	Diary string `required:""`
}

var parting = topology.Define("parting", func(b *topology.Builder, p params) error {
	b.Spout("source", func() topology.Spout { return &source{diary: diary(p.Diary)} })
	b.BasicBolt("sink", func() topology.BasicBolt { return &sink{diary: diary(p.Diary)} }).ShuffleGrouping("source")
	return nil
})

func main() { gale.Main(parting) }

// A diary is the path of a file that exists.
type diary string

func (d diary) write(event string) error {
	// A flush takes a while, and whoever stops the network must wait for it.
	time.Sleep(300 * time.Millisecond)
	conn, err := net.Dial("tcp", "127.0.0.1:2181")
	if err == nil {
		err = conn.Close()
	}
	file, openErr := os.OpenFile(string(d), os.O_WRONLY|os.O_APPEND, 0)
	if openErr != nil {
		return openErr
	}
	_, writeErr := fmt.Fprintf(file, "%s, reaching ZooKeeper: %t\n", event, err == nil)
	return errors.Join(writeErr, file.Close())
}

type source struct {
	topology.BaseSpout
	diary diary
}

func (*source) Outputs() []topology.Stream { return topology.Fields("nothing") }

func (s *source) Open(context.Context, *topology.Task, *topology.SpoutCollector) error {
	return s.diary.write("Open")
}

func (*source) NextTuple(context.Context) error { return nil }

func (s *source) Close(context.Context) error { return s.diary.write("Close") }

type sink struct {
	topology.BaseBasicBolt
	diary diary
}

func (s *sink) Prepare(context.Context, *topology.Task) error { return s.diary.write("Prepare") }

func (*sink) Execute(context.Context, *topology.Tuple, *topology.BasicCollector) error { return nil }

func (s *sink) Cleanup(context.Context) error { return s.diary.write("Cleanup") }
