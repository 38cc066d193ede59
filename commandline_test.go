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
