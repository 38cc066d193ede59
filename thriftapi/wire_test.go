package thriftapi

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/internal/stats"
)

var (
	nothing   = record()
	noInputs  = table(structCode, structCode)
	noEntries = table(stringCode, structCode)
)

func streamID(source string) value { return record(1, str(source), 2, str("default")) }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestReadsASubmissionAsStormsClientsWriteIt(t *testing.T) {
	fake := newFake(t)
	fake.start(t)
	spout := record(
		1, record(2, record(1, str("python"), 2, str("-s json words.Spout"))),
		2, record(1, noInputs, 2, entry(str("default"), record(1, list(stringCode, str("word")), 2, yes)), 3, i32(3), 4, str(`{"k":"v"}`)))
	inputs := table(structCode, structCode,
		streamID("a"), record(1, list(stringCode, str("word"))),
		streamID("b"), record(1, list(stringCode)),
		streamID("c"), record(2, nothing),
		streamID("d"), record(3, nothing),
		streamID("e"), record(4, nothing),
		streamID("f"), record(5, nothing),
		streamID("g"), record(6, record(1, str("com.example.Grouping"), 2, list(structCode))),
		streamID("h"), record(7, str("\xac\xed")),
		streamID("i"), record(8, nothing))
	bolts := table(stringCode, structCode,
		str("java"), record(1, record(1, str("\xac\xed")), 2, record(1, inputs, 2, noEntries)),
		str("go"), record(1, record(3, record(1, str("gale:"), 2, list(structCode))), 2, record(1, noInputs, 2, noEntries)))
	topology := record(1, entry(str("words"), spout), 2, bolts, 3, noEntries, 7, str("2.8.8"),
		1000, i32(1), 1001, str("count"), 1002, str(`{"n":1}`))
	options := record(1, i32(2), 2, record(1, table(stringCode, stringCode)))
	expect(t, fake.socket(t), "submitTopologyWithOpts",
		record(1, str("wc"), 2, str("inbox/one"), 3, str(`{"topology.debug":true}`), 4, topology, 5, options), nothing)

	var wantInputs []graph.Input
	for i, grouping := range []graph.Grouping{
		graph.Fields, graph.Global, graph.Shuffle, graph.All, graph.None, graph.Direct, graph.CustomJVM, graph.CustomJVM, graph.LocalOrShuffle,
	} {
		wantInputs = append(wantInputs, graph.Input{Source: string(rune('a' + i)), Stream: "default", Grouping: grouping})
	}
	wantInputs[0].Fields = []string{"word"}
	_, got, _ := fake.seen()
	equal(t, got, Submission{
		Name: "wc", Location: "inbox/one", Config: config.Config{"topology.debug": true}, Inactive: true,
		Topology: &graph.Topology{Definition: "count", Parameters: []byte(`{"n":1}`), Components: []graph.Component{
			{
				ID: "words", Spout: true, Parallelism: 3, Config: config.Config{"k": "v"},
				Code:    graph.Code{Language: graph.Shell, Command: "python", Script: "-s json words.Spout"},
				Streams: []graph.Stream{{ID: "default", Fields: []string{"word"}, Direct: true}},
			},
			{ID: "go", Parallelism: 1, Code: graph.Code{Language: graph.Go}},
			{ID: "java", Parallelism: 1, Code: graph.Code{Language: graph.JVM}, Inputs: wantInputs},
		}},
	})
}

