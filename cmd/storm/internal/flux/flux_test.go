package flux

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

var classes = strings.NewReplacer("SPOUT", shellSpoutClass, "BOLT", shellBoltClass)

// read reads main.yaml among the files, which are in a folder that is not the working one.
func read(t *testing.T, source Source, files map[string]string) (_ Topology, warnings, problems string) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(classes.Replace(text)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if source.File = filepath.Join(dir, "main.yaml"); source.Properties != "" {
		source.Properties = filepath.Join(dir, source.Properties)
	}
	topology, warned, err := Read(source)
	if err != nil {
		problems = err.Error()
	} else if err := graph.Validate(topology.Graph, topology.Config); err != nil {
		t.Errorf("it is not valid: %v", err)
	}
	short := strings.NewReplacer(dir+"/", "")
	return topology, short.Replace(strings.Join(warned, "\n")), short.Replace(problems)
}

func expectEqual(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
}

func TestEveryPartOfAShellTopologyIsRead(t *testing.T) {
	got, warnings, problems := read(t, Source{}, map[string]string{"main.yaml": `
name: "whole"
config:
  topology.workers: "3"
  topology.debug: off
  own: {since: 2030-01-02}
components: []
spouts:
  - id: source
    className: SPOUT
    constructorArgs: [[node, source.js], [on, 1.10]]
    parallelism: 2
    numTasks: 4
    onHeapMemoryLoad: 64
    offHeapMemoryLoad: -1
    cpuLoad: 10
    configMethods:
      - {name: setNamedStream, args: [picked, [x]]}
bolts:
  - &first
    id: first
    className: BOLT
    constructorArgs: [[python3, -u, a b.py]]
    properties:
      - {name: env, value: {VERSION: 1.10}}
    configMethods:
      - {name: setDefaultStream, args: [[y]]}
      - {name: addComponentConfig, args: [own.list, [1, yes]]}
      - {name: changeChildCWD, args: [no]}
  - {<<: *first, id: second, constructorArgs: [[./run]], properties: , configMethods: []}
streams:
  - {name: unused, from: source, to: first, grouping: {type: FIELDS, args: [on]}}
  - {from: source, to: second, grouping: {type: DIRECT, streamId: picked}}
  - {from: first, to: second, grouping: {type: local_or_shuffle}}
`})
	expectEqual(t, "", warnings+problems)
	shell := func(command, script string) graph.Code {
		return graph.Code{Language: graph.Shell, Command: command, Script: script}
	}
	expectEqual(t, Topology{
		Name: "whole", Config: config.Config{"topology.workers": 3, "topology.debug": false, "own": map[string]any{"since": "2030-01-02"}},
		Graph: &graph.Topology{Components: []graph.Component{{
			ID: "source", Spout: true, Code: shell("node", "source.js"), Parallelism: 2,
			Config:  config.Config{"topology.tasks": 4, config.OnHeapMB.Name: 64.0, "topology.component.cpu.pcore.percent": 10.0},
			Streams: []graph.Stream{{ID: "default", Fields: []string{"on", "1.10"}}, {ID: "picked", Fields: []string{"x"}, Direct: true}},
		}, {
			ID: "first", Code: shell("python3", "-u a b.py"), Parallelism: 1,
			Config: config.Config{
				"gale.shell.arguments": []string{"-u", "a b.py"}, "gale.shell.in.resources": false,
				"topology.environment": map[string]string{"VERSION": "1.10"}, "own.list": []any{1, true},
			},
			Streams: []graph.Stream{{ID: "default", Fields: []string{"y"}}},
			Inputs:  []graph.Input{{Source: "source", Stream: "default", Grouping: graph.Fields, Fields: []string{"on"}}},
		}, {
			ID: "second", Code: shell("./run", ""), Parallelism: 1, Config: config.Config{"gale.shell.arguments": []string{}},
			Inputs: []graph.Input{
				{Source: "source", Stream: "picked", Grouping: graph.Direct}, {Source: "first", Stream: "default", Grouping: graph.LocalOrShuffle},
			},
		}}},
	}, got)
}

// small has four lines, so what a test adds starts on the fifth.
const small = `name: small
spouts: [{id: s, className: SPOUT, constructorArgs: [[run, own], [x]]}]
bolts:
  - {id: b, className: BOLT, constructorArgs: [[run, own]]}
`

const sToB = "streams: [{from: s, to: b, grouping: {type: ALL}}]\n"

