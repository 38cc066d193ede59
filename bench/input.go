package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/galestream/gale/bench/internal/workload"
)

// writeInputs writes the lines that jobs loop over, and returns the files by definition.
func writeInputs(dir string) (map[string]string, error) {
	files := map[string]string{}
	for definition, lines := range map[string][]string{
		"wordcount": workload.Sentences(), "words": workload.Sentences(), "example": workload.Sentences(),
		"relay": workload.Payloads(), "timedrelay": workload.Payloads(),
	} {
		files[definition] = filepath.Join(dir, definition+".txt")
		if err := os.WriteFile(files[definition], textOf(lines), 0o600); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func textOf(lines []string) []byte { return []byte(strings.Join(lines, "\n") + "\n") }
