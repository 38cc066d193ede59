package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A setting is a key and its value as a person gave them.
type setting struct {
	name  string
	value any
	// where is FILE:LINE, $VARIABLE, or -c.
	where string
	// blank is set if nothing follows the colon, which unlike null may be an oversight.
	blank bool
}

// A review collects what is wrong with settings, and what merely looks so.
type review struct {
	problems []error
	warnings []string
}

func (r *review) refuse(s setting, format string, args ...any) {
	r.problems = append(r.problems, fmt.Errorf("%s: %s", s.where, fmt.Sprintf(format, args...)))
}

func (r *review) warn(s setting, format string, args ...any) {
	r.warnings = append(r.warnings, s.where+": "+fmt.Sprintf(format, args...))
}

// accept returns one layer's settings, normalized.
func (r *review) accept(settings []setting) Config {
	layer := Config{}
	seen := map[string]setting{}
	for _, s := range settings {
		if earlier, repeated := seen[s.name]; repeated && earlier.where != s.where {
			r.warn(s, "%s was already set at %s, and this value replaces that one", s.name, earlier.where)
		}
		seen[s.name] = s
		if known[s.name] != nil {
			layer[s.name] = r.normalize(s)
			continue
		}
		layer[s.name] = s.value
		if warning := Misspelling(s.name); warning != "" {
			r.warn(s, "%s", warning)
		}
	}
	if nimbusHost.Get(layer) != "" {
		if seeds, set := nimbusSeeds.Lookup(layer); set && !slices.Equal(seeds, NimbusSeeds(layer)) {
			r.warn(seen[nimbusHost.Name], "%s overrides %s: remove one of them", nimbusHost.Name, nimbusSeeds.Name)
		}
		layer[nimbusSeeds.Name] = NimbusSeeds(layer)
	}
	return layer
}

var (
	placeholder = regexp.MustCompile(`\$\{[^}]*\}|\$[A-Z_]{2,}|%[A-Z_]{2,}%|\{\{.*\}\}`)
	curlyQuoted = regexp.MustCompile(`^[“”„‘’«]`)
	// runOn matches a list's item that is several, or that still holds the list's punctuation.
	runOn = regexp.MustCompile(`^$|^-|[\s\x{a0},;"'\[\]]`)
)

// normalize checks the value of a known key.
func (r *review) normalize(s setting) any {
	value, err := NormalizeValue(s.name, s.value)
	unexpanded := placeholder.FindString(fmt.Sprint(s.value))
	switch {
	case err != nil && unexpanded != "":
		r.refuse(s, "%v: the placeholder %s was not expanded", err, unexpanded)
	case err != nil:
		r.refuse(s, "%v", err)
	case s.blank:
		r.warn(s, "%s has no value, so its default applies", s.name)
	case unexpanded != "":
		r.warn(s, "%s holds the placeholder %s, which is not expanded", s.name, unexpanded)
	}
	items, isList := value.([]string)
	if text, isText := value.(string); isText {
		items = []string{text}
	}
	for _, item := range items {
		if curlyQuoted.MatchString(item) {
			r.refuse(s, `%s: %s is in curly quotes, which YAML takes as part of the value: use "straight" ones`, s.name, item)
		} else if isList && runOn.MatchString(item) {
			r.refuse(s, `%s: %q is not one name: write the list as ["a", "b"]`, s.name, item)
			break
		}
	}
	return value
}

// holdsText reports whether name is a known key whose scalars are all strings.
func holdsText(name string) bool {
	normalize, isKnown := known[name]
	if !isKnown {
		return false
	}
	switch zero, _ := normalize(nil); zero.(type) {
	case string, []string, map[string]string:
		return true
	}
	return false
}

// Misspelling returns a warning if name looks like a slip for a key that Gale reads, and otherwise "".
// Other unknown keys are the user's own, or of use only to a JVM.
func Misspelling(name string) string {
	if known[name] != nil || isProtection(name) {
		return ""
	}
	plain := strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(name))
	nearest, least := "", min(3, 1+len(name)/6)
	for _, key := range Names() {
		distance := levenshtein.ComputeDistance(plain, strings.ReplaceAll(key, "_", "."))
		if key == "storm."+plain || key == plain+".secs" || key+".ms" == plain {
			distance = 0
		}
		if distance < least {
			nearest, least = key, distance
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("Gale does not read %+q: did you mean %s?", name, nearest)
	case strings.HasPrefix(name, "gale."):
		return fmt.Sprintf("this version of Gale does not read %q", name)
	}
	return ""
}