func TestIncludes(t *testing.T) {
	included := classes.Replace(`name: included
config: {both: included, only: included}
includes: [{file: deeper.yaml}]
bolts:
  - {id: b, className: BOLT, constructorArgs: [[run, included]]}
  - {id: c, className: BOLT, constructorArgs: [[run, included]]}
streams: [{from: s, to: c, grouping: {type: NONE}}, {from: s, to: b, grouping: {type: ALL}}]
`)
	for include, want := range map[string]string{
		"{file: other.yaml}":                         "small own included own included",
		"{file: other.yaml, override: true}":         "included included included included included",
		"{file: /inside/other.yaml, resource: true}": "small own included own included",
	} {
		got, warnings, problems := read(t, Source{Bundle: fstest.MapFS{"inside/other.yaml": {Data: []byte(included)}}},
			map[string]string{"main.yaml": small + sToB + "config: {both: own}\nincludes: [" + include + "]", "other.yaml": included})
		if problems != "" || !strings.Contains(warnings, "other.yaml:3: this include is ignored") || strings.Contains(warnings, "\n") {
			t.Fatalf("%s: got the problems %q and the warnings %q", include, problems, warnings)
		}
		expectEqual(t, want, fmt.Sprintf("%s %s %s %s %s",
			got.Name, got.Config["both"], got.Config["only"], got.Graph.Component("b").Code.Script, got.Graph.Component("c").Code.Script))
	}
}

func TestSubstitution(t *testing.T) {
	files := map[string]string{
		"main.yaml": "\ufeff" + small + sToB + `config:
  topology.workers: ${workers} # or ${fewer}
  url: "${hosts[1]}:${port}/${ENV-WIND}"
  left: ${unknown} ${hosts[2]} ${ENV-CALM}
includes: [{file: "${ENV-WIND}.yaml"}]`,
		"gale.yaml":      "config:\n  again: ${again}",
		"dev.properties": "\ufeffworkers=2\r\n# note\r\nport : 66\\\r\n  27\r\nhosts: [\"a\", \"b\"]\r\nagain=${port} 風\\u98a8\r\n",
	}
	env := func(name string) (string, bool) { return "gale", name == "WIND" }
	got, warnings, problems := read(t, Source{Properties: "dev.properties", LookupEnv: env}, files)
	expectEqual(t, "", problems)
	expectEqual(t, config.Config{
		"topology.workers": 2, "url": "b:6627/gale", "left": "${unknown} ${hosts[2]} ${ENV-CALM}", "again": "${port} 風風",
	}, got.Config)
	expectEqual(t, `main.yaml:9: ${unknown} stays as it is written: dev.properties does not set it
main.yaml:9: ${hosts[2]} stays as it is written: hosts in dev.properties is not a list with an item 2, counting from 0
main.yaml:9: ${ENV-CALM} stays as it is written: the environment has no CALM`, warnings)

	_, warnings, problems = read(t, Source{}, files)
	for _, want := range []string{"give --filter", "give --env-filter", "main.yaml:7: topology.workers is", "cannot read"} {
		if !strings.Contains(warnings+problems, want) {
			t.Errorf("without the flags, %q is not in:\n%s\n%s", want, warnings, problems)
		}
	}
}

func TestWhatStormDropsSilentlyIsAWarning(t *testing.T) {
	for added, want := range map[string]string{
		"":                                    `main.yaml:4: no stream goes to bolt "b"`,
		sToB + "config: {topology.worker: 2}": `main.yaml:6: Gale does not read "topology.worker": did you mean topology.workers?`,
		"streams: [{from: s, to: b, grouping: {type: ALL, args: [x]}}]":                                  "main.yaml:5: only a FIELDS grouping has args",
		"streams: [{from: s, to: b, grouping: {type: ALL}}, {from: s, to: b, grouping: {type: GLOBAL}}]": "replaces an earlier one",
	} {
		if _, warnings, problems := read(t, Source{}, map[string]string{"main.yaml": small + added}); problems != "" || !strings.Contains(warnings, want) {
			t.Errorf("%s: got the warnings %q and the problems %q; want %q", added, warnings, problems, want)
		}
	}
}

