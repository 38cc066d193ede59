package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/bundle"
	"github.com/galestream/gale/internal/config"
)

func (a *app) bundle() *cobra.Command {
	var output, resources string
	var platforms []string
	command := &cobra.Command{
		Use:   "bundle PACKAGE_FOLDER | EXECUTABLE...",
		Short: "Build a bundle, which is Gale's jar, with no cluster at hand",
		Long: `Build a Go package folder statically, and pack it with its resources/ folder. The bundle always holds an executable
for this machine, since storm jar runs that one to submit. Or pack executables that are already built, one for each platform.`,
		Example: "  storm bundle ./examples --platform linux/amd64,linux/arm64 -o examples.zip",
		Args:    needs("a Go package folder, or executables", true),
		RunE: a.withConfig(config.Client, func(ctx context.Context, _ config.Config, sources []string) error {
			first, err := filepath.Abs(sources[0])
			if err != nil {
				return err
			}
			if output == "" {
				output = filepath.Base(first) + ".zip"
			}
			return writeBundle(ctx, output, sources, platforms, resources)
		}),
	}
	command.Flags().StringVarP(&output, "output", "o", "", "write `FILE` (default: the folder's name, with .zip)")
	command.Flags().StringSliceVar(&platforms, "platform", nil, "build for these `GOOS/GOARCH` pairs (default: Linux on this processor)")
	command.Flags().StringVar(&resources, "resources", "", "pack `DIR` as resources/")
	return command
}

func writeBundle(ctx context.Context, output string, sources, platforms []string, resources string) error {
	scratch, err := os.MkdirTemp("", "gale-bundle-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	var contents bundle.Contents
	kind, err := bundle.KindOf(sources[0])
	switch {
	case err != nil:
	case kind == bundle.Folder && len(sources) == 1:
		if len(platforms) == 0 {
			platforms = bundle.LikelyPlatforms()
		}
		source := bundle.Source{Dir: sources[0]}
		contents.Resources = source.Resources()
		err = contents.AddBuilds(ctx, source, append(platforms, bundle.HostPlatform), scratch)
	case kind == bundle.Bare && len(platforms) == 0:
		err = addExecutables(&contents, sources)
	default:
		err = errors.New("give one Go package folder, or else executables and no --platform")
	}
	if err != nil {
		return err
	}
	if resources != "" {
		contents.Resources = resources
	}
	if err := bundle.Pack(output, contents); err != nil {
		return fmt.Errorf("writing %s: %w", output, err)
	}
	fmt.Printf("Wrote %s, for %s\n", output, strings.Join(contents.Platforms(), " and "))
	return nil
}

func addExecutables(contents *bundle.Contents, paths []string) error {
	for _, path := range paths {
		executable, err := bundle.Inspect(path)
		if err != nil {
			return err
		}
		if executable.Dynamic {
			fmt.Fprintf(os.Stderr, "warning: %s: %s\n", path, bundle.DynamicWarning)
		}
		if err := contents.Add(executable); err != nil {
			return err
		}
	}
	return nil
}
