// Package kafka reads and writes Kafka topics.
//
// A stream reads with [Source] and [Table], and writes with [Sink]. For tuples there are [Spout] and [SinkBolt]. In a
// checkpointed topology, these count and write each record exactly once. [Bolt] writes sooner, but at least once, and
// [Transactional] reads in replayable batches.
package kafka

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/galestream/gale/connect"
	"github.com/galestream/gale/topology"
)

// A Cluster says how to reach Kafka. As a parameter tagged `embed:"" prefix:"kafka-"`, it gives a topology the flags
// --kafka-brokers and so on. Its files are read on the workers' machines.
type Cluster struct {
	Brokers  []string        `help:"Kafka brokers to start from." required:"" placeholder:"HOST:PORT"`
	TLS      bool            `help:"Use TLS. Any of the three files implies it."`
	CAFile   string          `help:"Authority to trust in place of the system's, in PEM format." placeholder:"FILE"`
	CertFile string          `help:"Client certificate, in PEM format." placeholder:"FILE"`
	KeyFile  string          `help:"Its key." placeholder:"FILE"`
	SASL     string          `help:"PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512." placeholder:"MECHANISM"`
	User     string          `help:"User for SASL."`
	Password topology.Secret `help:"Where a worker finds the password: file:PATH or env:NAME." placeholder:"SECRET"`
}

// requestTimeout limits each exchange with the brokers, retries included.
const requestTimeout = 10 * time.Second

func (c Cluster) check() (problems []string) {
	if len(c.Brokers) == 0 {
		problems = append(problems, "needs at least one Kafka broker")
	}
	if _, err := c.mechanism(""); err != nil {
		problems = append(problems, err.Error())
	}
	return problems
}

func (c Cluster) mechanism(password string) (sasl.Mechanism, error) {
	switch strings.ToUpper(c.SASL) {
	case "PLAIN":
		return plain.Auth{User: c.User, Pass: password}.AsMechanism(), nil
	case "SCRAM-SHA-256":
		return scram.Auth{User: c.User, Pass: password}.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return scram.Auth{User: c.User, Pass: password}.AsSha512Mechanism(), nil
	case "":
		if c.User == "" && c.Password == "" {
			return nil, nil
		}
	}
	return nil, fmt.Errorf("has the SASL mechanism %q, but must log in with PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", c.SASL)
}

func (c Cluster) connect(options ...kgo.Opt) (*kgo.Client, error) {
	password, secretErr := c.Password.Reveal()
	mechanism, saslErr := c.mechanism(password)
	tlsConf, tlsErr := connect.ClientTLS(c.CAFile, c.CertFile, c.KeyFile)
	if err := errors.Join(secretErr, saslErr, tlsErr); err != nil {
		return nil, err
	}
	options = append(options, kgo.SeedBrokers(c.Brokers...), kgo.ClientID("gale"), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(500*time.Millisecond), kgo.RetryTimeout(requestTimeout/2))
	if mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	if c.TLS || c.CAFile != "" || c.CertFile != "" {
		options = append(options, kgo.DialTLSConfig(tlsConf))
	}
	return kgo.NewClient(options...)
}

// reading returns the options of a client that is told where to read.
func reading() []kgo.Opt {
	return []kgo.Opt{
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // so that a partition that ends in a transaction's marker is read to its end
		kgo.FetchMaxBytes(16 << 20),
		kgo.FetchMaxWait(100 * time.Millisecond), // a partition that is resumed waits for the fetch in flight
	}
}