func TestRefusalsGiveTheLineAndTheCause(t *testing.T) {
	const bolt = small + "  - {id: c, className: BOLT, constructorArgs: [[run]], "
	for _, test := range [][2]string{
		{small + "  - {id: log, className: org.example.Log}", `:5: bolt "log" is the Java class org.example.Log, which needs a JVM`},
		{small + "components: [{id: k, className: org.example.Config}]", ":5: the component org.example.Config needs a JVM"},
		{small + "workerHooks: [{className: org.example.Hook}]", ":5: the worker hook org.example.Hook needs a JVM"},
		{small + "topologySource: {className: org.example.Main}", ":5: the topologySource org.example.Main needs a JVM"},
		{small + "streams: [{from: s, to: b, grouping: {type: CUSTOM, customClass: {className: a.B}}}]", ":5: the custom grouping a.B needs a JVM"},
		{bolt + "factory: make}", ":5: bolt \"c\" has a factory"},
		{bolt + "configMethods: [{name: setEnv}]}", ":5: a shell component has no method setEnv with 0 arguments"},
		{bolt + "configMethods: [{name: setDefaultStream, args: [{ref: k}]}]}", ":5: expected a list, but found a reference"},
		{bolt + "configMethods: [{name: changeChildCWD, args: [maybe]}]}", ":5: expected true or false"},
		{bolt + "configMethods: [{name: addComponentConfig, args: [topology.tasks, many]}]}", `:5: topology.tasks is "many"`},
		{bolt + "paralellism: 2}", `:5: a bolt has no key "paralellism"`},
		{bolt + "parallelism: 1.5}", `:5: expected a whole number above 0, but found "1.5"`},
		{bolt + "id: again}", `already defined`},
		{small + "  - {id: c, className: SPOUT}", `:5: "c" is among the bolts`},
		{small + "  - {id: s, className: BOLT, constructorArgs: [[run]]}", `:5: the id "s" is already used on line 2`},
		{small + "  - {id: c, className: BOLT, constructorArgs: [python3, a.py]}", ":5: constructorArgs must be two lists"},
		{small + "  - {id: c, className: BOLT, constructorArgs: [[run, null]]}", ":5: this item of the list is null"},
		{small + "  - {id: c, className: BOLT}", ":5: constructorArgs is missing"},
		{small + "  - {id: “c”, className: BOLT, constructorArgs: [[run]]}", ":5: “c” is in curly quotes"},
		{small + "  -", ":5: id is missing"},
		{small + "streams: [{from: s, to: b}]", ":5: grouping is missing"},
		{small + "streams: [{from: s, to: b, grouping: SHUFFLE}]", ":5: expected a grouping, as key: value pairs"},
		{small + "streams: [{from: s, to: b, grouping: {type: RANDOM}}]", ":5: expected SHUFFLE, FIELDS"},
		{small + "streams: [{from: b, to: s, grouping: {type: ALL}}]", `:5: the stream is to "s", but no bolt`},
		{small + "streams: [{from: z, to: b, grouping: {type: ALL}}]", `:5: the stream is from "z"`},
		{small + "includes: [{file: gone.yaml}]", ":5: cannot read gone.yaml: no such file"},
		{small + "\t- {}", ":5: tab used for indentation"},
		{small + "---\nname: second", ":5: a second document"},
		{strings.TrimPrefix(small, "name: small"), "the topology has no name"},
		{"# nothing", "main.yaml is empty"},
		{small + strings.Repeat("#", maxFileBytes), "the limit of 4 MiB"},
	} {
		if _, _, problems := read(t, Source{}, map[string]string{"main.yaml": test[0]}); !strings.Contains(problems, test[1]) {
			t.Errorf("got %q; want %q", problems, test[1])
		}
	}
}

func TestLogInfoBolt(t *testing.T) {
	file := func(members string) map[string]string {
		return map[string]string{"main.yaml": small + "  - {id: log, className: " + graph.LogInfoClass + members + "}\n" +
			"streams: [{from: s, to: b, grouping: {type: ALL}}, {from: s, to: log, grouping: {type: ALL}}]\n"}
	}
	got, warnings, problems := read(t, Source{}, file(", numTasks: 3, constructorArgs: []"))
	expectEqual(t, "", warnings+problems)
	expectEqual(t, 3, got.Graph.Tasks(got.Config)["log"].Len())
	_, _, problems = read(t, Source{}, file(", constructorArgs: [DEBUG]"))
	expectEqual(t, "main.yaml:5: a LogInfoBolt takes no constructorArgs: remove them", problems)
}

func TestAPlaceholderThatBreaksTheFileIsNamed(t *testing.T) {
	_, _, problems := read(t, Source{Properties: "dev.properties"}, map[string]string{
		"main.yaml": small + sToB + "config: {own: [\"${label}\"]}\n", "dev.properties": `label="hunter2"`,
	})
	if !strings.Contains(problems, "main.yaml:6: the value of ${label} has a quote") || strings.Contains(problems, "hunter2") {
		t.Errorf("got %s", problems)
	}
}

func TestTheEndsOfACallAreChecked(t *testing.T) {
	const file = `name: t
spouts: [{id: s, className: org.apache.storm.drpc.DRPCSpout, constructorArgs: ARGS}]
bolts: [{id: r, className: org.apache.storm.drpc.ReturnResults}, {id: log, className: ` + graph.LogInfoClass + `}]
streams: [{from: s, to: r, grouping: {type: SHUFFLE}}, {from: s, to: log, grouping: {type: SHUFFLE}}]
`
	for arguments, want := range map[string]string{
		"[f]":    "",
		"[]":     "main.yaml:2: a DRPCSpout needs its function's name alone, such as constructorArgs: [score]",
		"[f, g]": "main.yaml:2: a DRPCSpout needs its function's name alone, such as constructorArgs: [score]",
		"[__f]":  `main.yaml:2: spout "s" needs a function's name of 1 to 1024 bytes, which does not start with __`,
	} {
		_, _, problems := read(t, Source{}, map[string]string{"main.yaml": strings.Replace(file, "ARGS", arguments, 1)})
		expectEqual(t, want, problems)
	}
	_, _, problems := read(t, Source{}, map[string]string{
		"main.yaml": small + "  - {id: r, className: " + graph.ReturnResultsClass + "}\nstreams: [{from: s, to: r, grouping: {type: ALL}}]\n",
	})
	if !strings.Contains(problems, `bolt "r" needs a result and then the return-info`) {
		t.Errorf("got %s", problems)
	}
}
