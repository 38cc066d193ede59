package kafka_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/galestream/gale/internal/testenv"
)

// A server is one Kafka broker that keeps its logs on disk and soon forgets offsets.
type server interface {
	address() string
	// logFile names the file with the records of a topic's first partition.
	logFile(topic string) string
	crash()
	// recover starts the broker again, with a new leader epoch, and calls write as soon as it can.
	recover(write func())
}

// startServer starts franz-go's fake, or with GALE_TEST_KAFKA=real the real broker, which needs a JDK and Maven.
func startServer(t *testing.T) server {
	if os.Getenv("GALE_TEST_KAFKA") == "real" {
		return startRealServer(t)
	}
	s := &fakeServer{t: t, dir: t.TempDir(), port: testenv.FreePort(t)}
	s.start()
	t.Cleanup(s.crash)
	return s
}

type fakeServer struct {
	t    *testing.T
	dir  string
	port int
	fake *kfake.Cluster
}

func (s *fakeServer) start() {
	var err error
	s.fake, err = kfake.NewCluster(kfake.Ports(s.port), kfake.DataDir(s.dir),
		kfake.BrokerConfigs(map[string]string{"offset.retention.ms": "13000", "offsets.retention.check.interval.ms": "200"}))
	testenv.Must(s.t, err)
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

const realServerSettings = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:%[1]d
controller.listener.names=CONTROLLER
listeners=CONTROLLER://127.0.0.1:%[1]d,PLAINTEXT://127.0.0.1:%[2]d
log.dirs=data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
offsets.retention.minutes=1
offsets.retention.check.interval.ms=1000
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
broker.session.timeout.ms=6000
broker.heartbeat.interval.ms=500
log.cleaner.dedupe.buffer.size=2000000
`

type realServer struct {
	t              *testing.T
	dir, classPath string
	port           int
	process        *testenv.Command
}

func startRealServer(t *testing.T) *realServer {
	pom, err := filepath.Abs("../../test/pipelines/testdata/kafka/pom.xml")
	testenv.Must(t, err)
	s := &realServer{t: t, dir: t.TempDir(), classPath: testenv.ClassPath(t, pom), port: testenv.FreePort(t)}
	settings := fmt.Appendf(nil, realServerSettings, testenv.FreePort(t), s.port)
	testenv.Must(t, os.WriteFile(filepath.Join(s.dir, "server.properties"), settings, 0o600))
	s.java("kafka.tools.StorageTool", "format", "--config", "server.properties", "--cluster-id", "Z2FsZS1waXBlbGluZXMtMQ").Expect(0)
	s.start()
	return s
}

func (s *realServer) java(args ...string) *testenv.Command {
	command := exec.Command("java", append([]string{
		"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp", s.classPath,
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
	}, args...)...)
	command.Dir = s.dir
	return testenv.StartCommand(s.t, command)
}

func (s *realServer) start() {
	process := s.java("kafka.Kafka", "server.properties")
	s.process = process
	s.t.Cleanup(func() { process.Signal(os.Kill) })
	process.Await("Kafka Server started")
}

func (s *realServer) address() string { return fmt.Sprint("127.0.0.1:", s.port) }

func (s *realServer) logFile(topic string) string {
	return filepath.Join(s.dir, "data", topic+"-0", "00000000000000000000.log")
}

func (s *realServer) crash() {
	s.process.Signal(os.Kill)
	s.process.Wait()
}

func (s *realServer) recover(write func()) {
	s.start()
	write()
}
