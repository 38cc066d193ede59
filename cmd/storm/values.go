package main

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/release"
)

func version() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the version of Storm that Gale matches, and Gale's own",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if asJSON {
				return printJSON(map[string]string{
					"storm": release.Storm, "gale": release.Version, "go": runtime.Version(), "platform": bundle.HostPlatform,
				})
			}
			_, err := fmt.Printf("Storm %s\nGale %s (%s, %s)\n", release.Storm, release.Version, runtime.Version(), bundle.HostPlatform)
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print a JSON object")
	return command
}

func (a *app) localConfValue() *cobra.Command {
	return a.confValue("localconfvalue KEY", "Print a key's value, as the client commands read it", config.Client)
}

func (a *app) remoteConfValue() *cobra.Command {
	return a.confValue("remoteconfvalue KEY", "Print a key's value, as this machine's daemons read it", config.Daemon)
}

func (a *app) confValue(use, summary string, role config.Role) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   use,
		Short: summary,
		Args:  needs("a key", false),
		RunE: a.withConfig(role, func(_ context.Context, conf config.Config, keys []string) error {
			value := conf[keys[0]]
			if value == nil {
				value = config.Default(keys[0])
			}
			if asJSON {
				return printJSON(value)
			}
			if list := reflect.ValueOf(value); list.Kind() == reflect.Slice {
				value = strings.Join(javaItems(list), " ")
			}
			fmt.Printf("%s: %s\n", keys[0], javaText(value))
			return nil
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print just the value, as JSON")
	return command
}

// javaText formats a value as Storm's commands do.
func javaText(value any) string {
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Invalid:
		return "null"
	case reflect.Float64:
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	case reflect.Slice:
		return "[" + strings.Join(javaItems(v), ", ") + "]"
	case reflect.Map:
		var entries []string
		for key, entry := range v.Seq2() {
			entries = append(entries, javaText(key.Interface())+"="+javaText(entry.Interface()))
		}
		slices.Sort(entries)
		return "{" + strings.Join(entries, ", ") + "}"
	default:
		return fmt.Sprint(value)
	}
}

func javaItems(list reflect.Value) []string {
	items := make([]string, list.Len())
	for i := range items {
		items[i] = javaText(list.Index(i).Interface())
	}
	return items
}
