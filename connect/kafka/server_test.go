package kafka_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/kafkatest"
)

// A server is one Kafka broker that keeps its logs on disk.
type server interface {
	address() string
	// logFile names the file with the records of a topic's first partition.
	logFile(topic string) string
	// forgetful returns a broker that soon forgets an offset which is not committed again.
	forgetful(t *testing.T) server
	crash()
	// recover starts the broker again, with a new leader epoch, and calls write as soon as it can.
	recover(write func())
}

// startServer starts franz-go's fake, or with GALE_TEST_KAFKA=real the real broker, which needs a JDK and Maven.
func startServer(t *testing.T) server {
	if os.Getenv("GALE_TEST_KAFKA") == "real" {
		return startRealServer(t)
	}
	return startFakeServer(t, nil)
}

func startFakeServer(t *testing.T, settings map[string]string) *fakeServer {
	s := &fakeServer{t: t, dir: t.TempDir(), port: testenv.FreePort(t), settings: settings}
	s.start()
	t.Cleanup(s.crash)
	return s
}

type fakeServer struct {
	t        *testing.T
	dir      string
	port     int
	settings map[string]string
	fake     *kfake.Cluster
}

func (s *fakeServer) start() {
	var err error
	s.fake, err = kfake.NewCluster(kfake.Ports(s.port), kfake.DataDir(s.dir), kfake.BrokerConfigs(s.settings))
	testenv.Must(s.t, err)
}

// forgetful starts another broker, so that no other test has to be quicker than the retention.
func (*fakeServer) forgetful(t *testing.T) server {
	return startFakeServer(t, map[string]string{"offset.retention.ms": "8000", "offsets.retention.check.interval.ms": "200"})
}

func (s *fakeServer) address() string { return fmt.Sprint("127.0.0.1:", s.port) }
func (s *fakeServer) crash()          { s.fake.Close() }

func (s *fakeServer) logFile(topic string) string {
	return filepath.Join(s.dir, "partitions", topic+"-0", "0.dat")
}

// recover keeps readers waiting until write has returned, as the fake knows of an epoch only once it has a record.
func (s *fakeServer) recover(write func()) {
	s.start()
	waiting := s.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch, kmsg.OffsetForLeaderEpoch}, Err: kerr.NotLeaderForPartition, Count: -1})
	defer waiting.Remove()
	s.fake.ShufflePartitionLeaders()
	write()
}

type realServer struct{ broker *kafkatest.Broker }

func startRealServer(t *testing.T) *realServer {
	const shortRetention = "offsets.retention.minutes=1\noffsets.retention.check.interval.ms=1000\n"
	return &realServer{kafkatest.Start(t, kafkatest.Options{Settings: shortRetention})}
}

func (s *realServer) address() string { return s.broker.Address }

// forgetful returns the same broker, which is slow to start. Its retention of a minute is the shortest that Kafka allows.
func (s *realServer) forgetful(*testing.T) server { return s }

func (s *realServer) logFile(topic string) string {
	return filepath.Join(s.broker.Dir, "data", topic+"-0", "00000000000000000000.log")
}

func (s *realServer) crash() { s.broker.Crash() }

func (s *realServer) recover(write func()) {
	s.broker.Start()
	write()
}
