package gale

import (
	"testing"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

func TestAParameterHidesOnlyTheStateFlagOfItsName(t *testing.T) {
	type parameters struct{ Resume string }
	definition := program.DefinitionOf(topology.Define("d", func(*topology.Builder, parameters) error { return nil }))
	command, err := new(process).parseFor(definition, []string{"name", "--resume", "cv.txt", "--fresh", "--drop-state", "--replace"})
	if err != nil {
		t.Fatal(err)
	}
	if want := (SubmitOptions{Replace: true, Fresh: true, DropState: true}); command.submit != want || string(command.parameters) != `{"Resume":"cv.txt"}` {
		t.Errorf("got %+v and %s", command.submit, command.parameters)
	}
	if _, err := new(process).parseFor(definition, []string{"--fresh"}); err == nil {
		t.Error("--fresh was accepted without a name")
	}
}
