package gale

import (
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/galestream/gale/internal/config"
)

// waitFlag is the -w of --replace. It stands for a -c option, which is how the wait reaches nimbus.
type waitFlag struct {
	Wait *uint32 `short:"w" placeholder:"SECS" help:"With --replace, pause the spouts for this long, rather than until the topology has drained."`
}

// offer adds the flag to a command line, unless the definition's parameters have a -w or a --wait of their own.
func (f *waitFlag) offer(parameters any) kong.Option {
	// If the parameters cannot be flags at all, the caller's own parser says why.
	own, err := kong.New(parameters)
	if err != nil || slices.ContainsFunc(own.Model.Flags, isWaitFlag) {
		return kong.OptionFunc(func(*kong.Kong) error { return nil })
	}
	return kong.Embed(f)
}

func isWaitFlag(flag *kong.Flag) bool {
	return flag.Short == 'w' || flag.Name == "wait" || slices.Contains(flag.Aliases, "wait") || slices.Contains(flag.Aliases, "w")
}

// options returns the -c options that the flag stands for.
func (f *waitFlag) options() []string {
	if f.Wait == nil {
		return nil
	}
	return []string{fmt.Sprint(config.ReplaceWait.Name, "=", *f.Wait)}
}
