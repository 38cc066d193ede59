package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"
)

const maxFileBytes = 4 << 20

// The YAML tags that the reader looks at.
const (
	tagString = "!!str"
	tagNull   = "!!null"
	tagMerge  = "!!merge"
)

// readFile returns a YAML file's settings in order. With an error, it returns those that could be read.
func readFile(path string) ([]setting, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB, the limit for a configuration file", path, maxFileBytes>>20)
	}
	root, err := ParseYAML(path, data)
	if err != nil {
		return nil, err
	}
	return settingsIn(path, root)
}

// ParseYAML returns the one mapping in the data of a file. An error gives the path, the line and the cause.
func ParseYAML(path string, data []byte) (*yaml.Node, error) {
	root, err := parseMapping(data)
	if err != nil {
		line, cause := diagnose(data, err)
		return nil, fmt.Errorf("%s:%d: %s", path, line, cause)
	}
	return root, nil
}

// ReadSettings reads a mapping of some other file, such as a topology's, by the rules of storm.yaml.
func ReadSettings(path string, mapping *yaml.Node) (_ Config, warnings []string, _ error) {
	settings, err := settingsIn(path, mapping)
	findings := review{problems: []error{err}}
	conf := findings.accept(settings)
	findings.warnOfIgnored(settings)
	return conf, findings.warnings, errors.Join(findings.problems...)
}

func settingsIn(path string, root *yaml.Node) ([]setting, error) {
	var settings []setting
	var problems []error
	for pair := range slices.Chunk(root.Content, 2) {
		read, line, err := readPair(pair[0], pair[1])
		if err != nil {
			problems = append(problems, fmt.Errorf("%s:%d: %s: %w", path, line, pair[0].Value, err))
		}
		blank := pair[1].Tag == tagNull && pair[1].Value == ""
		for _, name := range slices.Sorted(maps.Keys(read)) {
			if pair[0].Tag != tagMerge || !hasKey(root, name) {
				settings = append(settings, setting{name: name, value: read[name], where: fmt.Sprintf("%s:%d", path, line), blank: blank})
			}
		}
	}
	return settings, errors.Join(problems...)
}

func hasKey(mapping *yaml.Node, name string) bool {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == name {
			return true
		}
	}
	return false
}

// parseMapping returns the one mapping in data. It reads to the end, since the library stops without a word at a second
// document, and at a key that is indented less than the first.
func parseMapping(data []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	mapping := new(yaml.Node)
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return mapping, nil
		} else if err != nil {
			return nil, err
		}
		switch root := document.Content[0]; {
		case root.Tag == tagNull:
		case root.Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d: settings must be written as key: value", root.Line)
		case mapping.Kind != 0:
			return nil, fmt.Errorf("line %d: a second document starts here: remove the --- before it", document.Line)
		default:
			mapping = root
		}
	}
}

// readPair decodes one top-level entry, which holds several settings if it is a merge. It also returns the line to cite.
func readPair(key, value *yaml.Node) (map[string]any, int, error) {
	if line, err := checkLayout(key.Value, value, key.Line); err != nil {
		return nil, line, err
	}
	pair := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}
	var read map[string]any
	if err := decode(pair, holdsText(key.Value), &read); err != nil {
		return nil, key.Line, err
	}
	// JSON would write 3072.0 as the integer 3072.
	if n, isFloat := read[key.Value].(float64); isFloat && n == math.Trunc(n) {
		read[key.Value] = json.Number(strconv.FormatFloat(n, 'f', 1, 64))
	}
	return read, key.Line, nil
}

// parseValue reads one value in YAML's syntax.
func parseValue(written string) (any, error) {
	mapping, err := parseMapping([]byte("value: " + written))
	if err != nil {
		return nil, err
	}
	var value any
	err = decode(mapping.Content[1], false, &value)
	return value, err
}

// decode fills target with values that JSON can carry. With asText, scalars stay as written, so 1.10 keeps its 0.
func decode(node *yaml.Node, asText bool, target any) error {
	if err := retag(node, asText); err != nil {
		return err
	}
	if err := node.Decode(target); err != nil {
		return errors.New(strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
	}
	if _, err := json.Marshal(target); err != nil {
		return errors.New("the value holds infinity or NaN, which a configuration cannot: put it in quotes")
	}
	return nil
}

// Storm reads YAML 1.1, where these words are booleans.
var yesOrNo = regexp.MustCompile(`^(?:([Yy]es|YES|[Oo]n|ON)|[Nn]o|NO|[Oo]ff|OFF)$`)

var plainTags = []string{"", tagString, tagNull, tagMerge, "!!bool", "!!int", "!!float", "!!timestamp", "!!seq", "!!map"}

// retag makes the library read node as Storm would, with keys and dates as strings.
func retag(node *yaml.Node, asText bool) error {
	if !slices.Contains(plainTags, node.Tag) {
		return fmt.Errorf("the tag %s is not supported: put the value in quotes if it is text", node.Tag)
	}
	if node.Kind == yaml.ScalarNode && node.Tag != tagNull && node.Tag != tagMerge {
		if asText || node.Tag == "!!timestamp" {
			node.Tag = tagString
		} else if word := yesOrNo.FindStringSubmatch(node.Value); word != nil && node.Style == 0 {
			node.Tag, node.Value = "!!bool", fmt.Sprint(word[1] != "")
		}
	}
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if err := retag(child, asText || isKey); err != nil {
			return err
		}
	}
	return nil
}

var leadingZero = regexp.MustCompile(`^0[0-9]+$`)

// checkLayout finds valid YAML that does not mean what its writer thought.
func checkLayout(name string, value *yaml.Node, keyLine int) (line int, err error) {
	_, isKnown := known[name]
	switch {
	case !isKnown && name != "<<":
		return checkNesting(name, value)
	case value.Kind == yaml.ScalarNode && value.Style == 0 && value.Line > keyLine && strings.HasPrefix(value.Value, "-"):
		return value.Line, errors.New("missing space after the dash, so this is a string and not a list")
	}
	for _, item := range append([]*yaml.Node{value}, value.Content...) {
		if item.Tag == "!!int" && leadingZero.MatchString(item.Value) && !holdsText(name) {
			return item.Line, fmt.Errorf("%s is an octal number in YAML: remove the leading zero", item.Value)
		}
	}
	return 0, nil
}

// checkNesting finds a known key inside an unknown one, where nothing would read it.
func checkNesting(path string, value *yaml.Node) (line int, err error) {
	if value.Kind != yaml.MappingNode {
		return 0, nil
	}
	for pair := range slices.Chunk(value.Content, 2) {
		name := pair[0].Value
		if known[path+"."+name] != nil {
			return pair[0].Line, fmt.Errorf("keys are not nested: write %s.%s on one line", path, name)
		}
		if known[name] != nil && value.Anchor == "" && value.Style != yaml.FlowStyle {
			return pair[0].Line, fmt.Errorf("%s is indented under this key, so it would be ignored: line it up with the other keys", name)
		}
		if line, err := checkNesting(path+"."+name, pair[1]); err != nil {
			return line, err
		}
	}
	return 0, nil
}
