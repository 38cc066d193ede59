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
	"github.com/galestream/gale/internal/testenv/kafkatest"
)

var workspace *cluster.Workspace

func TestMain(m *testing.M) { os.Exit(cluster.RunTests(m, &workspace)) }

const brokerSettings = `listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL
broker.session.timeout.ms=3000
ssl.keystore.type=PEM
ssl.keystore.location=%s
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`

// servers are Kafka and Redis. The test reaches both in the clear, and a topology with TLS and a password.
type servers struct {
	t       *testing.T
	dir     string
	broker  *kafkatest.Broker
	address string
	kafka   *kgo.Client
	admin   *kadm.Client
	redis   *goredis.Client
	// flags are for an example.
	flags []string
}

func startServers(t *testing.T, topics ...string) *servers {
	s := &servers{t: t, dir: t.TempDir()}
	certificate, password := s.write("both.pem", selfSigned(t)), s.write("password", []byte("force8\n"))
	securePort, redisPort, secureRedisPort := testenv.FreePort(t), testenv.FreePort(t), testenv.FreePort(t)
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

	s.broker = kafkatest.Start(t, kafkatest.Options{
		Listener: "SASL_SSL://" + loopback(securePort), Settings: fmt.Sprintf(brokerSettings, certificate),
		Format: []string{"--add-scram", "SCRAM-SHA-512=[name=gale,password=force8]"},
	})
	s.address = s.broker.Address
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
