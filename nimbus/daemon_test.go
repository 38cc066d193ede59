package nimbus_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/nimbus"
)

func (d *daemon) rawConnection() net.Conn {
	conn, err := network.Dial(d.t.Context(), network.Address("127.0.0.1", config.NimbusPort.Get(d.conf)))
	must(d.t, err)
	d.t.Cleanup(func() { _ = conn.Close() })
	must(d.t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	return conn
}

// rawCall makes a call without arguments to this very daemon, which a client would leave for the leader.
func (d *daemon) rawCall(method string) string {
	const versionAndCall, sequence, endOfArguments = 0x80010001, 1, 0
	message := binary.BigEndian.AppendUint32(nil, versionAndCall)
	message = append(binary.BigEndian.AppendUint32(message, uint32(len(method))), method...)
	message = append(binary.BigEndian.AppendUint32(message, sequence), endOfArguments)
	conn := d.rawConnection()
	_, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
	must(d.t, err)
	var size uint32
	must(d.t, binary.Read(conn, binary.BigEndian, &size))
	var reply bytes.Buffer
	_, err = io.CopyN(&reply, conn, int64(size))
	must(d.t, err)
	return reply.String()
}

func TestAStandbyAnswersReadsAndTakesOverWithoutMovingAnything(t *testing.T) {
	c := newCluster(t)
	c.supervisor("a", 1, 2)
	first := c.nimbus()
	standby := c.nimbus()
	standby.submit("running", 1) // its client has been sent to the leader
	before := c.topology("running")
	if len(first.files("stormdist")) != 1 {
		t.Error("the leader did not get the submission")
	}
	if reply := standby.rawCall("getTopologySummaries"); !strings.Contains(reply, before.ID) {
		t.Errorf("the standby lists %q", reply)
	}
	leader := network.Address("127.0.0.1", config.NimbusPort.Get(first.conf))
	if reply := standby.rawCall("beginFileUpload"); !strings.Contains(reply, "not the leader: ask the one at "+leader) {
		t.Errorf("an upload to the standby gave %q", reply)
	}

	first.stop()
	standby.Client = standby.dial()
	standby.submit("second", 1)
	if after := c.topology("running"); !reflect.DeepEqual(after, before) {
		t.Errorf("%+v became %+v", before, after)
	}
	if second := c.topology("second"); !strings.HasPrefix(second.ID, "second-2-") || second.Assignment.Workers[0].Port != 2 {
		t.Errorf("the second topology is %+v", second)
	}
	must(t, standby.Kill(t.Context(), "running", new(time.Duration(0)))) // without ever having had its files
	c.awaitRemoval("running")
}

func TestStrayAndIdleConnectionsDisturbNothing(t *testing.T) {
	d := newCluster(t).nimbus()
	for range 50 {
		d.rawConnection()
	}
	stray := d.rawConnection()
	_, err := io.WriteString(stray, "GET /health HTTP/1.1\r\n\r\n")
	must(t, err)
	if reply, err := io.ReadAll(stray); len(reply) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the stray connection was not simply closed: %q, %v", reply, err)
	}
	_, err = d.dial().Topologies(t.Context())
	must(t, err)
}

func TestRunSaysWhyItCannotStart(t *testing.T) {
	d := newCluster(t).nimbus()
	for want, conf := range map[string]config.Config{
		"another nimbus is using": {config.NimbusPort.Name: testenv.FreePort(t)},
		"has port":                {config.LocalDir.Name: t.TempDir()},
		config.Insecure.Name:      {config.LocalHostname.Name: "no..such..name"},
		config.TaskTimeout.Name:   {config.TaskTimeout.Name: "soon"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
		if err := nimbus.Run(ctx, config.Merge(d.conf, conf), testenv.Logger(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q; got %v", want, err)
		}
		cancel()
	}
}
