package config

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeYAML(t *testing.T, dir, text string) string {
	t.Helper()
	path := filepath.Join(dir, fileName)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestFilesAreReadAsPeopleTypeThem(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"keys of the UI":     {"ui.port: '8080'\ndrpc.servers: a.test", `{"drpc.servers":["a.test"],"ui.port":8080}`},
		"only comments":      {"# a\n\n  # b: 1\n", `{}`},
		"document markers":   {"---\na: 1\n---\n# end\n", `{"a":1}`},
		"all keys indented":  {" a.b: 1\n#\tc\n c.d:\n    - x\n", `{"a.b":1,"c.d":["x"]}`},
		"Windows":            {"\ufeffa: 1\r\nb: x\r\n", `{"a":1,"b":"x"}`},
		"UTF-16":             {"\xff\xfea\x00:\x00 \x001\x00", `{"a":1}`},
		"YAML 1.1 booleans":  {"a: yes\nb: Off\nc: 'no'\nd: {on: 1}", `{"a":true,"b":false,"c":"no","d":{"on":1}}`},
		"numbers":            {"a: 1e-2\nb: 9007199254740993\ntopology.workers: 1_000", `{"a":0.01,"b":9007199254740993,"topology.workers":1000}`},
		"whole floats":       {"a: 3072.0\ntopology.workers: 3.0", `{"a":3072.0,"topology.workers":3}`},
		"quoted scalars":     {"topology.workers: '3'\ntopology.debug: \"true\"\na: '3'", `{"a":"3","topology.debug":true,"topology.workers":3}`},
		"null":               {"topology.workers: ~\nstorm.local.dir: null", `{"storm.local.dir":null,"topology.workers":null}`},
		"dates and int keys": {"a: 2024-01-02\nb: {1: x}", `{"a":"2024-01-02","b":{"1":"x"}}`},
		"text stays text":    {"storm.local.dir: 1.10\ntopology.environment: {A: no, B: 010}", `{"storm.local.dir":"1.10","topology.environment":{"A":"no","B":"010"}}`},
		"a lone item":        {"nimbus.seeds: a.test", `{"nimbus.seeds":["a.test"]}`},
		"commas":             {"nimbus.seeds: a.test, b.test", `{"nimbus.seeds":["a.test","b.test"]}`},
		"the old host key":   {"nimbus.host: a.test", `{"nimbus.host":"a.test","nimbus.seeds":["a.test"]}`},
		"aliases":            {"nimbus.seeds: &n [a.test]\nb: *n", `{"b":["a.test"],"nimbus.seeds":["a.test"]}`},
		"a merge":            {"x: &x {a: 1, b: 2}\na: 3\n<<: *x", `{"a":3,"b":2,"x":{"a":1,"b":2}}`},
		"JVM keys":           {"worker.childopts:\n  -Xmx1g -Did=%ID%", `{"worker.childopts":"-Xmx1g -Did=%ID%"}`},
	} {
		t.Run(name, func(t *testing.T) {
			loaded, err := Load(Daemon, writeYAML(t, t.TempDir(), c.text), nil)
			if got := asJSON(t, loaded.File); err != nil || got != c.want || len(loaded.Warnings) > 0 {
				t.Errorf("got %s, %v, warnings %q; want %s", got, err, loaded.Warnings, c.want)
			}
		})
	}
}

func TestARefusalGivesFileLineAndCause(t *testing.T) {
	for name, c := range map[string]struct {
		text  string
		line  int
		cause string
	}{
		"tab":                 {"a: 1\nb:\n\t- 1\n\t- 2\n", 3, "tab used for indentation"},
		"colon, first line":   {"a.b:1\nc: 2\n", 1, "a.b: missing space after the colon"},
		"colon, later line":   {"a: 1\n\nb.c:\"x\"\nd: 2\n", 3, "b.c: missing space after the colon"},
		"colon, only line":    {"# c\na.b:1\n", 2, "missing space after the colon"},
		"innocent suspect":    {"a: |\n  http://x\nb.c:1\nd: 2\n", 3, "b.c: missing space after the colon"},
		"code fence":          {"```yaml\na: 1\n```\n", 1, "Markdown"},
		"properties":          {"a.b=1\nc.d=2\n", 1, "not key=value"},
		"first key indented":  {" a.b: 1\nc.d: 2\n", 2, "c.d: indented differently"},
		"later key indented":  {"a.b: 1\n c.d: 2\n", 2, "c.d: indented differently"},
		"swallowed key":       {"a.b:\n topology.workers: 2\n", 2, "topology.workers is indented under"},
		"nested keys":         {"storm:\n  zookeeper:\n    port: 1\n", 3, "write storm.zookeeper.port on one line"},
		"second document":     {"a: 1\n---\nb: 2\n", 2, "second document"},
		"dash":                {"nimbus.seeds:\n  -\"a\"\n", 2, "missing space after the dash"},
		"second dash":         {"a:\n  - \"x\"\n  -\"y\"\n", 3, "missing space after the dash"},
		"folded items":        {"nimbus.seeds:\n  - a\n    - b\n", 1, `"a - b" is not one name`},
		"curly quotes":        {"a: 1\nstorm.local.dir: “x”\n", 2, "curly quotes"},
		"no-break space":      {"a: 1\nb:\u00a02\nc: 3\n", 2, "no-break space"},
		"open quote":          {"a: \"x\nb: \"y\"\n", 1, "closing quote"},
		"open list":           {"a: 1\nb: [x, y\nc: 2\n", 2, "closing ]"},
		"Windows path":        {"a: 1\nb: \"c:\\storm\"\n", 2, "backslash"},
		"placeholder":         {"a: 1\nnimbus.thrift.port: ${P}\n", 2, "placeholder ${P} was not expanded"},
		"wrong type":          {"a: 1\ntopology.workers: 1.5\n", 2, "topology.workers is 1.5, but must be a whole number"},
		"serializer":          {"topology.multilang.serializer: a.MessagePack\n", 1, "only as JSON"},
		"octal":               {"nimbus.thrift.port: 06627\n", 1, "octal"},
		"tag":                 {"a: 1\nb: !env HOME\n", 2, "tag !env"},
		"infinity":            {"a: .inf\n", 1, "infinity"},
		"a list":              {"- a\n", 1, "key: value"},
		"Latin-1":             {"a: 1\n# caf\xe9\n", 2, "UTF-8"},
		"two problems, later": {"topology.workers: x\ntopology.debug: y\n", 2, "true or false"},
		"a loop of aliases":   {"a: 1\nb: &b [*b]\n", 2, "contains itself"},
	} {
		t.Run(name, func(t *testing.T) {
			path := writeYAML(t, t.TempDir(), c.text)
			_, err := Load(Client, path, nil)
			wantError(t, err, fmt.Sprintf("%s:%d: ", path, c.line), c.cause)
		})
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v; want one with %q", err, part)
		}
	}
}

