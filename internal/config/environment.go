package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// variablePrefix starts the name of each environment variable that sets a key. It is not plain STORM_ or GALE_, because
// Kubernetes makes variables such as STORM_UI_PORT of its services' names.
const variablePrefix = "GALE_CONF_"

var toUnderscores = strings.NewReplacer(".", "_", "-", "_")

// variableOf returns the name of the environment variable that sets a key.
func variableOf(key string) string {
	return variablePrefix + strings.ToUpper(toUnderscores.Replace(key))
}

// keyOf reverses [variableOf]. In a key that Gale does not know, an underscore is a dot, and two are an underscore.
func keyOf(variable string) string {
	for _, key := range Names() {
		if variableOf(key) == variable {
			return key
		}
	}
	name := strings.ToLower(strings.TrimPrefix(variable, variablePrefix))
	return strings.NewReplacer("__", "_", "_", ".").Replace(name)
}

// parseEnvironment reads the settings among NAME=VALUE entries. A variable that is empty counts as unset.
func parseEnvironment(environment []string) ([]setting, error) {
	var settings []setting
	var problems []error
	for _, entry := range slices.Sorted(slices.Values(environment)) {
		variable, written, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(variable, variablePrefix) || written == "" {
			continue
		}
		if checkOptionText(entry, written) != nil { // its error would show the value, which may be a password
			problems = append(problems, fmt.Errorf("$%s: the value is not valid UTF-8", variable))
			continue
		}
		key := keyOf(variable)
		settings = append(settings, setting{name: key, value: variableValue(key, written), where: "$" + variable})
	}
	return settings, errors.Join(problems...)
}

// variableValue is as for -c, but takes the value of a key that is one string as it stands, whatever it looks like.
func variableValue(key, written string) any {
	normalize, isKnown := known[key]
	if isKnown {
		zero, _ := normalize(nil)
		if _, isString := zero.(string); isString {
			return written
		}
	}
	return optionValue(written)
}

// WithoutVariables returns an environment for a child that is given its configuration in another way, and must neither
// be overridden by its parent's nor see its passwords.
func WithoutVariables(environment []string) []string {
	return slices.DeleteFunc(slices.Clone(environment), func(entry string) bool {
		return strings.HasPrefix(entry, variablePrefix)
	})
}
