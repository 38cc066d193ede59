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
	"strings"
	"sync"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/internal/testenv/kafkatest"
)

var workspace *cluster.Workspace

func TestMain(m *testing.M) { os.Exit(cluster.RunTests(m, &workspace)) }

// These share a broker, which is slow to start. Some of them crash it, so they take turns.
func TestOnARealBroker(t *testing.T) {
	t.Parallel()
	var builds sync.WaitGroup
	defer builds.Wait()
	builds.Go(func() {
		for _, program := range []string{"cmd/storm", everySinkProgram, clickstreamProgram, "examples/exactlyonce"} {
			_, _ = workspace.Build(t.Context(), program) // the test that needs it gets the error
		}
		_, _ = workspace.BuildRelease(t.Context(), firstRelease, "examples/exactlyonce")
	})
	s := startServers(t)
	s.run("keys are partitioned as in Java", testKeysArePartitionedAsInJava)
	s.run("results are exact through faults", testResultsAreExactThroughFaults)
	s.run("a group serves one topology at a time", testAGroupServesOneTopologyAtATime)
	s.run("a word count goes on across releases and past a loss", testWordCountAcrossReleases)
	s.run("batches of a topic that is made anew", testBatchesOfANewTopic)
	s.run("a stuck batch is compacted", testBatchThatIsCompacted)
	s.run("batches of logs that are cut back", testBatchesOfCutLogs)
}

// partitions is how many a topic has.
const partitions = 8

const brokerSettings = `listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL
broker.session.timeout.ms=3000
ssl.keystore.type=PEM
ssl.keystore.location=%s
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`

// servers are Kafka and Redis. The test reaches both in the clear, and a topology with TLS and a password.
type servers struct {
	// t is the test that uses the servers now, and owner the one with which they end.
	t, owner     *testing.T
	dir          string
	broker       *kafkatest.Broker
	address      string
	kafka        *kgo.Client
	admin        *kadm.Client
	redis        *goredis.Client
	redisArgs    []string
	redisProcess *testenv.Command
	// flags are for an example.
	flags []string
}

func startServers(t *testing.T) *servers {
	s := &servers{t: t, owner: t, dir: t.TempDir()}
	certificate, password := s.write("both.pem", selfSigned(t)), s.write("password", []byte("force8\n"))
	securePort, redisPort, secureRedisPort := testenv.FreePort(t), testenv.FreePort(t), testenv.FreePort(t)
	s.flags = []string{
		"--kafka-brokers", loopback(securePort), "--kafka-ca-file", certificate,
		"--kafka-sasl", "SCRAM-SHA-512", "--kafka-user", "gale", "--kafka-password", "file:" + password,
		"--redis-address", loopback(secureRedisPort), "--redis-ca-file", certificate, "--redis-password", "file:" + password,
	}

	s.redisArgs = []string{
		"--bind", "127.0.0.1", "--port", strconv.Itoa(redisPort), "--dir", s.dir, "--requirepass", "force8",
		"--save", "", "--appendonly", "yes", "--appendfsync", "no", // which keeps every write through a crash of the process
		"--tls-port", strconv.Itoa(secureRedisPort), "--tls-cert-file", certificate, "--tls-key-file", certificate, "--tls-auth-clients", "no",
	}
	s.startRedis()
	s.redis = goredis.NewClient(&goredis.Options{Addr: loopback(redisPort), Password: "force8"})
	t.Cleanup(func() { _ = s.redis.Close() })

	s.broker = kafkatest.Start(t, kafkatest.Options{
		Listener: "SASL_SSL://" + loopback(securePort), Settings: fmt.Sprintf(brokerSettings, certificate),
		Format: []string{"--add-scram", "SCRAM-SHA-512=[name=gale,password=force8]"},
	})
	s.address = s.broker.Address
	s.kafka = s.connect()
	s.admin = kadm.NewClient(s.kafka)
	return s
}

// run lends the servers to a subtest.
func (s *servers) run(name string, test func(*testing.T, *servers)) {
	s.owner.Run(name, func(t *testing.T) {
		s.t = t
		test(t, s)
	})
}

func (s *servers) createTopics(topics ...string) {
	s.t.Helper()
	var refusal error
	// A broker that was held up for its short session counts as absent until its next heartbeat.
	await(s.t, "the broker to count as present", func() bool {
		created, err := s.admin.CreateTopics(s.t.Context(), partitions, 1, map[string]*string{"retention.ms": new("-1")}, topics...)
		refusal = errors.Join(err, created.Error())
		return !errors.Is(refusal, kerr.InvalidReplicationFactor)
	})
	testenv.Must(s.t, refusal)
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

func (s *servers) startRedis() {
	process := testenv.StartCommand(s.owner, exec.Command("redis-server", s.redisArgs...))
	s.redisProcess = process
	await(s.t, "Redis to start", func() bool { return strings.Contains(process.Output(), "Ready to accept connections") })
}

func (s *servers) crashRedis() {
	s.redisProcess.Signal(os.Kill)
	s.redisProcess.Wait()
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

// patience allows for a broker, two databases and a cluster that share a loaded machine.
const patience = 3 * testenv.Patience

// await is [testenv.Eventually] with more patience.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if testenv.Poll(ctx, holds) != nil {
		t.Fatalf("gave up after %v waiting for %s", patience, what)
	}
}

// awaitProgress waits until a figure that only grows reaches want, for as long as it keeps growing.
func awaitProgress(t *testing.T, what string, want int64, figure func() int64) {
	t.Helper()
	for got := figure(); got < want; got = figure() {
		await(t, fmt.Sprintf("more than %d of %d %s", got, want, what), func() bool { return figure() > got })
	}
}

func (s *servers) submit(c *cluster.Cluster, example string, args ...string) *testenv.Command {
	s.t.Helper()
	bundle, err := workspace.Build(s.t.Context(), example)
	testenv.Must(s.t, err)
	return testenv.StartCommand(s.t, c.Storm(s.t.Context(), "jar", append(append([]string{bundle}, args...), s.flags...)...)).Expect(0)
}