func TestAMalformedSubmissionIsInvalidAndEveryProblemIsNamed(t *testing.T) {
	fake := newFake(t)
	fake.start(t)
	conn := fake.socket(t)
	future := record(6, record(1, str("gale:sticky"), 2, list(structCode)))
	inputs := table(structCode, structCode, streamID("a"), nothing, streamID("b"), record(2, nothing, 3, nothing), streamID("c"), future)
	bolts := table(stringCode, structCode,
		str("armless"), record(1, nothing, 2, record(1, inputs, 2, noEntries)),
		str("both"), record(1, record(1, str("x"), 2, nothing), 2, record(1, noInputs, 2, noEntries, 4, str("[1]"))))
	for _, c := range []struct {
		arguments value
		mentions  []string
	}{
		{record(3, str("{"), 4, record(1, noEntries, 2, bolts, 3, entry(str("old"), record(1, nothing)), 1002, str("{")), 5, record(1, i32(9))), []string{
			`"armless": its object must be exactly one`, `"both": its object must be exactly one`, `"both": json_conf must be a JSON object`,
			`of "a": it must have exactly one grouping, but has 0`, `of "b": it must have exactly one grouping, but has 2`,
			`unknown grouping "gale:sticky"`, `"old" is a state spout`, "the configuration must be a JSON object",
			"parameters are not JSON", "initial_status is 9",
		}},
		{record(1, str("wc")), []string{"no topology"}},
		{record(4, record(1, noEntries, 2, noEntries, 3, noEntries, 1000, i32(3))), []string{"format version 3"}},
	} {
		got := roundTrip(t, conn, message(callMessage, "submitTopologyWithOpts", c.arguments))
		const secondException = "\x0c\x00\x02"
		if !strings.HasPrefix(got, message(replyMessage, "submitTopologyWithOpts", value{bytes: secondException})) {
			t.Errorf("got %q, want InvalidTopologyException", got)
		}
		for _, mention := range c.mentions {
			if !strings.Contains(got, mention) {
				t.Errorf("%q does not mention %q", got, mention)
			}
		}
	}
	if changes, _, _ := fake.seen(); changes != nil {
		t.Errorf("nimbus was called: %q", changes)
	}
}

func TestChangesAndTransfersUseStormsFieldIDs(t *testing.T) {
	fake := newFake(t)
	fake.blobs = fstest.MapFS{"key": {Data: []byte("blob"), ModTime: time.UnixMilli(5)}}
	fake.start(t)
	conn := fake.socket(t)
	expect(t, conn, "isTopologyNameAllowed", record(1, str("wc")), record(0, yes))
	expect(t, conn, "beginFileUpload", nothing, record(0, str("inbox/one")))
	expect(t, conn, "uploadChunk", record(1, str("inbox/one"), 2, str("PK")), nothing)
	expect(t, conn, "finishFileUpload", record(1, str("inbox/one")), nothing)
	expect(t, conn, "submitTopology", record(1, str("wc"), 4, record(1, noEntries, 2, noEntries, 3, noEntries)), nothing)
	expect(t, conn, "deactivate", record(1, str("wc")), nothing)
	expect(t, conn, "activate", record(1, str("wc")), nothing)
	expect(t, conn, "killTopology", record(1, str("wc")), nothing)
	expect(t, conn, "killTopologyWithOpts", record(1, str("wc"), 2, nothing), nothing)
	expect(t, conn, "killTopologyWithOpts", record(1, str("wc"), 2, record(1, i32(0))), nothing)
	expectException(t, conn, "killTopologyWithOpts", record(1, str("wc"), 2, record(1, i32(-1))), 6, "must be 0 or more")
	changes, submitted, uploaded := fake.seen()
	equal(t, changes, []string{"finish inbox/one", "submit wc", "wc active false", "wc active true", "kill wc", "kill wc", "kill wc after 0s"})
	equal(t, string(uploaded), "PK")
	equal(t, submitted, Submission{Name: "wc", Config: config.Config{}, Topology: &graph.Topology{}})

	expect(t, conn, "beginBlobDownload", record(1, str("other")), record(2, record(1, str("no such blob: other"))))
	expect(t, conn, "getBlobMeta", record(1, str("other")), record(2, record(1, str("no such blob: other"))))
	expect(t, conn, "getBlobMeta", record(1, str("key")), record(0, record(1, record(1, list(structCode)), 2, i64(5))))
	got := roundTrip(t, conn, message(callMessage, "beginBlobDownload", record(1, str("key"))))
	const sessionLength = 26
	end := len(got) - len(record(3, i64(4)).bytes) - 1
	session := str(got[end-sessionLength : end])
	equal(t, got, message(replyMessage, "beginBlobDownload", record(0, record(1, i64(5), 2, session, 3, i64(4)))))
	expect(t, conn, "downloadBlobChunk", record(1, session), record(0, str("blob")))
	expect(t, conn, "downloadBlobChunk", record(1, session), record(0, str("")))
	expectException(t, conn, "downloadBlobChunk", record(1, session), 6, "no download")
}

