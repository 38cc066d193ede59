package config

import (
	"os"
	"regexp"
	"testing"
)

func TestTheReferenceListsEveryKeyWithItsDefault(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z]+\\.[\\w.]+)` \\| (?:`([^`]*)`|[^|`]*) \\|").FindAllStringSubmatch(string(page), -1) {
		name, documented, actual := row[1], row[2], ""
		listed[name] = true
		if value := Default(name); value != nil {
			actual = asJSON(t, value)
		}
		if known[name] == nil {
			t.Errorf("docs/configuration.md lists %s, which Gale does not read", name)
		} else if documented != actual {
			t.Errorf("%s: docs/configuration.md gives the default %q, and the key has %q", name, documented, actual)
		}
	}
	for name := range known {
		if !listed[name] {
			t.Errorf("docs/configuration.md lacks %s", name)
		}
	}
}

func TestTheShippedFileShowsTheDefaults(t *testing.T) {
	shipped, err := os.ReadFile("../../storm.yaml")
	if err != nil {
		t.Fatal(err)
	}
	switchedOn := regexp.MustCompile(`(?m)^#(\w)`).ReplaceAllString(string(shipped), "$1")
	loaded, err := Load(Daemon, writeYAML(t, t.TempDir(), switchedOn), nil)
	if err != nil || len(loaded.Warnings) > 0 || len(loaded.File) == 0 {
		t.Fatalf("got %+v, %v", loaded, err)
	}
	for name, value := range loaded.File {
		if got, want := asJSON(t, value), asJSON(t, Default(name)); got != want {
			t.Errorf("storm.yaml shows %s as %s, but the default is %s", name, got, want)
		}
	}
}
