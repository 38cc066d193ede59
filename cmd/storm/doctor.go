package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/cmd/storm/internal/doctor"
	"github.com/galestream/gale/internal/config"
)

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine and the cluster, and say how to mend what is wrong",
		Long: `Check the configuration, certificates, disk space, ZooKeeper, the leader and each advertised address, as this machine
sees them. On a node, run it as the daemons' user. It changes nothing, and exits with 1 if a check fails.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			a.parsed = true
			loaded, err := config.Load(config.Client, a.configFile, a.options)
			var failures int
			doctor.Examine(command.Context(), loaded, err, func(f doctor.Finding) {
				const indent = "\n      "
				text := f.Subject + ": " + strings.TrimSpace(f.Text+"\n"+f.Remedy)
				lines := strings.Split(text, "\n")
				for i := range lines {
					lines[i] = printable(lines[i])
				}
				fmt.Printf("%-4s  %s\n", f.Verdict, strings.Join(lines, indent))
				if f.Verdict == doctor.Failed {
					failures++
				}
			})
			if failures > 0 {
				return fmt.Errorf("%d check(s) failed", failures)
			}
			return nil
		},
	}
}
