package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/galestream/gale/internal/testenv"
)

// buildPeer fetches a peer's jars from Maven into home/lib, and compiles its job into home/job.jar.
func (b *bench) buildPeer(ctx context.Context, peer string) (home string, err error) {
	home = filepath.Join(b.workspace.Dir, peer)
	source, lib, classes := filepath.Join(peersDir, peer), filepath.Join(home, "lib"), filepath.Join(home, "classes")
	if err := fetchJars(ctx, filepath.Join(source, "pom.xml"), lib); err != nil {
		return "", err
	}
	// Storm's dependencies bring a second logging back end. Neither pattern can be malformed.
	secondLogger, _ := filepath.Glob(filepath.Join(lib, "*reload4j*"))
	sources, _ := filepath.Glob(filepath.Join(source, "*.java"))
	for _, jar := range secondLogger {
		err = errors.Join(err, os.Remove(jar))
	}
	return home, errors.Join(err,
		execute(exec.CommandContext(ctx, "javac", slices.Concat(
			[]string{"-nowarn", "-proc:none", "-encoding", "UTF-8", "-cp", lib + "/*", "-d", classes, filepath.Join(peersDir, "Meter.java")}, sources)...)),
		execute(exec.CommandContext(ctx, "jar", "cf", filepath.Join(home, "job.jar"), "-C", classes, ".")))
}

func fetchJars(ctx context.Context, pom, into string) error {
	if err := execute(exec.CommandContext(ctx, "mvn", "-B", "-q", "-f", pom, "dependency:copy-dependencies", "-DoutputDirectory="+into)); err != nil {
		return fmt.Errorf("the peers and Kafka need Maven and Java 17; make bench PEERS= measures Gale alone: %w", err)
	}
	return nil
}

const peersDir = "bench/peers"

// startJava runs a JVM in home, with its output in home/name.log, until stop is called.
func startJava(home, name string, args ...string) (pid int, stop func() error, err error) {
	log, err := os.Create(filepath.Join(home, name+".log"))
	if err != nil {
		return 0, nil, err
	}
	defer log.Close()
	java := exec.Command("java", args...)
	java.Dir, java.Stdout, java.Stderr = home, log, log
	testenv.Tether(java)
	if err := java.Start(); err != nil {
		return 0, nil, err
	}
	return java.Process.Pid, func() error {
		_ = java.Process.Kill()
		_ = java.Wait()
		if java.ProcessState.Exited() {
			output, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%s ended by itself:\n%s", name, output)
		}
		return nil
	}, nil
}

// tunedHeap is the heap of a tuned peer's workers.
var tunedHeap = []string{"-Xms2g", "-Xmx2g", "-XX:+UseParallelGC"}
