package gale

import (
	"strings"
	"testing"

	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/topology"
)

func taking[P any]() *program.Definition {
	return program.DefinitionOf(topology.Define("test", func(*topology.Builder, P) error { return nil }))
}

func TestAParameterThatAFlagOfGalesWouldHideIsRefused(t *testing.T) {
	for flag, definition := range map[string]*program.Definition{
		"--config":     taking[struct{ Config string }](),
		"--replace":    taking[struct{ Replace bool }](),
		"--local-ttl":  taking[struct{ LocalTTL int }](),
		"--gale-force": taking[struct{ GaleForce int }](),
		"-c": taking[struct {
			Count int `short:"c"`
		}](),
	} {
		if _, err := new(process).parseFor(definition, nil); err == nil || !strings.Contains(err.Error(), flag+" is taken") {
			t.Errorf("%s gave %v", flag, err)
		}
	}
	renamed := taking[struct {
		Config string `name:"app-config"`
	}]()
	if command, err := new(process).parseFor(renamed, []string{"--app-config", "x"}); err != nil || string(command.parameters) != `{"Config":"x"}` {
		t.Errorf("got %v, %v", command, err)
	}
}

func TestTheOnlyDefinitionMayBeLeftOutToRunItHere(t *testing.T) {
	p := &process{definitions: []*program.Definition{taking[struct{ Knots int }]()}}
	for line, want := range map[string]string{"": `{"Knots":0}`, "--knots 5": `{"Knots":5}`} {
		command, err := p.parse(strings.Fields(line))
		if err != nil || command.Name != nil || string(command.parameters) != want {
			t.Errorf("%q gave %+v, %v", line, command, err)
		}
	}
	for _, line := range []string{"coast", "--knots 5 coast", "--knots 5 test"} {
		if _, err := p.parse(strings.Fields(line)); err == nil || !strings.Contains(err.Error(), "definition") {
			t.Errorf("%q gave %v", line, err)
		}
	}
}
