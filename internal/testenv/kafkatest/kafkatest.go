// Package kafkatest runs a real Kafka broker for a test, on free loopback ports and in a temporary folder. It needs a JDK,
// and Maven fetches the broker once.
package kafkatest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
)

const commonSettings = `process.roles=broker,controller
node.id=1
controller.quorum.voters=1@%[1]s
controller.listener.names=CONTROLLER
listeners=CONTROLLER://%[1]s,PLAINTEXT://%[2]s%[3]s
log.dirs=data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
broker.session.timeout.ms=6000
broker.heartbeat.interval.ms=500
log.cleaner.dedupe.buffer.size=2000000
`

// Options add to a plain broker.
type Options struct {
	// Listener is a further one, such as SASL_SSL://127.0.0.1:9093.
	Listener string
	// Settings are lines for server.properties, which override the usual ones.
	Settings string
	// Format has further arguments for the tool that formats the broker's storage.
	Format []string
}

// Properties returns the server.properties of a cluster of one, which keeps its logs in the folder "data". The two
// addresses are those of its controller, and of its clients.
func (o Options) Properties(controller, address string) []byte {
	moreListeners := ""
	if o.Listener != "" {
		moreListeners = "," + o.Listener
	}
	return []byte(fmt.Sprintf(commonSettings, controller, address, moreListeners) + o.Settings)
}

// FormatArguments are Java's for formatting the storage, which must come before a broker's first start.
func (o Options) FormatArguments() []string {
	format := []string{"kafka.tools.StorageTool", "format", "--config", "server.properties", "--cluster-id", "Z2FsZS1waXBlbGluZXMtMQ"}
	return append(format, o.Format...)
}

// A Broker is a cluster of one. It is killed when the test ends.
type Broker struct {
	// Address takes clients in the clear, also after a restart.
	Address string
	// Dir has the partitions' logs in its folder "data".
	Dir string

	t         testing.TB
	classPath string
	process   *testenv.Command
}

// Start returns an empty broker once it serves.
func Start(t testing.TB, options Options) *Broker {
	t.Helper()
	freeAddress := func() string { return network.Address("127.0.0.1", testenv.FreePort(t)) }
	pom := filepath.Join(testenv.Root(), "internal", "testenv", "kafkatest", "pom.xml")
	b := &Broker{Address: freeAddress(), Dir: t.TempDir(), t: t, classPath: testenv.ClassPath(t, pom)}
	testenv.Must(t, os.WriteFile(filepath.Join(b.Dir, "server.properties"), options.Properties(freeAddress(), b.Address), 0o600))
	b.Java(options.FormatArguments()...).Expect(0)
	b.Start()
	return b
}

// Java starts a class or a source file in Dir, with Kafka's libraries.
func (b *Broker) Java(args ...string) *testenv.Command {
	command := exec.Command("java", append([]string{
		"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp", b.classPath,
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
	}, args...)...)
	command.Dir, command.Env = b.Dir, append(command.Environ(), "LC_ALL=C.UTF-8")
	return testenv.StartCommand(b.t, command)
}

// Start starts a broker that has crashed, and returns once it serves.
func (b *Broker) Start() {
	process := b.Java("kafka.Kafka", "server.properties")
	b.process = process
	b.t.Cleanup(func() { process.Signal(os.Kill) })

	// On a loaded machine a JVM needs more than the usual patience. Await then explains a broker that has not started.
	const started = "Kafka Server started"
	ctx, cancel := context.WithTimeout(b.t.Context(), 4*testenv.Patience)
	defer cancel()
	_ = testenv.Poll(ctx, func() bool {
		hasExited := syscall.Kill(process.Pid(), 0) != nil
		return hasExited || strings.Contains(process.Output(), started)
	})
	process.Await(started)
}

// Crash kills the broker, and waits until it has ended.
func (b *Broker) Crash() {
	b.process.Signal(os.Kill)
	b.process.Wait()
}