func TestHugeFilesAreRefused(t *testing.T) {
	_, err := Load(Client, writeYAML(t, t.TempDir(), strings.Repeat("#\n", maxFileBytes)), nil)
	wantError(t, err, "larger than 4 MiB")

	lines := []string{"a0: &a0 [x, x]"}
	for i := range 40 {
		lines = append(lines, fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i))
	}
	_, err = Load(Client, writeYAML(t, t.TempDir(), strings.Join(lines, "\n")), nil)
	wantError(t, err, "excessive aliasing")
}

func TestDoubtfulSettingsWarn(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "the file is empty",
		"ui.prt: 1":                          "did you mean ui.port?",
		"topology.ras.constraints: [[a, b]]": "has no constraint solver",
		"topology.worker: 2":                 "did you mean topology.workers?",
		"Nimbus.Seed: [a]":                   "did you mean nimbus.seeds?",
		"STORM_LOCAL_DIR: a":                 "did you mean storm.local.dir?",
		"zookeeper.servers: [a]":             "did you mean storm.zookeeper.servers?",
		"topology.message.timeout: 5":        "did you mean topology.message.timeout.secs?",
		"nimbus.seeds:\n# - a":               "has no value",
		"gale.unheard.of: 1":                 "does not read",
		"a: 1\na: 2":                         "a was already set at",
		"storm.local.dir: $STATE/a":          "placeholder $STATE",
		"nimbus.host: a\nnimbus.seeds: [b]":  "nimbus.host overrides nimbus.seeds",
		"storm.scheduler: test.OwnScheduler": "storm.scheduler is ignored",
	} {
		path := writeYAML(t, t.TempDir(), text)
		loaded, err := Load(Daemon, path, nil)
		if err != nil || len(loaded.Warnings) != 1 || !strings.Contains(loaded.Warnings[0], want) || !strings.HasPrefix(loaded.Warnings[0], path+":") {
			t.Errorf("%q: got %v, warnings %q; want a warning with %q", text, err, loaded.Warnings, want)
		}
	}
}

func TestOnlyADaemonRefusesSecurityThatGaleLacks(t *testing.T) {
	for text, refused := range map[string]bool{
		"nimbus.authorizer: a.SimpleACLAuthorizer":            true,
		"storm.thrift.transport: a.KerberosPlugin":            true,
		"storm.zookeeper.topology.auth.payload: user:hunter2": true,
		"supervisor.run.worker.as.user: yes":                  true,
		"nimbus.thrift.tls.port: 6067":                        true,
		"ui.https.port: 8443":                                 true,
		"ui.filter: a.Filter":                                 true,
		"nimbus.impersonation.authorizer: a.B":                true,
		"storm.resource.isolation.plugin.enable: true":        true,
		"ui.filter: null":                                     false,
		"drpc.https.port: -1":                                 false,
		"supervisor.run.worker.as.user: false":                false,
		"storm.thrift.transport: a.SimpleTransportPlugin":     false,
		"storm.messaging.transport: storm.netty.AnyPlugin":    false,
	} {
		path := writeYAML(t, t.TempDir(), text)
		name, _, _ := strings.Cut(text, ":")
		if _, err := Load(Daemon, path, nil); refused {
			wantError(t, err, path+":1: "+name, "cannot honour")
			if strings.Contains(fmt.Sprint(err), "hunter2") {
				t.Errorf("the error shows a password: %v", err)
			}
		} else if err != nil {
			t.Errorf("%q: %v", text, err)
		}
		if loaded, err := Load(Client, path, nil); err != nil || (len(loaded.Warnings) > 0) != refused {
			t.Errorf("%q, for a client: %v, warnings %q", text, err, loaded.Warnings)
		}
		if _, err := Load(Daemon, path, []string{name + "=null"}); err != nil {
			t.Errorf("%q, switched off by an option: %v", text, err)
		}
	}
}
