package flux

import (
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
)

// The classes of shell components. Only these and the built-in ones need no JVM.
const (
	shellSpoutClass = "org.apache.storm.flux.wrappers.spouts.FluxShellSpout"
	shellBoltClass  = "org.apache.storm.flux.wrappers.bolts.FluxShellBolt"
)

type component struct {
	graph.Component
	at node
}

// componentSettings are the members of a spout or a bolt that stand for a key of its configuration.
var componentSettings = []struct{ member, key string }{
	{"numTasks", config.Tasks.Name},
	{"onHeapMemoryLoad", config.OnHeapMB.Name},
	{"offHeapMemoryLoad", config.OffHeapMB.Name},
	{"cpuLoad", config.ComponentCPU.Name},
}

func readComponent(at node, spout bool) component {
	kind, class := "bolt", shellBoltClass
	if spout {
		kind, class = "spout", shellSpoutClass
	}
	members := at.members("a "+kind, "id", "className", "constructorArgs", "configMethods", "properties", "parallelism",
		"numTasks", "onHeapMemoryLoad", "offHeapMemoryLoad", "cpuLoad", "factory", "factoryArgs")
	c := component{at: at, Component: graph.Component{
		ID: at.required(members, "id").text(), Spout: spout, Parallelism: members["parallelism"].count(), Config: config.Config{},
	}}
	named := at.required(members, "className").text()
	language := graph.LanguageOf(named)
	isShell := named == shellSpoutClass || named == shellBoltClass
	isSpoutClass := named == shellSpoutClass || language == graph.DRPCSpout
	switch {
	case named == "":
	case !isShell && language == graph.JVM:
		at.refuse("%s %q is the Java class %s, which needs a JVM: Gale runs only %s here. Make it a shell %[1]s, or write the topology in Go",
			kind, c.ID, named, class)
	case isSpoutClass != spout:
		at.refuse("%q is among the %ss, so its className must be %s", c.ID, kind, class)
	case members["factory"].present() || members["factoryArgs"].present():
		at.refuse("%s %q has a factory, which is Java code: give it constructorArgs", kind, c.ID)
	case !isShell:
		c.makeBuiltIn(language, members)
		c.size(members)
	default:
		c.configure(members)
		c.size(members)
	}
	return c
}

func (c *component) configure(members map[string]node) {
	if arguments := c.at.required(members, "constructorArgs"); arguments.is(yaml.SequenceNode, "a list") {
		c.construct(arguments)
	}
	for _, at := range members["properties"].list() {
		property := at.members("a property", "name", "value")
		if name := at.required(property, "name").text(); name != "" {
			c.call(at, "set"+strings.ToUpper(name[:1])+name[1:], []node{at.required(property, "value")})
		}
	}
	for _, at := range members["configMethods"].list() {
		method := at.members("a config method", "name", "args")
		if name := at.required(method, "name").text(); name != "" {
			c.call(at, name, method["args"].list())
		}
	}
}

// size reads the members that say how many tasks a component has, and what they need.
func (c *component) size(members map[string]node) {
	for _, setting := range componentSettings {
		// Flux writes -1 for what is not set.
		if value := members[setting.member]; value.present() && value.Value != "-1" {
			maps.Copy(c.Config, value.setting(setting.key))
		}
	}
}

func (c *component) construct(at node) {
	arguments := at.list()
	if len(arguments) == 0 || len(arguments) > 2 || arguments[0].Kind != yaml.SequenceNode || len(arguments[0].Content) == 0 {
		at.refuse("constructorArgs must be two lists: the command, such as [python3, split.py], and then the fields that it emits, if any")
		return
	}
	var needed config.Config
	c.Code, needed = graph.ShellCode(arguments[0].texts())
	maps.Copy(c.Config, needed)
	if len(arguments) == 2 {
		c.declare(graph.DefaultStream, arguments[1])
	}
}

// call does what a method of Flux's shell classes does.
func (c *component) call(at node, method string, arguments []node) {
	switch count := len(arguments); {
	case method == "setDefaultStream" && count == 1:
		c.declare(graph.DefaultStream, arguments[0])
	case method == "setNamedStream" && count == 2:
		c.declare(arguments[0].text(), arguments[1])
	case method == "addComponentConfig" && count == 2:
		maps.Copy(c.Config, arguments[1].setting(arguments[0].text()))
	case method == "setEnv" && count == 1:
		maps.Copy(c.Config, arguments[0].setting(config.Environment.Name))
	case method == "changeChildCWD" && count == 1:
		c.Config[config.ShellInResources.Name] = arguments[0].boolean()
	default:
		at.refuse("a shell component has no method %.80s with %d arguments: it has setDefaultStream [fields], "+
			"setNamedStream [name, fields], addComponentConfig [key, value], setEnv [variables] and changeChildCWD [boolean]", method, count)
	}
}

func (c *component) declare(id string, fields node) {
	c.Streams = slices.DeleteFunc(c.Streams, func(s graph.Stream) bool { return s.ID == id })
	c.Streams = append(c.Streams, graph.Stream{ID: id, Fields: fields.texts()})
}

// refuseJavaObjects names each of them, so that the user sees all that has to be replaced.
func refuseJavaObjects(top map[string]node) {
	for _, at := range top["components"].list() {
		at.refuse("the component %s needs a JVM: remove it, and write values in the place of its refs", className(at))
	}
	for _, at := range top["workerHooks"].list() {
		at.refuse("the worker hook %s needs a JVM: remove it", className(at))
	}
	if at := top["topologySource"]; at.present() {
		at.refuse("the topologySource %s needs a JVM: list the spouts, bolts and streams here, or write the topology in Go", className(at))
	}
}

func className(object node) string {
	var named struct {
		Class string `yaml:"className"`
	}
	if !object.present() || object.Decode(&named) != nil || named.Class == "" {
		return "here"
	}
	return named.Class
}
