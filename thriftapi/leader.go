package thriftapi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

const (
	// searchTimeout bounds the search for the leader, a wait for an election included.
	searchTimeout = 5 * time.Second
	electionPoll  = 100 * time.Millisecond
)

// A connection carries one call at a time to one nimbus.
type connection struct {
	address string
	socket  net.Conn
	nimbus  *wire.NimbusClient
}

func connect(ctx context.Context, address string) (*connection, error) {
	socket, err := network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	transport := thrift.NewTFramedTransportConf(thrift.NewStreamTransportRW(socket), thriftLimits())
	protocol := thrift.NewTBinaryProtocolConf(transport, thriftLimits())
	return &connection{address, socket, wire.NewNimbusClient(thrift.NewTStandardClient(protocol, protocol))}, nil
}

func (c *connection) close() { _ = c.socket.Close() }

// exchange makes a call, and closes the socket to cut it short when ctx ends: the library does not watch ctx.
// An error from nimbus itself is an [*answer]. After any other, the connection is of no further use.
func (c *connection) exchange(ctx context.Context, call func(context.Context, *wire.NimbusClient) error) error {
	defer context.AfterFunc(ctx, c.close)()
	err := call(context.WithoutCancel(ctx), c.nimbus)
	if answer := answerIn(err); answer != nil {
		return answer
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// findLeader asks all seeds at once, so that a dead one delays nothing, and connects to the first leader named.
func findLeader(parent context.Context, conf config.Config) (*connection, error) {
	ctx, cancel := context.WithTimeoutCause(parent, searchTimeout, fmt.Errorf("no answer in %s", searchTimeout))
	defer cancel()
	seeds := seedAddresses(conf)
	found := make([]*connection, len(seeds))
	failures := make([]error, len(seeds))
	var asking sync.WaitGroup
	for i, seed := range seeds {
		asking.Go(func() {
			if found[i], failures[i] = awaitLeader(ctx, seed); failures[i] == nil {
				cancel()
			}
		})
	}
	asking.Wait()
	if found = slices.DeleteFunc(found, func(c *connection) bool { return c == nil }); len(found) > 0 {
		for _, spare := range found[1:] {
			spare.close()
		}
		return found[0], nil
	}
	if parent.Err() != nil {
		return nil, context.Cause(parent)
	}
	return nil, noLeader(seeds, failures)
}

// seedAddresses gives nimbus.thrift.port to each seed that has no port of its own.
func seedAddresses(conf config.Config) []string {
	return convert(config.NimbusSeeds(conf), func(seed string) string {
		if _, _, err := net.SplitHostPort(seed); err == nil {
			return seed
		}
		return network.Address(seed, config.NimbusPort.Get(conf))
	})
}

func noLeader(seeds []string, failures []error) error {
	var text strings.Builder
	text.WriteString("cannot find the leading nimbus:\n")
	for i, seed := range seeds {
		reason := failures[i]
		if dial, ok := reason.(*net.OpError); ok { //nolint:errorlint // only when nothing but the address is lost
			reason = dial.Err
		}
		fmt.Fprintf(&text, "  %s: %v\n", seed, reason)
	}
	fmt.Fprintf(&text, "start a cluster with `storm dev` or `storm nimbus`, or point nimbus.seeds and %s at one", config.NimbusPort.Name)
	return errors.New(text.String())
}

// awaitLeader connects to the leader that seed names. While seed is up but knows of none, it asks again.
func awaitLeader(ctx context.Context, seed string) (*connection, error) {
	var lastAnswer error
	for {
		conn, leader, err := askForLeader(ctx, seed)
		if err == nil {
			if leader == seed {
				return conn, nil
			}
			conn.close()
			if conn, err = connect(ctx, leader); err != nil {
				return nil, fmt.Errorf("it says that the leader is %s: %w", leader, err)
			}
			return conn, nil
		}
		if lastAnswer != nil && ctx.Err() != nil {
			return nil, lastAnswer
		}
		if _, answered := errors.AsType[*answer](err); !answered {
			return nil, err
		}
		lastAnswer = err
		select {
		case <-ctx.Done():
			return nil, lastAnswer
		case <-time.After(electionPoll):
		}
	}
}

// askForLeader returns a connection to seed, and the address of the leader.
func askForLeader(ctx context.Context, seed string) (*connection, string, error) {
	conn, err := connect(ctx, seed)
	if err != nil {
		return nil, "", err
	}
	var leader *wire.NimbusSummary
	err = conn.exchange(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) (err error) {
		leader, err = nimbus.GetLeader(ctx)
		return err
	})
	if err == nil {
		err = ctx.Err() // which may have closed the socket just after the reply
	}
	if err != nil {
		conn.close()
		return nil, "", err
	}
	return conn, network.Address(leader.Host, int(leader.Port)), nil
}
