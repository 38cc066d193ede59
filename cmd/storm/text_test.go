package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestTextThatIsNotUTF8IsRefused(t *testing.T) {
	u := newUser(t)
	const refusal = "is not UTF-8"
	file := u.writeFlux()
	u.storm("flux", "--dry-run", "-c", "own.path=caf\xe9", file).Expect(1, `caf\xe9`, refusal)
	u.storm("flux", "--dry-run", "-c", `own.path="caf\udce9"`, file).Expect(1, `\udce9`, refusal)
	u.storm("flux", "--dry-run", "-c", `own.path="\\udce9 \ud83d\ude00"`, file).Expect(0)
	u.storm("rebalance", "a", "-t", "{\"own.path\": \"caf\xe9\"}").Expect(2, refusal)
	u.storm("flux", "--dry-run", u.write("latin.yaml", strings.Replace(greetingFlux, "word", "caf\xe9", 1))).Expect(1, "latin.yaml:5:", refusal)
	u.environment = append(u.environment, "WHO=caf\xe9")
	u.storm("flux", "-de", u.write("env.yaml", strings.Replace(greetingFlux, "who", "ENV-WHO", 1))).Expect(1, "env.yaml:5:", "ENV-WHO", refusal)

	link := filepath.Join(u.dir, "caf\xe9")
	if err := os.Symlink(program, link); err != nil {
		t.Skip("this file system has only UTF-8 names: ", err)
	}
	u.storm("jar", link, "--help").Expect(1, `caf\xe9`, refusal)
}

func TestAMistakeInAUTF16FileIsExplained(t *testing.T) {
	u := newUser(t)
	asNotepadSaves := func(text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		must(t, err)
		return u.write("own.yaml", encoded)
	}
	u.storm("localconfvalue", "a", "--config", asNotepadSaves("a: é\r\n")).Expect(0, "a: é\n")
	u.storm("localconfvalue", "a", "--config", asNotepadSaves("a:\r\n\t- 1\r\n")).Expect(1, "own.yaml:2: tab")
}