func TestExceptionsUseStormsFieldIDs(t *testing.T) {
	submit := record(4, record(1, noEntries, 2, noEntries, 3, noEntries))
	for _, c := range []struct {
		call      string
		arguments value
		kind      error
		field     int
	}{
		{"submitTopology", submit, ErrAlreadyAlive, 1},
		{"submitTopology", submit, ErrInvalidTopology, 2},
		{"submitTopologyWithOpts", submit, ErrAlreadyAlive, 1},
		{"killTopology", nothing, ErrNotAlive, 1},
		{"killTopologyWithOpts", nothing, ErrNotAlive, 1},
		{"activate", nothing, ErrNotAlive, 1},
		{"deactivate", nothing, ErrNotAlive, 1},
	} {
		fake := newFake(t)
		err := fmt.Errorf("wc is %w", c.kind)
		fake.onChange = func(context.Context) error { return err }
		fake.start(t)
		expect(t, fake.socket(t), c.call, c.arguments, record(c.field, record(1, str(err.Error()))))
	}
}

func TestSummariesUseStormsFieldIDs(t *testing.T) {
	fake := newFake(t)
	fake.cluster = Cluster{
		Nimbuses:    []NimbusSummary{{Host: "n", Port: 1, Uptime: 2 * time.Second, Version: "v"}},
		Supervisors: []SupervisorSummary{{ID: "s", Host: "h", Uptime: 9 * time.Second, Slots: 4, UsedSlots: 3, Version: "v", Platform: "linux/arm64"}},
		Topologies: []TopologySummary{{
			TopologyBasics: TopologyBasics{ID: "wc-1", Name: "wc", Status: "ACTIVE", Owner: "me", SchedulerStatus: "short", Uptime: time.Minute},
			Tasks:          8, Executors: 5, Workers: 2,
		}},
	}
	gpus := map[string]float64{"gpu.count": 2}
	fake.cluster.Supervisors[0].Standing = Standing{Used: resource.Amounts{CPU: 30, MemoryMB: 40, Named: gpus}, Unhealthy: "hot"}
	fake.cluster.Topologies[0].Requested = resource.Amounts{CPU: 3, MemoryMB: 3, OffHeapMB: 2, Named: gpus}
	fake.cluster.Topologies[0].Assigned = resource.Amounts{CPU: 6, MemoryMB: 9, OffHeapMB: 5}
	fake.start(t)
	conn := fake.socket(t)
	topology := record(1, str("wc-1"), 2, str("wc"), 3, i32(8), 4, i32(5), 5, i32(2), 6, i32(60), 7, str("ACTIVE"), 513, str("short"), 514, str("me"),
		521, double(1), 522, double(2), 523, double(3), 524, double(4), 525, double(5), 526, double(6), 527, entry(str("gpu.count"), double(2)))
	expect(t, conn, "getClusterInfo", nothing, record(0, record(
		1, list(structCode, record(1, str("h"), 2, i32(9), 3, i32(4), 4, i32(3), 5, str("s"), 6, str("v"),
			8, double(40), 9, double(30), 12, yes, 13, entry(str("gpu.count"), double(2)), 1000, str("linux/arm64"), 1102, str("hot"))),
		3, list(structCode, topology),
		4, list(structCode, record(1, str("n"), 2, i32(1), 3, i32(2), 4, no, 5, str("v"))))))
	expect(t, conn, "getLeader", nothing, record(0, record(1, str("127.0.0.1"), 2, i32(fake.port), 3, i32(7), 4, yes, 5, str("2.8.8"))))
	expect(t, conn, "getTopologySummaries", nothing, record(0, list(structCode, topology)))
	expect(t, conn, "getTopologySummary", record(1, str("wc-1")), record(0, topology))
	expect(t, conn, "getTopologySummaryByName", record(1, str("wc")), record(0, topology))
	for _, name := range []string{
		"getTopologySummary", "getTopologySummaryByName",
		"getTopologyInfo", "getTopologyInfoWithOpts", "getTopologyInfoByName", "getTopologyInfoByNameWithOpts",
		"getTopologyConf", "getTopology", "getUserTopology",
	} {
		expect(t, conn, name, record(1, str("gone")), record(1, record(1, str("gone is not alive"))))
	}
	got, err := dial(t, fake.conf).Cluster(t.Context())
	must(t, err)
	equal(t, got, fake.cluster)
}

