package thriftapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

const (
	// searchTimeout is how long a seed may be silent, or know of no leader.
	searchTimeout = 5 * time.Second
	// confirmTimeout is how long a supposed leader has to answer, before the seeds are asked again.
	confirmTimeout = time.Second
	electionPoll   = 50 * time.Millisecond
)

// findLeader asks all seeds at once, so that a dead one delays nothing, and connects to the first leader that answers.
func findLeader(parent context.Context, conf config.Config) (*connection, error) {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	seeds := seedAddresses(conf)
	found := make([]*connection, len(seeds))
	failures := make([]error, len(seeds))
	var asking sync.WaitGroup
	for i, seed := range seeds {
		asking.Go(func() {
			found[i], failures[i] = awaitLeader(ctx, conf, seed)
			if failures[i] == nil {
				cancel()
			}
		})
	}
	asking.Wait()
	found = slices.DeleteFunc(found, func(c *connection) bool { return c == nil })
	if len(found) > 0 {
		for _, spare := range found[1:] {
			spare.close()
		}
		return found[0], nil
	}
	if parent.Err() != nil {
		return nil, context.Cause(parent)
	}
	return nil, noLeader(conf, seeds, failures)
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

func noLeader(conf config.Config, seeds []string, failures []error) error {
	var text strings.Builder
	text.WriteString("cannot find the leading nimbus:\n")
	for i, seed := range seeds {
		reason := failures[i]
		if dial, ok := reason.(*net.OpError); ok { //nolint:errorlint // only when nothing but the address is lost
			reason = dial.Err
		}
		if hungUp := errors.Is(reason, io.EOF) || errors.Is(reason, syscall.ECONNRESET); hungUp && !network.Secured(conf) {
			reason = fmt.Errorf("%w. It hung up, as it does if it needs a certificate: see %s", reason, config.TLSDir.Name)
		}
		fmt.Fprintf(&text, "  %s: %v\n", seed, reason)
	}
	fmt.Fprintf(&text, "start a cluster with `storm dev` or `storm nimbus`, or point nimbus.seeds and %s at one", config.NimbusPort.Name)
	return errors.New(text.String())
}

// awaitLeader connects to the leader that seed names. It asks again while seed knows of none, and also while seed
// names one that does not answer, as it does until the ZooKeeper session of a lost leader has ended.
func awaitLeader(ctx context.Context, conf config.Config, seed string) (*connection, error) {
	began, patience := time.Now(), searchTimeout
	for {
		conn := &connection{address: seed, conf: conf}
		leader, err := conn.askForLeader(ctx, searchTimeout)
		if err == nil && leader == seed {
			return conn, nil
		}
		conn.close()
		if err == nil {
			conn = &connection{address: leader, conf: conf}
			err = conn.confirmLead(ctx)
			if err == nil {
				return conn, nil
			}
			err = fmt.Errorf("it says that the leader is %s: %w", leader, err)
			patience = searchTimeout + config.ZooKeeperSessionTimeout.Get(conf)
		} else if _, answered := errors.AsType[*answer](err); !answered {
			return nil, err
		}
		if time.Since(began) > patience {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(electionPoll):
		}
	}
}

// confirmLead disconnects, and says why, unless this nimbus leads.
func (c *connection) confirmLead(ctx context.Context) error {
	leader, err := c.askForLeader(ctx, confirmTimeout)
	if err == nil && leader != c.address {
		err = fmt.Errorf("that one names %s", leader)
	}
	if err != nil {
		c.close()
	}
	return err
}

// askForLeader returns the leader's address, as this nimbus knows it.
func (c *connection) askForLeader(ctx context.Context, timeout time.Duration) (address string, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %s", timeout))
	defer cancel()
	err := c.exchange(ctx, func(ctx context.Context, nimbus *wire.NimbusClient) error {
		leader, err := nimbus.GetLeader(ctx)
		if err == nil {
			address = network.Address(leader.Host, int(leader.Port))
		}
		return err
	})
	return address, err
}
