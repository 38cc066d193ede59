package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/exact"
	"github.com/galestream/gale/internal/resource"
)

const (
	// MaxTasks is the most tasks that a topology may have.
	MaxTasks = 1<<16 - 1
	// maxNameBytes leaves room in a 255-byte file name for what turns a topology's name into its id.
	maxNameBytes = 200
	maxIDBytes   = 255
)

// ValidateName checks a topology's name.
func ValidateName(name string) error {
	if flaw := textFlaw(name, maxNameBytes); flaw != "" {
		return fmt.Errorf("the topology name %.80q %s", name, flaw)
	}
	if strings.ContainsAny(name, `/.:\`) {
		return fmt.Errorf(`the topology name %q may not contain any of / . : \`, name)
	}
	return nil
}

// ValidateSavepoint checks a savepoint's name.
func ValidateSavepoint(name string) error {
	if flaw := textFlaw(name, maxNameBytes); flaw != "" {
		return fmt.Errorf("the savepoint name %.80q %s", name, flaw)
	}
	return nil
}

// Validate returns every reason why t cannot run under conf, joined. Its cost does not depend on the numbers in them.
func Validate(t *Topology, conf config.Config) error {
	v := validator{conf: conf, outputs: map[string]map[string]output{}}
	v.checkText("the definition's name", exact.CheckString(t.Definition))
	v.checkText("the parameters", exact.CheckJSON(t.Parameters))
	v.checkConfig("configuration", conf)
	if !slices.ContainsFunc(t.Components, func(c Component) bool { return c.Spout }) {
		v.problem("the topology has no spout: add one")
	}
	components := t.sorted()
	for _, c := range components {
		v.declare(c)
	}
	for _, c := range components {
		v.checkCode(c)
		v.checkInputs(c)
		v.checkConfig(describe(c), c.Config)
	}
	v.checkSizes(components)
	v.checkBounds(components)
	v.checkCheckpoints(t, components)
	return errors.Join(v.problems...)
}

type validator struct {
	conf config.Config
	// outputs holds the declared streams, by component and stream id.
	outputs  map[string]map[string]output
	problems []error
}

type output struct {
	Stream
	fields map[string]bool
}

func (v *validator) problem(format string, args ...any) {
	v.problems = append(v.problems, fmt.Errorf(format, args...))
}

// checkText records what a check of package exact has found, if anything.
func (v *validator) checkText(owner string, err error) {
	if err != nil {
		v.problem("%s: %w", owner, err)
	}
}

func (v *validator) checkConfig(owner string, conf config.Config) {
	v.checkText(owner, conf.CheckText())
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		if _, err := config.NormalizeValue(key, conf[key]); err != nil {
			v.problem("%s: %w", owner, err)
		}
	}
}

// declare checks the names that c introduces, and records its streams.
func (v *validator) declare(c Component) {
	who := describe(c)
	if flaw := textFlaw(c.ID, maxIDBytes); flaw != "" {
		v.problem("%s: the id %s", who, flaw)
	}
	if strings.HasPrefix(c.ID, "_") {
		v.problem("%s: ids that start with _ are reserved, so rename it", who)
	}
	streams := map[string]output{}
	for _, stream := range c.Streams {
		if _, repeated := streams[stream.ID]; repeated {
			v.problem("%s declares stream %.80q twice", who, stream.ID)
		}
		streams[stream.ID] = v.declareStream(who, stream)
	}
	if earlier, repeated := v.outputs[c.ID]; repeated {
		v.problem("%s: another component has that id, so rename one", who)
		maps.Copy(earlier, streams)
		return
	}
	v.outputs[c.ID] = streams
}

func (v *validator) declareStream(who string, stream Stream) output {
	if flaw := textFlaw(stream.ID, maxIDBytes); flaw != "" {
		v.problem("%s: the id of stream %.80q %s", who, stream.ID, flaw)
	}
	if strings.HasPrefix(stream.ID, "__") {
		v.problem("%s declares stream %.80q: ids that start with __ are reserved, so rename it", who, stream.ID)
	}
	v.checkText(who+", among its fields", exact.CheckText(stream.Fields))
	fields := make(map[string]bool, len(stream.Fields))
	for _, field := range stream.Fields {
		if fields[field] {
			v.problem("%s declares field %.80q twice in stream %.80q", who, field, stream.ID)
		}
		fields[field] = true
	}
	return output{stream, fields}
}

func (v *validator) checkCode(c Component) {
	switch c.Code.Language {
	case Go:
	case Shell:
		if c.Code.Command == "" {
			v.problem("%s is a shell component with no command to run", describe(c))
		}
		v.checkText(describe(c)+", in its command", exact.CheckText(c.Code))
	case LogInfo, ReturnResults:
		if c.Spout {
			v.problem("%s has the class %s, which is a bolt", describe(c), c.Code.Language.Class())
		}
	case DRPCSpout:
		if !c.Spout || config.DRPCFunction.Get(c.Config) == "" {
			v.problem("%s has the class %s, so it must be a spout that sets %s", describe(c), DRPCSpoutClass, config.DRPCFunction.Name)
		}
	case JVM:
		v.problem("%s is a JVM component, which Gale cannot run: it runs Go components, and shell (multilang) ones in any language", describe(c))
	default:
		v.problem("%s has no code that Gale knows how to run", describe(c))
	}
}

func (v *validator) checkInputs(c Component) {
	if c.Spout {
		if len(c.Inputs) > 0 {
			v.problem("%s has inputs, which only a bolt may have", describe(c))
		}
		return
	}
	subscribed := map[[2]string]bool{}
	for _, in := range c.Inputs {
		subscription := fmt.Sprintf("%s subscribes to stream %.80q of %.80q", describe(c), in.Stream, in.Source)
		if subscribed[[2]string{in.Source, in.Stream}] {
			v.problem("%s twice: keep one grouping", subscription)
		}
		subscribed[[2]string{in.Source, in.Stream}] = true
		v.checkGrouping(subscription, in)

		streams, sourceExists := v.outputs[in.Source]
		stream, streamExists := streams[in.Stream]
		switch {
		case !sourceExists:
			v.problem("%s, but there is no such component", subscription)
		case !streamExists:
			v.problem("%s, which declares no such stream", subscription)
		default:
			v.checkFit(subscription, in, stream)
		}
	}
}

func (v *validator) checkGrouping(subscription string, in Input) {
	switch in.Grouping {
	case Shuffle, All, Global, None, Direct, LocalOrShuffle, Custom:
	case Fields, PartialKey:
		if len(in.Fields) == 0 {
			v.problem("%s with a %s grouping that names no field", subscription, in.Grouping)
		}
	case CustomJVM:
		v.problem("%s with a custom JVM grouping, which Gale cannot run: use a built-in one, or write it in Go", subscription)
	default:
		v.problem("%s with the unknown grouping %.80q", subscription, in.Grouping)
	}
}

// checkFit checks a grouping against the very stream that it groups.
func (v *validator) checkFit(subscription string, in Input, stream output) {
	switch {
	case stream.Direct && in.Grouping != Direct:
		v.problem("%s with a %s grouping, but a direct stream needs a direct grouping", subscription, in.Grouping)
	case !stream.Direct && in.Grouping == Direct:
		v.problem("%s with a direct grouping, but the stream is not declared direct", subscription)
	}
	const mostShown = 20
	for _, field := range in.Fields {
		if !stream.fields[field] {
			v.problem("%s and groups by field %.80q, which is not among the stream's fields %.80q",
				subscription, field, stream.Fields[:min(len(stream.Fields), mostShown)])
		}
	}
}

func (v *validator) checkSizes(components []Component) {
	// Each component merges its own configuration over this, so it is kept to the keys that matter.
	sizing := config.Config{}
	for _, key := range []string{config.Tasks.Name, config.MaxTaskParallelism.Name} {
		sizing[key] = v.conf[key]
	}
	workerMB := config.WorkerMemoryMB.Get(v.conf)
	var total, most int64
	var largest Component
	for _, c := range components {
		if askedMB := resource.Requested(v.conf, c.Config).Amounts().MemoryMB; askedMB > workerMB {
			v.problem("%s asks for %.0f MB of memory, but a worker has %.0f: lower %s and %s, or raise %s",
				describe(c), askedMB, workerMB, config.OnHeapMB.Name, config.OffHeapMB.Name, config.WorkerMemoryMB.Name)
		}
		if c.Parallelism < 1 {
			v.problem("%s has parallelism %d, which must be at least 1", describe(c), c.Parallelism)
			continue
		}
		tasks := int64(c.taskCount(sizing))
		total += tasks
		if tasks > most {
			most, largest = tasks, c
		}
	}
	if total > MaxTasks {
		v.problem("the topology has %d tasks, and the limit is %d (%s): lower the parallelism or %s, first of %s, which has %d",
			total, MaxTasks, config.MaxTasks.Name, config.Tasks.Name, describe(largest), most)
	}
}

func describe(c Component) string {
	if c.Spout {
		return fmt.Sprintf("spout %.80q", c.ID)
	}
	return fmt.Sprintf("bolt %.80q", c.ID)
}

// textFlaw says why s is unfit for paths, JSON and terminals, or returns "".
func textFlaw(s string, maxBytes int) string {
	switch {
	case s == "":
		return "is empty"
	case len(s) > maxBytes:
		return fmt.Sprintf("is %d bytes long, and the limit is %d", len(s), maxBytes)
	case !utf8.ValidString(s):
		return "is not valid UTF-8"
	case strings.ContainsFunc(s, unicode.IsControl):
		return "contains a control character"
	}
	return ""
}
