package zktest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
)

// Where Debian's package zookeeper puts the server and its logger.
const (
	serverJar = "/usr/share/java/zookeeper.jar"
	loggerJar = "/usr/share/java/slf4j-simple.jar"
)

const settings = `tickTime=100
maxSessionTimeout=40000
dataDir=data
forceSync=no
preAllocSize=1024
clientPortAddress=%s
clientPort=%d
admin.enableServer=false
maxClientCnxns=0
`

// RealCommand returns the command line that runs Debian's ZooKeeper, alone or in an ensemble as the file says.
func RealCommand(configFile string) ([]string, error) {
	if _, err := os.Stat(serverJar); err != nil {
		return nil, fmt.Errorf("a real ZooKeeper needs Debian's package zookeeper: %w", err)
	}
	return []string{
		"java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.showDateTime=true",
		"-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS", "-cp", serverJar + ":" + loggerJar,
		"org.apache.zookeeper.server.quorum.QuorumPeerMain", configFile,
	}, nil
}

// LaunchReal is [Launch] for Debian's ZooKeeper, whatever the environment says.
func LaunchReal(ctx context.Context, port int, dir string) (stop func() error, err error) {
	command, err := RealCommand("zoo.cfg")
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "zoo.cfg"), fmt.Appendf(nil, settings, host, port), 0o600); err != nil {
		return nil, err
	}
	var output bytes.Buffer
	server := exec.CommandContext(context.WithoutCancel(ctx), command[0], command[1:]...)
	server.Dir, server.Stdout, server.Stderr = dir, &output, &output
	testenv.Tether(server)
	if err := server.Start(); err != nil {
		return nil, err
	}
	running, exited := context.WithCancelCause(context.Background())
	go func() {
		_ = server.Wait()
		exited(fmt.Errorf("ZooKeeper ended (%v):\n%s", server.ProcessState, &output))
	}()
	stop = func() error {
		diedEarly := context.Cause(running)
		_ = server.Process.Kill()
		<-running.Done()
		return diedEarly
	}

	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	err = testenv.Poll(ctx, func() bool { return running.Err() != nil || Mode(ctx, network.Address(host, port)) != "" })
	if err != nil || running.Err() != nil {
		_ = stop()
		return nil, fmt.Errorf("waiting for ZooKeeper to serve: %w", context.Cause(running))
	}
	return stop, nil
}

// Mode returns what the real server at address is: standalone, leader or follower, or "" if it does not serve.
func Mode(ctx context.Context, address string) string {
	conn, err := network.Dial(ctx, address)
	if err != nil {
		return ""
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return ""
	}
	reply, _ := io.ReadAll(conn)
	_, rest, _ := strings.Cut(string(reply), "Mode: ")
	mode, _, _ := strings.Cut(rest, "\n")
	return mode
}
