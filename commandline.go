package gale

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/galestream/gale/internal/exact"
	"github.com/galestream/gale/internal/program"
)

// A usageError is a mistake on the command line.
type usageError struct{ error }

var errHelped = errors.New("help was asked for, and printed")

// commandLine is what follows the definition, beside its parameters.
type commandLine struct {
	// Name is a pointer so that an empty name, from a script's unset variable, is refused and does not mean local mode.
	Name       *string  `arg:"" optional:"" help:"Submit the topology under this name. Without one it runs here, in local mode."`
	Options    []string `name:"option" short:"c" sep:"none" placeholder:"KEY=VALUE" help:"Set a configuration key. Repeatable."`
	ConfigFile string   `name:"config" placeholder:"FILE" help:"Read this file in place of storm.yaml."`
	Replace    bool     `help:"If NAME is running, put this in its place, and roll back unless it comes up."`
	StateDir   string   `name:"gale-state" placeholder:"DIR" help:"In local mode, keep the state in this folder, and go on from what it has."`
	HTTP       string   `name:"gale-http" placeholder:"ADDRESS" help:"In local mode, serve /health, /metrics and the topology's page at this HOST:PORT."`

	definition *program.Definition
	parameters json.RawMessage
	submit     SubmitOptions
}

func (p *process) parse(arguments []string) (*commandLine, error) {
	switch {
	case len(arguments) > 0 && p.definition(arguments[0]) != nil:
		return p.parseFor(p.definition(arguments[0]), arguments[1:])
	case slices.Contains(arguments, "--help") || slices.Contains(arguments, "-h"):
		fmt.Println(p.usage())
		return nil, errHelped
	case len(arguments) == 0 || strings.HasPrefix(arguments[0], "-"):
		if len(p.definitions) == 1 && p.client == nil {
			return p.parseForOnly(arguments)
		}
		return nil, usageError{fmt.Errorf("the first argument must name a definition\n\n%s", p.usage())}
	}
	return nil, usageError{fmt.Errorf("this program has no definition called %q\n\n%s", arguments[0], p.usage())}
}

// parseForOnly parses a command line that leaves out the program's only definition. It never submits, since a word after
// the flags may as well be a misplaced definition as a topology's name.
func (p *process) parseForOnly(arguments []string) (*commandLine, error) {
	command, err := p.parseFor(p.definitions[0], arguments)
	if err == nil && command.Name != nil {
		return nil, usageError{fmt.Errorf("to submit %q, the first argument must name a definition\n\n%s", *command.Name, p.usage())}
	}
	return command, err
}

func (p *process) parseFor(definition *program.Definition, arguments []string) (*commandLine, error) {
	command := &commandLine{definition: definition}
	parameters := definition.NewParameters()
	invocation := p.invocation() + " " + definition.Name()
	helped, wait, state := false, new(waitFlag), new(stateFlags)
	options := append(state.offer(definition.NewParameters()),
		kong.Name(invocation), wait.offer(definition.NewParameters()), kong.Embed(parameters, `group:"Parameters:"`),
		kong.WithHyphenPrefixedParameters(true), kong.Exit(func(int) { helped = true }))
	parser, err := kong.New(command, options...)
	if err == nil {
		err = checkFlags(parser.Model.Flags)
	}
	if err != nil {
		return nil, fmt.Errorf("the parameters of %s cannot be flags: %w", definition.Name(), err)
	}
	if err := checkText(arguments, parser.Model.Node); err != nil {
		return nil, usageError{err}
	}
	if _, err := parser.Parse(arguments); helped {
		return nil, errHelped
	} else if err != nil {
		return nil, usageError{fmt.Errorf("%w\nSee `%s --help`", err, invocation)}
	}
	if wait.Wait != nil && !command.Replace && !p.startedReplace() {
		return nil, usageError{errors.New("-w is the wait of a replace: add --replace, or leave it out")}
	}
	command.Options = append(command.Options, wait.options()...)
	if command.Name == nil && (command.Replace || p.startedReplace()) {
		return nil, usageError{errors.New("--replace needs the name of a topology")}
	}
	command.submit = state.options()
	if err := command.checkLocalFlags(command.Name == nil || p.startedLocal()); err != nil {
		return nil, usageError{err}
	}
	command.submit.Replace = command.Replace
	command.parameters, err = definition.Encode(parameters, exact.RefuseLeftOut)
	if err != nil {
		return nil, err
	}
	return command, nil
}

// checkLocalFlags refuses those that would do nothing.
func (c *commandLine) checkLocalFlags(isLocal bool) error {
	switch {
	case c.HTTP != "" && !isLocal:
		return errors.New("--gale-http is for local mode, since a cluster has its own UI and metrics: leave it out, or leave out the name")
	case c.StateDir != "" && !isLocal:
		return errors.New("--gale-state is for local mode, since a cluster keeps the state itself: leave it out, or leave out the name")
	case c.StateDir != "" && c.submit.Fresh:
		return errors.New("to start afresh in local mode, give --gale-state an empty folder, and leave out --fresh")
	case c.StateDir == "" && c.Name == nil && c.submit != (SubmitOptions{}):
		return errors.New("--resume, --fresh and --drop-state need the name of a topology, or --gale-state")
	}
	return nil
}

// checkText refuses arguments, and variables that stand in for them, that are not UTF-8. It must come before parsing,
// since kong passes each of them through JSON.
func checkText(arguments []string, model *kong.Node) error {
	if err := exact.CheckText(arguments); err != nil {
		return fmt.Errorf("the argument %w", err)
	}
	values := slices.Clone(model.Positional)
	for _, flag := range model.Flags {
		values = append(values, flag.Value)
	}
	for _, value := range values {
		for _, variable := range value.Tag.Envs {
			if exact.CheckString(os.Getenv(variable)) != nil {
				return fmt.Errorf("the variable %s, which sets %s, is not UTF-8: convert it to UTF-8", variable, value.ShortSummary())
			}
		}
	}
	return nil
}

// checkFlags refuses a parameter that a flag of Gale's would hide: the program's, storm local's, or a later release's.
func checkFlags(flags []*kong.Flag) error {
	taken := map[string]bool{"--local-ttl": true}
	for _, flag := range flags {
		names := []string{"--" + flag.Name}
		if flag.Short != 0 {
			names = append(names, "-"+string(flag.Short))
		}
		for _, name := range names {
			// Those that Gale has today are among the flags, so a parameter finds them taken.
			isReserved := strings.HasPrefix(name, "--gale-") && name != "--gale-state" && name != "--gale-http"
			if taken[name] || isReserved {
				return fmt.Errorf(`%s is taken: rename the field, or give it a tag such as name:"other"`, name)
			}
			taken[name] = true
		}
	}
	return nil
}

// invocation is the user's command, up to the definition.
func (p *process) invocation() string {
	switch {
	case p.client == nil:
		return filepath.Base(os.Args[0])
	case p.client.Local:
		return "storm local " + filepath.Base(p.client.Jar)
	}
	return "storm jar " + filepath.Base(p.client.Jar)
}

func (p *process) usage() string {
	var names strings.Builder
	for _, definition := range p.definitions {
		names.WriteString("  " + definition.Name() + "\n")
	}
	return fmt.Sprintf(`Usage: %[1]s DEFINITION [NAME [--replace]] [--parameter value]... [-c key=value]...

With a NAME, the topology is submitted to the cluster. Without, it runs here, in local mode.

Definitions:
%[2]s
See "%[1]s DEFINITION --help" for its parameters.`, p.invocation(), &names)
}
