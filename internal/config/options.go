package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/galestream/gale/internal/exact"
)

// parseOptions reads the arguments of -c.
func parseOptions(options []string) ([]setting, error) {
	var settings []setting
	var problems []error
	for _, option := range options {
		name, written, hasValue := strings.Cut(option, "=")
		name = strings.TrimSpace(name)
		if !hasValue || name == "" {
			problems = append(problems, fmt.Errorf("-c %q: write key=value, with no space around the =", option))
			continue
		}
		if err := checkOptionText(option, written); err != nil {
			problems = append(problems, fmt.Errorf("-c: %w", err))
			continue
		}
		settings = append(settings, setting{name: name, value: optionValue(written), where: "-c"})
	}
	return settings, errors.Join(problems...)
}

func checkOptionText(option, written string) error {
	if err := exact.CheckString(option); err != nil {
		return err
	}
	if json.Valid([]byte(written)) {
		return exact.CheckJSON([]byte(written))
	}
	return nil
}

// optionValue reads JSON, and leaves anything else a string. Like Storm it also takes [a,b] and single quotes,
// which is what remains of JSON once a shell has eaten the double quotes.
func optionValue(written string) any {
	var value any
	if json.Valid([]byte(written)) {
		decoder := json.NewDecoder(strings.NewReader(written))
		decoder.UseNumber()
		if decoder.Decode(&value) == nil {
			return value
		}
	}
	if strings.IndexAny(written, "[{'") == 0 {
		if value, err := parseValue(written); err == nil {
			return value
		}
	}
	return written
}
