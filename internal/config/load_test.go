package config

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestOneFileIsChosenAsStormDoes(t *testing.T) {
	home, confDir := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("STORM_CONF_DIR", confDir)
	check := func(role Role, named, want string) {
		t.Helper()
		loaded, err := Load(role, named, nil)
		if got := asJSON(t, loaded.Merged()); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	check(Client, "", `{}`)
	writeYAML(t, confDir, "conf: 1")
	check(Client, "", `{"conf":1}`)
	writeYAML(t, filepath.Join(home, ".storm"), "home: 1")
	check(Client, "", `{"home":1}`)
	check(Daemon, "", `{"conf":1}`)
	check(Client, writeYAML(t, t.TempDir(), "named: 1"), `{"named":1}`)

	if err := os.WriteFile(filepath.Join(confDir, "other.yaml"), []byte("other: 1"), 0o644); err != nil {
		t.Fatal(err)
	}
	check(Client, "other.yaml", `{"other":1}`)
	_, err := Load(Client, "missing.yaml", nil)
	wantError(t, err, "missing.yaml", "no such file")

	t.Setenv("STORM_CONF_DIR", filepath.Join(confDir, "missing"))
	_, err = Load(Daemon, "", nil)
	wantError(t, err, "STORM_CONF_DIR", "not a folder")
}

func TestOptionsAreJSONOrElseText(t *testing.T) {
	empty := writeYAML(t, t.TempDir(), "")
	for written, want := range map[string]string{
		`3`: `3`, `0.5`: `0.5`, `true`: `true`, `null`: `null`, `"3"`: `"3"`, `9007199254740993`: `9007199254740993`,
		`["a","b"]`: `["a","b"]`, `[a,b]`: `["a","b"]`, `['a', 1]`: `["a",1]`, `{a: 1}`: `{"a":1}`, `'a b'`: `"a b"`,
		``: `""`, `yes`: `"yes"`, `a=b,c`: `"a=b,c"`, `1 2`: `"1 2"`, `[a-z]+`: `"[a-z]+"`, `a # b`: `"a # b"`,
	} {
		loaded, err := Load(Client, empty, []string{"key=" + written})
		if got := asJSON(t, loaded.Options["key"]); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", written, got, err, want)
		}
	}
	_, err := Load(Client, empty, []string{"alone", "topology.workers=many", "nimbus.seeds=[a"})
	wantError(t, err, `"alone": write key=value`, `-c: topology.workers is "many"`, `"[a" is not one name`)
}

func TestOptionsOverrideTheFile(t *testing.T) {
	path := writeYAML(t, t.TempDir(), "nimbus.host: old\ntopology.workers: 2\nstorm.local.dir: a\ntopology.debug: on")
	loaded, err := Load(Client, path, []string{"nimbus.seeds=new", "topology.workers=3", "topology.workers=4", "storm.local.dir=null"})
	if err != nil {
		t.Fatal(err)
	}
	conf := loaded.Merged()
	if !slices.Equal(NimbusSeeds(conf), []string{"new"}) || Workers.Get(conf) != 4 || LocalDir.Get(conf) != "storm-local" || !Debug.Get(conf) {
		t.Errorf("got %v", conf)
	}
}
