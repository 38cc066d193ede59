package nimbus_test

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/launch"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/zktest"
	"github.com/galestream/gale/thriftapi"
)

const filesStored = "stored a topology's files"

func TestASubmissionIsStoredAssignedAndServedAndAKillRemovesItAll(t *testing.T) {
	const name = "größer 50% 🌩"
	c := newCluster(t)
	c.supervisor("a", 1, 2, 3)
	c.supervisor("b", 1, 2, 3)
	d := c.nimbus()
	s := d.submission(name, 2)
	must(t, d.Submit(t.Context(), s))

	state := c.topology(name)
	if !regexp.MustCompile(`^`+name+`-1-\d{10}$`).MatchString(state.ID) || len(state.Assignment.LinkSecret) != 32 {
		t.Errorf("the id is %q, and the secret has %d bytes", state.ID, len(state.Assignment.LinkSecret))
	}
	if got, want := fmt.Sprint(state.Assignment.Workers), "[{a a 1 1 [{1 2} {5 5}]  0} {b b 1 1 [{3 4}]  0}]"; got != want {
		t.Errorf("the workers are %s, want %s", got, want)
	}
	if got := d.summary(name); got.Status != "ACTIVE" || got.Tasks != 5 || got.Executors != 3 || got.Workers != 2 || got.SchedulerStatus != "" {
		t.Errorf("the summary is %+v", got)
	}
	for _, file := range []string{launch.JarFile, launch.CodeFile, launch.ConfFile} {
		var blob bytes.Buffer
		must(t, d.Download(t.Context(), thriftapi.BlobKey(state.ID, file), &blob))
		if sum := fmt.Sprintf("%x", sha256.Sum256(blob.Bytes())); sum != state.Assignment.Files[file] {
			t.Errorf("%s does not match its checksum", file)
		}
	}
	uploaded, _ := os.Stat(s.Location)
	if stored, _ := os.Stat(d.path("stormdist", state.ID, launch.JarFile)); !os.SameFile(uploaded, stored) {
		t.Error("the stored bundle is no hard link to the upload")
	}
	if znodes := c.topologyZnodes(); len(znodes) != 4 {
		t.Errorf("the znodes are %q", znodes)
	}

	must(t, d.Kill(t.Context(), name, new(time.Duration(0))))
	testenv.Eventually(t, "the files and znodes to go", func() bool { return len(d.files("stormdist"))+len(c.topologyZnodes()) == 0 })
	if err := d.Download(t.Context(), thriftapi.BlobKey(state.ID, launch.JarFile), new(bytes.Buffer)); !errors.Is(err, thriftapi.ErrKeyNotFound) {
		t.Errorf("a download after the kill gave %v", err)
	}
	must(t, d.Submit(t.Context(), s)) // the same upload serves again
}

func uploadZip(d *daemon, entry, text string) (location string) {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	w, err := archive.Create(entry)
	must(d.t, err)
	_, err = w.Write([]byte(text))
	path := filepath.Join(d.t.TempDir(), "upload")
	must(d.t, errors.Join(err, archive.Close(), os.WriteFile(path, data.Bytes(), 0o600)))
	location, err = d.Upload(d.t.Context(), path, nil)
	must(d.t, err)
	return location
}

