//go:build linux && pipelines

package pipelines

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

var workspace *cluster.Workspace

func TestMain(m *testing.M) { os.Exit(cluster.RunTests(m, &workspace)) }

const brokerSettings = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:%[1]d
controller.listener.names=CONTROLLER
listeners=CONTROLLER://127.0.0.1:%[1]d,PLAINTEXT://127.0.0.1:%[2]d,SASL_SSL://127.0.0.1:%[3]d
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL
log.dirs=data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
log.cleaner.dedupe.buffer.size=2000000
ssl.keystore.type=PEM
ssl.keystore.location=%[4]s
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`

// servers are Kafka and Redis. The test reaches both in the clear, and a topology with TLS and a password.
type servers struct {
	t         *testing.T
	dir       string
	classPath string
	broker    *testenv.Command
	address   string
	kafka     *kgo.Client
	admin     *kadm.Client
	redis     *goredis.Client
	// flags are for an example.
	flags []string
}

func startServers(t *testing.T, topics ...string) *servers {
	s := &servers{t: t, dir: t.TempDir(), classPath: testenv.ClassPath(t, "testdata/kafka/pom.xml")}
	certificate, password := s.write("both.pem", selfSigned(t)), s.write("password", []byte("force8\n"))
	plainPort, securePort, redisPort, secureRedisPort := testenv.FreePort(t), testenv.FreePort(t), testenv.FreePort(t), testenv.FreePort(t)
	s.flags = []string{
		"--kafka-brokers", loopback(securePort), "--kafka-ca-file", certificate,
		"--kafka-sasl", "SCRAM-SHA-512", "--kafka-user", "gale", "--kafka-password", "file:" + password,
		"--redis-address", loopback(secureRedisPort), "--redis-ca-file", certificate, "--redis-password", "file:" + password,
	}

	testenv.StartCommand(t, exec.Command("redis-server", "--bind", "127.0.0.1", "--port", strconv.Itoa(redisPort), "--save", "", "--dir", s.dir,
		"--tls-port", strconv.Itoa(secureRedisPort), "--tls-cert-file", certificate, "--tls-key-file", certificate, "--tls-auth-clients", "no",
		"--requirepass", "force8")).Await("Ready to accept connections")
	s.redis = goredis.NewClient(&goredis.Options{Addr: loopback(redisPort), Password: "force8"})
	t.Cleanup(func() { _ = s.redis.Close() })

	s.write("server.properties", fmt.Appendf(nil, brokerSettings, testenv.FreePort(t), plainPort, securePort, certificate))
	s.java("kafka.tools.StorageTool", "format", "--config", "server.properties", "--cluster-id", "Z2FsZS1waXBlbGluZXMtMQ",
		"--add-scram", "SCRAM-SHA-512=[name=gale,password=force8]").Expect(0)
	s.startBroker()
	s.address = loopback(plainPort)
	s.kafka = s.connect()
	s.admin = kadm.NewClient(s.kafka)
	created, err := s.admin.CreateTopics(t.Context(), 8, 1, map[string]*string{"retention.ms": new("-1")}, topics...)
	testenv.Must(t, errors.Join(err, created.Error()))
	return s
}

func loopback(port int) string { return network.Address("127.0.0.1", port) }

// selfSigned returns the key and the certificate that Go's test server has for loopback.
func selfSigned(t *testing.T) []byte {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	testenv.Must(t, err)
	return append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})...)
}

func (s *servers) write(name string, content []byte) string {
	file := filepath.Join(s.dir, name)
	testenv.Must(s.t, os.WriteFile(file, content, 0o600))
	return file
}

func (s *servers) java(args ...string) *testenv.Command {
	command := exec.Command("java", append([]string{
		"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp", s.classPath,
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
	}, args...)...)
	command.Dir, command.Env = s.dir, append(command.Environ(), "LC_ALL=C.UTF-8")
	return testenv.StartCommand(s.t, command)
}

func (s *servers) startBroker() {
	broker := s.java("kafka.Kafka", "server.properties")
	s.broker = broker
	s.t.Cleanup(func() { broker.Signal(os.Kill) })
	broker.Await("Kafka Server started")
}

func (s *servers) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.address), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(100*time.Millisecond))...)
	testenv.Must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *servers) produce(records []*kgo.Record) {
	s.t.Helper()
	testenv.Must(s.t, s.kafka.ProduceSync(s.t.Context(), records...).FirstErr())
}

func (s *servers) read(topic string, count int) (records []*kgo.Record) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), testenv.Patience)
	defer cancel()
	for client := s.connect(kgo.ConsumeTopics(topic)); len(records) < count; {
		fetches := client.PollFetches(ctx)
		testenv.Must(s.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// awaitProgress waits until a figure that only grows reaches want, for as long as it keeps growing.
func awaitProgress(t *testing.T, what string, want int64, figure func() int64) {
	t.Helper()
	for got := figure(); got < want; got = figure() {
		testenv.Eventually(t, fmt.Sprintf("more than %d of %d %s", got, want, what), func() bool { return figure() > got })
	}
}

func (s *servers) submit(c *cluster.Cluster, example string, args ...string) {
	s.t.Helper()
	bundle, err := workspace.Build(s.t.Context(), example)
	testenv.Must(s.t, err)
	testenv.StartCommand(s.t, c.Storm(s.t.Context(), "jar", append(append([]string{bundle}, args...), s.flags...)...)).Expect(0)
}