func runningTopology(t *testing.T) *fakeNimbus {
	fake := newFake(t)
	spout := stats.Task{
		Outputs: []stats.Output{{Stream: "default", Emitted: 10, Transferred: 20, Acked: 4, Failed: 1, CompleteNanos: 6e6}},
		Pending: 5, Metrics: map[string]float64{"lag": 0.5},
	}
	var history stats.History
	earlier := stats.Output{Stream: "default", Emitted: 7, Transferred: 14, Acked: 3, Failed: 1, CompleteNanos: 2e6}
	history.Record(stats.Task{Outputs: []stats.Output{earlier}}, time.Hour)
	spout = history.Record(spout, time.Hour+10*time.Minute)
	bolt := func(executed int64, nanos float64) stats.Task {
		return stats.Task{Inputs: []stats.Input{
			{Source: "in", Stream: "default", Executed: executed, Acked: 2, Failed: 1, ExecuteNanos: nanos, ProcessNanos: 3e6},
		}}
	}
	fake.cluster.Topologies = []TopologySummary{{TopologyBasics: TopologyBasics{ID: "wc-1", Name: "wc"}}}
	fake.info = TopologyInfo{
		TopologyBasics: TopologyBasics{ID: "wc-1", Name: "wc", Status: "ACTIVE", Owner: "me", Uptime: time.Minute},
		Executors: []Executor{
			{Tasks: graph.Range{First: 1, Last: 2}, Component: "in", Spout: true, Host: "h", Port: 6700, Stats: map[int]stats.Task{1: spout, 2: spout}},
			{Tasks: graph.Range{First: 3, Last: 4}, Component: "out", Host: "h", Port: 6700, Stats: map[int]stats.Task{3: bolt(1, 7e6), 4: bolt(9, 13e6)}},
			{Tasks: graph.Range{First: 5, Last: 5}, Component: "out", Host: "h", Port: 6701, Uptime: time.Second, Stats: map[int]stats.Task{}},
		},
		Errors: map[string][]stats.ErrorReport{"out": {
			{Text: "new", Time: time.Unix(1<<32, 0), Host: "h", Port: 6700},
			{Text: "old", Time: time.Unix(3, 0), Host: "h", Port: 6701},
		}},
	}
	fake.start(t)
	return fake
}

