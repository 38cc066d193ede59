// Package flux reads Flux files, Storm's topologies in YAML, as far as they can run without a JVM.
package flux

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/program"
)

// A Source says where a topology is written, and what fills its placeholders.
type Source struct {
	File string
	// InBundle says that File is in Bundle, as the includes with resource: true are.
	InBundle bool
	Bundle   fs.FS
	// Properties is the file, if any, that fills ${key}.
	Properties string
	// LookupEnv, unless nil, fills ${ENV-NAME}.
	LookupEnv func(name string) (string, bool)
}

// A Topology is what a file and its includes define. It has yet to be validated.
type Topology struct {
	Name   string
	Config config.Config
	Graph  *graph.Topology
}

// Plan is for running t in this process, with its children in the folder resources.
func (t Topology) Plan(resources string) *program.Plan {
	plan := PlanOf(t.Graph)
	plan.Resources = resources
	return plan
}

// Read returns the topology, or every problem, each with its file and line. The warnings are for the user either way.
func Read(source Source) (_ Topology, warnings []string, _ error) {
	r := &reader{Source: source}
	if err := r.loadProperties(); err != nil {
		return Topology{}, nil, err
	}
	d, err := r.readDocument(source.File, source.InBundle)
	if err != nil {
		return Topology{}, r.warnings, err
	}
	for _, include := range d.includes {
		r.include(d, include)
	}
	if len(r.problems) > 0 {
		return Topology{}, r.warnings, errors.Join(r.problems...)
	}
	if d.name == "" {
		r.problems = append(r.problems, fmt.Errorf("%s: the topology has no name: add a line such as name: wordcount", source.File))
	}
	t := Topology{Name: d.name, Config: d.config, Graph: d.connect()}
	return t, r.warnings, errors.Join(r.problems...)
}

// A reader collects what is wrong with the files, so that one run reports all of it.
type reader struct {
	Source
	properties map[string]string
	problems   []error
	warnings   []string
}

// A document is one file's part of a topology.
type document struct {
	name       string
	config     config.Config
	components []component
	streams    []stream
	includes   []node
}

func (r *reader) readDocument(file string, inBundle bool) (*document, error) {
	files, name := os.DirFS(filepath.Dir(file)), filepath.Base(file)
	if inBundle {
		files, name = r.Bundle, path.Clean("/" + file)[1:]
	}
	text, err := readText(files, name)
	if err != nil && inBundle {
		return nil, fmt.Errorf("cannot read %s in the bundle: %w", file, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", file, err)
	}
	filled, suspects := r.substitute(file, text)
	root, err := config.ParseYAML(file, []byte(filled))
	if err != nil {
		return nil, errors.Join(err, errors.Join(suspects...))
	}
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s is empty", file)
	}
	top := node{root, r, file}.members("a Flux file",
		"name", "config", "spouts", "bolts", "streams", "includes", "components", "workerHooks", "topologySource")
	d := &document{name: top["name"].text(), config: top["config"].settings(), includes: top["includes"].list()}
	for _, key := range []string{"spouts", "bolts"} {
		for _, item := range top[key].list() {
			d.addComponent(readComponent(item, key == "spouts"))
		}
	}
	for _, item := range top["streams"].list() {
		d.streams = append(d.streams, readStream(item))
	}
	refuseJavaObjects(top)
	return d, nil
}

func (d *document) indexOf(id string) int {
	return slices.IndexFunc(d.components, func(c component) bool { return c.ID == id })
}

func (d *document) addComponent(c component) {
	if i := d.indexOf(c.ID); i >= 0 && c.ID != "" {
		c.at.refuse("the id %q is already used on line %d: rename one", c.ID, d.components[i].at.Line)
	}
	d.components = append(d.components, c)
}

// include merges a file into d. Without override, what d already has is kept.
func (r *reader) include(d *document, at node) {
	members := at.members("an include", "file", "resource", "override")
	file, inBundle, override := at.required(members, "file").text(), members["resource"].boolean(), members["override"].boolean()
	if file == "" {
		return
	}
	// Storm looks only in the working folder.
	if _, err := os.Stat(file); err != nil && !inBundle && !r.InBundle && !filepath.IsAbs(file) {
		file = filepath.Join(filepath.Dir(r.File), file)
	}
	included, err := r.readDocument(file, inBundle)
	if err != nil {
		at.refuse("%v", err)
		return
	}
	for _, nested := range included.includes {
		nested.warn("this include is ignored, as in Storm, since its own file is included: move it to %s", r.File)
	}
	if override {
		d.name, d.config = cmp.Or(included.name, d.name), config.Merge(d.config, included.config)
	} else {
		d.name, d.config = cmp.Or(d.name, included.name), config.Merge(included.config, d.config)
	}
	for _, c := range included.components {
		if i := d.indexOf(c.ID); i < 0 {
			d.components = append(d.components, c)
		} else if override {
			d.components[i] = c
		}
	}
	d.streams = append(d.streams, included.streams...)
}
