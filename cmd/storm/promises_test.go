package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/galestream/gale/internal/config"
)

func commandsAndFlags(command *cobra.Command) []string {
	lines := []string{command.CommandPath()}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		lines = append(lines, command.CommandPath()+" --"+flag.Name)
		if flag.Shorthand != "" {
			lines = append(lines, command.CommandPath()+" -"+flag.Shorthand)
		}
	})
	for _, below := range command.Commands() {
		lines = append(lines, commandsAndFlags(below)...)
	}
	return lines
}

func TestCommandsFlagsAndKeysAreThoseOnRecord(t *testing.T) {
	for file, present := range map[string][]string{"api/commands.txt": commandsAndFlags(new(app).root()), "api/keys.txt": config.Names()} {
		text, err := os.ReadFile("../../" + file)
		must(t, err)
		recorded := strings.Split(strings.TrimSpace(string(text)), "\n")
		for _, line := range recorded {
			if !slices.Contains(present, line) {
				t.Errorf("%q is gone, but %s promises it", line, file)
			}
		}
		for _, line := range present {
			if !slices.Contains(recorded, line) {
				t.Errorf("add to %s: %s", file, line)
			}
		}
	}
}