func TestTopologyInfoAddsUpTasksAsStormsClientsReadThem(t *testing.T) {
	conn := runningTopology(t).socket(t)
	// The spout's last ten minutes differ from the other windows.
	windows := func(recent, v value) value {
		return table(stringCode, mapCode, str("600"), recent, str("10800"), v, str("86400"), v, str(":all-time"), v)
	}
	output := func(recent, v value) value { return windows(entry(str("default"), recent), entry(str("default"), v)) }
	input := func(v value) value { return windows(entry(streamID("in"), v), entry(streamID("in"), v)) }
	silent := windows(table(stringCode, i64Code), table(stringCode, i64Code))
	executors := list(structCode,
		record(1, record(1, i32(1), 2, i32(2)), 2, str("in"), 3, str("h"), 4, i32(6700), 5, i32(0), 7, record(
			1, output(i64(6), i64(20)), 2, output(i64(12), i64(40)),
			3, record(2, record(1, output(i64(2), i64(8)), 2, output(i64(0), i64(2)), 3, output(double(4), double(1.5)))),
			4, double(1)), 1000, yes),
		record(1, record(1, i32(3), 2, i32(4)), 2, str("out"), 3, str("h"), 4, i32(6700), 5, i32(0), 7, record(
			1, silent, 2, silent,
			3, record(1, record(1, input(i64(4)), 2, input(i64(2)), 3, input(double(1.5)), 4, input(i64(10)), 5, input(double(2)))),
			4, double(1)), 1000, no),
		record(1, record(1, i32(5), 2, i32(5)), 2, str("out"), 3, str("h"), 4, i32(6701), 5, i32(1), 1000, no))
	newer := record(1, str("new"), 2, i32(1<<31-1), 3, str("h"), 4, i32(6700), 1000, i64(1000<<32))
	older := record(1, str("old"), 2, i32(3), 3, str("h"), 4, i32(6701), 1000, i64(3000))
	info := func(errors ...value) value {
		return record(0, record(1, str("wc-1"), 2, str("wc"), 3, i32(60), 4, executors, 5, str("ACTIVE"),
			6, entry(str("out"), list(structCode, errors...)), 514, str("me"),
			521, double(0), 522, double(0), 523, double(0), 524, double(0), 525, double(0), 526, double(0)))
	}
	expect(t, conn, "getTopologyInfo", record(1, str("wc-1")), info(newer, older))
	expect(t, conn, "getTopologyInfoByName", record(1, str("wc")), info(newer, older))
	expect(t, conn, "getTopologyInfoWithOpts", record(1, str("wc-1"), 2, record(1, i32(0))), info(newer, older))
	expect(t, conn, "getTopologyInfoWithOpts", record(1, str("wc-1"), 2, record(1, i32(1))), info())
	expect(t, conn, "getTopologyInfoByNameWithOpts", record(1, str("wc"), 2, record(1, i32(2))), info(newer))
}

func TestOurClientGetsEachTaskWhole(t *testing.T) {
	fake := runningTopology(t)
	got, err := dial(t, fake.conf).TopologyInfoByName(t.Context(), "wc")
	must(t, err)
	equal(t, got, fake.info)
}

func TestSettingsAndLogLevelsUseStormsFieldIDs(t *testing.T) {
	fake := runningTopology(t)
	conn := fake.socket(t)
	expect(t, conn, "getNimbusConf", nothing, record(0, str(fmt.Sprintf(`{"nimbus.thrift.port":%d}`, fake.port))))
	expect(t, conn, "getTopologyConf", record(1, str("wc-1")), record(0, str(`{"k":1}`)))
	spout := record(1, record(2, record(1, str("python"), 2, str("in.py"))), 2, record(1, noInputs, 2, noEntries, 3, i32(2)))
	for _, name := range []string{"getTopology", "getUserTopology"} {
		expect(t, conn, name, record(1, str("wc-1")), record(0, record(1, entry(str("in"), spout), 2, noEntries, 3, noEntries, 1000, i32(1))))
	}

	levels := func(entries ...value) value { return record(2, table(stringCode, structCode, entries...)) }
	expect(t, conn, "setLogConfig", record(1, str("wc-1"), 2, levels(
		str("ROOT"), record(1, i32(2), 2, str("DEBUG"), 3, i32(30)), str("in"), record(1, i32(3)), str("out"), record(1, i32(1)))), nothing)
	expectException(t, conn, "setLogConfig", record(1, str("wc-1"), 2, levels(str("ROOT"), record(1, i32(2)))), 6, "no target_log_level")
	changes, _, _ := fake.seen()
	equal(t, changes, []string{fmt.Sprint("levels of wc-1 ", map[string]LogLevel{"ROOT": {Level: "DEBUG", Timeout: 30 * time.Second}, "in": {}})})
	expect(t, conn, "getLogConfig", record(1, str("wc-1")), record(0, levels(str("ROOT"), record(1, i32(2), 2, str("WARN"), 3, i32(60), 4, i64(9)))))
}
