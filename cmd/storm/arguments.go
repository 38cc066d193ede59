package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file has the checks of arguments, and the kinds of flag, that several commands share.

// needs accepts exactly one argument, or with orMore at least one, and names it when it is missing.
func needs(what string, orMore bool) cobra.PositionalArgs {
	return func(command *cobra.Command, arguments []string) error {
		if len(arguments) == 0 {
			return fmt.Errorf("%s needs %s", command.Name(), what)
		}
		if len(arguments) > 1 && !orMore {
			return fmt.Errorf("%s takes only %s, but was given %q", command.Name(), what, arguments)
		}
		return nil
	}
}

// wholeSeconds is the value of a -w flag, which Storm's protocol carries as an int32.
type wholeSeconds int32

func (s *wholeSeconds) Set(text string) error {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return errors.New("it must be 0 or more seconds, as a plain number such as 30")
	}
	*s = wholeSeconds(n)
	return nil
}

func (s *wholeSeconds) String() string { return strconv.Itoa(int(*s)) }

func (*wholeSeconds) Type() string { return "seconds" }

// declareWait adds -w to a command. It also takes --wait-time-secs, which is Storm's long form.
func declareWait(flags *pflag.FlagSet, seconds *wholeSeconds, usage string) {
	flags.VarP(seconds, "wait", "w", usage)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.Replace(name, "wait-time-secs", "wait", 1))
	})
}

// givenWait returns the value of -w, or nil if that was left out.
func givenWait(flags *pflag.FlagSet, seconds wholeSeconds) *time.Duration {
	if !flags.Changed("wait") {
		return nil
	}
	return new(time.Duration(seconds) * time.Second)
}