func TestARefusalNamesEveryProblemAndLeavesNothing(t *testing.T) {
	c := newCluster(t)
	c.supervisor("a", 1)
	d := c.nimbus(config.Config{config.SlotsPerTopology.Name: 10, config.ExecutorsPerTopology.Name: 10, config.MaxTasks.Name: 50, config.MaxUnpackedMB.Name: 1})
	type submission = *thriftapi.Submission
	bolt := func(s submission) *graph.Component { return s.Topology.Component("count") }
	refuse := func(s thriftapi.Submission, wants ...string) {
		err := d.Submit(t.Context(), s)
		for _, want := range wants {
			if !errors.Is(err, thriftapi.ErrInvalidTopology) || !strings.Contains(err.Error(), want) {
				t.Errorf("want a refusal with %s; got %v", want, err)
			}
		}
	}
	everything, all := d.submission("t", 1), []string{}
	for want, spoil := range map[string]func(submission){
		`name "a/b"`: func(s submission) { s.Name = "a/b" },
		`bolt "count" subscribes to stream "nope"`: func(s submission) {
			bolt(s).Inputs = append(bolt(s).Inputs, graph.Input{Source: "lines", Stream: "nope", Grouping: graph.All})
		},
		`field "nope"`:                  func(s submission) { bolt(s).Inputs[0].Fields = []string{"nope"} },
		`topology.workers is "many"`:    func(s submission) { s.Config[config.Workers.Name] = "many" },
		`bolt "count" asks for 9000 MB`: func(s submission) { bolt(s).Config[config.OnHeapMB.Name] = 9000 },
		`names no definition`:           func(s submission) { s.Topology.Definition = "" },
		`--platform linux/amd64`:        func(s submission) { s.Location = d.upload("darwin/arm64") },
	} {
		s := d.submission("t", 1)
		spoil(&s)
		refuse(s, want)
		spoil(&everything)
		all = append(all, want)
	}
	refuse(everything, all...)
	for want, spoil := range map[string]func(submission){
		"nimbus.slots.perTopology":     func(s submission) { s.Config[config.Workers.Name] = 11 },
		"nimbus.executors.perTopology": func(s submission) { s.Topology.Component("lines").Parallelism = 9 },
		"gale.nimbus.tasks.max":        func(s submission) { bolt(s).Config[config.Tasks.Name] = 51 },
		"gale.nimbus.unpacked.max.mb":  func(s submission) { s.Location = uploadZip(d, "resources/large", strings.Repeat("x", 1<<20+1)) },
		"too new":                      func(s submission) { s.Location = uploadZip(d, "gale.json", `{"version":99}`) },
		"JVM jar":                      func(s submission) { s.Location = uploadZip(d, "Main.class", "") },
		"not a finished upload": func(s submission) {
			elsewhere := filepath.Join(t.TempDir(), filepath.Base(s.Location))
			must(t, os.Link(s.Location, elsewhere))
			s.Location = elsewhere
		},
	} {
		s := d.submission("t", 1)
		spoil(&s)
		refuse(s, want)
	}
	if znodes, files := c.topologyZnodes(), d.files("stormdist"); len(znodes)+len(files) > 0 {
		t.Errorf("left behind: %q and %v", znodes, files)
	}
}

func TestOneOfManySubmissionsOfANameWins(t *testing.T) {
	c := newCluster(t)
	d := c.nimbus()
	s, outcomes := d.submission("t", 1), make([]error, 6)
	var racing sync.WaitGroup
	for i := range outcomes {
		client := d.dial()
		racing.Go(func() { outcomes[i] = client.Submit(t.Context(), s) })
	}
	racing.Wait()
	outcomes = slices.DeleteFunc(outcomes, func(err error) bool { return errors.Is(err, thriftapi.ErrAlreadyAlive) })
	if len(outcomes) != 1 || outcomes[0] != nil || len(d.files("stormdist")) != 1 || len(c.topologyZnodes()) != 4 {
		t.Errorf("the outcomes are %v, and the folders %v", outcomes, d.files("stormdist"))
	}
	for name, want := range map[string]bool{"t": false, "u": true, "a.b": false} {
		if got, err := d.NameAllowed(t.Context(), name); got != want || err != nil {
			t.Errorf("NameAllowed(%q) = %v, %v", name, got, err)
		}
	}
}

func TestNoNodesSettingsEnterATopologyAndEachNodeKeepsItsName(t *testing.T) {
	c := newCluster(t)
	c.supervisor("127.0.0.3", 1)
	c.supervisor("127.0.0.4", 1)
	d := c.nimbus(config.Config{
		config.LocalHostname.Name: "127.0.0.2", "operator.password": "x",
		config.MessageTimeout.Name: 12, config.Debug.Name: true, config.MaxSpoutPending.Name: 5,
	})
	s := d.submission("t", 2)
	s.Config = config.Merge(s.Config, c.conf, config.Config{
		config.LocalHostname.Name: "laptop", config.LocalDir.Name: "/home", config.Insecure.Name: true, config.Jar.Name: "x", "nimbus.host": "n",
		config.Debug.Name: "false", config.MaxSpoutPending.Name: nil, config.TopologyID.Name: "forged", "mine": "kept",
	})
	must(t, d.Submit(t.Context(), s))

	id := c.topology("t").ID
	stored, err := os.ReadFile(d.path("stormdist", id, launch.ConfFile))
	must(t, err)
	got, err := config.DecodeStored(stored)
	must(t, err)
	want := config.Config{
		"storm.id": id, "topology.name": "t", "mine": "kept", "topology.workers": 2,
		"topology.message.timeout.secs": 12, "topology.debug": false, "topology.max.spout.pending": nil,
	}
	if diff := cmp.Diff(fmt.Sprint(want), fmt.Sprint(got)); diff != "" {
		t.Error(diff)
	}
	summary, err := d.Cluster(t.Context())
	must(t, err)
	if n := summary.Nimbuses; len(n) != 1 || n[0].Host != "127.0.0.2" || !n[0].Leader || n[0].Version != "2.8.8" {
		t.Errorf("the nimbuses are %+v", n)
	}
	for i, w := range c.topology("t").Assignment.Workers {
		if s := summary.Supervisors[i]; w.Host != fmt.Sprint("127.0.0.", 3+i) || s.Host != w.Host || s.UsedSlots != 1 {
			t.Errorf("worker %+v is on %+v", w, s)
		}
	}
}

