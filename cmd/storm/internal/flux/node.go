package flux

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/galestream/gale/internal/config"
)

// A node is a part of a file, or at its zero value one that is absent. Its methods give a zero value for an absent
// part, and for a wrong one, which they also report.
type node struct {
	*yaml.Node
	reader *reader
	file   string
}

func (n node) refuse(format string, args ...any) {
	n.reader.problems = append(n.reader.problems, fmt.Errorf("%s:%d: %s", n.file, n.Line, fmt.Sprintf(format, args...)))
}

func (n node) warn(format string, args ...any) {
	n.reader.warnings = append(n.reader.warnings, fmt.Sprintf("%s:%d: %s", n.file, n.Line, fmt.Sprintf(format, args...)))
}

func (n node) child(inner *yaml.Node) node {
	if inner.Kind == yaml.AliasNode {
		inner = inner.Alias
	}
	return node{inner, n.reader, n.file}
}

func (n node) present() bool { return n.Node != nil && n.Tag != "!!null" }

// is reports whether n is present and of that kind. It refuses any other kind.
func (n node) is(kind yaml.Kind, wanted string) bool {
	if n.present() && n.Kind != kind {
		n.expected(wanted)
	}
	return n.present() && n.Kind == kind
}

func (n node) expected(wanted string) {
	found := map[yaml.Kind]string{
		yaml.ScalarNode: fmt.Sprintf("%.80q", n.Value), yaml.SequenceNode: "a list", yaml.MappingNode: "key: value pairs",
	}[n.Kind]
	if n.Kind == yaml.MappingNode && len(n.Content) > 0 && strings.HasPrefix(n.Content[0].Value, "ref") {
		found = "a reference to a Java object (write the value in its place)"
	}
	n.refuse("expected %s, but found %s", wanted, found)
}

// members returns a mapping's values, and refuses the keys that are not known.
func (n node) members(what string, known ...string) map[string]node {
	var decoded map[string]yaml.Node
	if !n.is(yaml.MappingNode, what+", as key: value pairs") {
		return nil
	}
	if err := n.Decode(&decoded); err != nil {
		n.refuse("%s", strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:")), " "))
		return nil
	}
	members := map[string]node{}
	for _, key := range slices.Sorted(maps.Keys(decoded)) {
		members[key] = n.child(new(decoded[key]))
		if !slices.Contains(known, key) {
			members[key].refuse("%s has no key %+.80q: its keys are %s", what, key, strings.Join(known, ", "))
		}
	}
	return members
}

// required returns one of n's members. Nil ones have been refused already, unless n is empty.
func (n node) required(members map[string]node, key string) node {
	member := members[key]
	blank := !member.present() || member.Kind == yaml.ScalarNode && member.Value == ""
	if blank && (members != nil || !n.present()) && n.Node != nil {
		n.refuse("%s is missing", key)
	}
	return member
}

func (n node) list() (items []node) {
	if n.is(yaml.SequenceNode, "a list") {
		for _, item := range n.Content {
			items = append(items, n.child(item))
		}
	}
	return items
}

// text is a scalar as it was written, so that a field may be called on, and an argument be 1.10.
func (n node) text() string {
	if !n.is(yaml.ScalarNode, "a single value") {
		return ""
	}
	if strings.IndexAny(n.Value, "“”„‘’«") == 0 && n.Style == 0 {
		n.refuse(`%s is in curly quotes, which YAML takes as part of the value: use "straight" ones`, n.Value)
	}
	return n.Value
}

func (n node) texts() (texts []string) {
	for _, item := range n.list() {
		if !item.present() {
			item.refuse("this item of the list is null: put it in quotes if it is text")
		}
		texts = append(texts, item.text())
	}
	return texts
}

func (n node) boolean() (is bool) {
	if n.present() && (n.Kind != yaml.ScalarNode || yaml.Unmarshal([]byte(n.Value), &is) != nil) {
		n.expected("true or false")
	}
	return is
}

// count is 1 if n is absent.
func (n node) count() int {
	if !n.present() {
		return 1
	}
	count, err := strconv.ParseInt(n.Value, 10, 32)
	if err != nil || count < 1 {
		n.expected("a whole number above 0")
	}
	return int(count)
}

func (n node) settings() config.Config {
	if !n.is(yaml.MappingNode, "settings, as key: value pairs") {
		return nil
	}
	conf, warnings, err := config.ReadSettings(n.file, n.Node)
	n.reader.warnings = append(n.reader.warnings, warnings...)
	if err != nil {
		n.reader.problems = append(n.reader.problems, err)
	}
	return conf
}

// setting reads n as the value of a key.
func (n node) setting(key string) config.Config {
	if n.Node == nil {
		return nil
	}
	name := &yaml.Node{Kind: yaml.ScalarNode, Value: key, Line: n.Line}
	return n.child(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{name, n.Node}}).settings()
}
