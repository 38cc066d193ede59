package config

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"gopkg.in/yaml.v3"
)

// Keys of shell components.
var (
	SubprocessTimeout = durationKey("topology.subprocess.timeout.secs", 30*time.Second, time.Second)
	ShellBoltPending  = newKey("topology.shellbolt.max.pending", 100, integer(1, maxInt))

	// ShellArguments stand for the script, since on the wire a shell component has only that one argument.
	ShellArguments   = optionalKey("gale.shell.arguments", nil, listOf(text))
	ShellInResources = newKey("gale.shell.in.resources", true, boolean)
)

// ParseYAML returns the one mapping in the data of a file. An error gives the path, the line and the cause.
func ParseYAML(path string, data []byte) (*yaml.Node, error) {
	root, err := parseMapping(data)
	if err != nil {
		line, cause := diagnose(data, err)
		return nil, fmt.Errorf("%s:%d: %s", path, line, cause)
	}
	return root, nil
}

// ReadSettings reads a mapping of some other file by the rules of storm.yaml.
func ReadSettings(path string, mapping *yaml.Node) (_ Config, warnings []string, _ error) {
	var settings []setting
	var findings review
	for pair := range slices.Chunk(mapping.Content, 2) {
		read, line, err := readPair(pair[0], pair[1])
		where := fmt.Sprintf("%s:%d", path, line)
		if err != nil {
			findings.refuse(setting{where: where}, "%s: %v", pair[0].Value, err)
		}
		for name, value := range read {
			if pair[0].Tag != tagMerge || !hasKey(mapping, name) {
				settings = append(settings, setting{name: name, value: value, where: where, blank: pair[1].Tag == tagNull && pair[1].Value == ""})
			}
		}
	}
	conf := findings.accept(settings)
	return conf, findings.warnings, errors.Join(findings.problems...)
}