func TestTheCleanerSparesASubmissionUnderWay(t *testing.T) {
	c := newCluster(t)
	paused, resume := make(chan struct{}), make(chan struct{})
	d := c.nimbusLogging(hooked(t, map[string]func(){filesStored: func() {
		close(paused)
		select {
		case <-resume:
		case <-t.Context().Done():
		}
	}}), config.Config{config.CleanupInterval.Name: 0.01})
	s, submitted := d.submission("t", 1), make(chan error, 1)
	c.background(func(ctx context.Context) { submitted <- d.Submit(ctx, s) })
	select {
	case <-paused:
	case err := <-submitted:
		t.Fatalf("the submission ended early: %v", err)
	}
	for range 3 { // each stray folder that goes proves a round of the cleaner
		stray := d.path("stormdist", "stray-1-1")
		must(t, os.Mkdir(stray, 0o700))
		testenv.Eventually(t, "the cleaner", func() bool { _, err := os.Stat(stray); return err != nil })
	}
	close(resume)
	must(t, <-submitted)
	if files := d.files(filepath.Join("stormdist", c.topology("t").ID)); len(files) != 3 {
		t.Errorf("the topology's files are %v", files)
	}
}

func TestHalfAnUploadGoesAfterItsExpiry(t *testing.T) {
	const expiry = 500 * time.Millisecond
	d := newCluster(t).nimbus(config.Config{config.CleanupInterval.Name: 0.01, config.UploadExpiration.Name: expiry.Seconds()})
	path := filepath.Join(t.TempDir(), "large")
	must(t, os.WriteFile(path, make([]byte, 2<<20), 0o600))
	ctx, abandon := context.WithCancel(t.Context())
	defer abandon()
	began := time.Now()
	_, err := d.Upload(ctx, path, func(sent, _ int64) {
		if sent > 0 {
			abandon()
		}
	})
	if err == nil {
		t.Fatal("the upload finished")
	}
	testenv.Eventually(t, "the inbox to empty", func() bool { return len(d.files("inbox")) == 0 })
	if lasted := time.Since(began); lasted < expiry {
		t.Errorf("it went after %v", lasted)
	}
}

func TestASubmissionCutOffFromZooKeeperCompletesOnceOrLeavesNothing(t *testing.T) {
	// A cut loses the write. A freeze delivers it after nimbus has given up on the connection.
	for name, interrupt := range map[string]func(*testenv.Proxy){"cut": (*testenv.Proxy).Cut, "frozen": (*testenv.Proxy).Freeze} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			proxy := testenv.StartProxy(t, zktest.Address(c.conf))
			log := hooked(t, map[string]func(){
				filesStored:                   sync.OnceFunc(func() { interrupt(proxy) }),
				"this nimbus no longer leads": proxy.Restore,
			})
			d := c.nimbusLogging(log, zktest.Config(proxy.Port),
				config.Config{config.CleanupInterval.Name: 0.01, config.ZooKeeperSessionTimeout.Name: 5000})
			s := d.submission("t", 1)
			if err := d.Submit(t.Context(), s); err != nil {
				if !strings.Contains(err.Error(), "submit again") {
					t.Errorf("the error is %v", err)
				}
				testenv.Eventually(t, "the files to go", func() bool { return len(d.files("stormdist")) == 0 })
				must(t, d.Submit(t.Context(), s))
			}
			if znodes, files := c.topologyZnodes(), d.files("stormdist"); len(znodes) != 4 || len(files) != 1 {
				t.Errorf("the znodes are %q, and the folders %v", znodes, files)
			}
		})
	}
}
