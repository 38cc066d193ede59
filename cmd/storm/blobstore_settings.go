package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/thriftapi"
)

// showACL gives Storm's form of a list, such as [o::r--, u:bob:rw-].
func showACL(rules []blob.Rule) string {
	shown := make([]string, len(rules))
	for i, rule := range rules {
		shown[i] = printable(rule.String())
	}
	return "[" + strings.Join(shown, ", ") + "]"
}

func (a *app) setBlobACL() *cobra.Command {
	var acl string
	command := &cobra.Command{
		Use:   "set-acl KEY",
		Short: "Replace the access list that is stored with a blob; roles decide who may do what",
		Args:  needs(aKey, false),
	}
	command.RunE = a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, keys []string) error {
		info, err := nimbus.DescribeBlob(ctx, keys[0])
		if err == nil && command.Flags().Changed("set") {
			info.ACL, err = blob.ParseACL(acl)
		}
		if err != nil {
			return err
		}
		fmt.Printf("Setting ACL for %s to %s\n", keys[0], showACL(info.ACL))
		return nimbus.SetBlobSettings(ctx, keys[0], info.BlobSettings)
	})
	command.Flags().StringVarP(&acl, "set", "s", "", "the new `LIST`, such as u:bob:rw,o::r")
	return command
}

func (a *app) blobReplication() *cobra.Command {
	var factor int32
	command := &cobra.Command{
		Use:   "replication (--read | --update -r NUMBER) KEY",
		Short: "Count the nimbus daemons that hold a blob, or store a replication factor",
		Args:  needs(aKey, false),
	}
	command.RunE = a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, keys []string) error {
		if command.Flags().Changed("read") {
			copies, err := nimbus.BlobCopies(ctx, keys[0])
			if err == nil {
				fmt.Println("Current replication factor", copies)
			}
			return err
		}
		copies, err := nimbus.SetBlobReplicationFactor(ctx, keys[0], factor)
		if err == nil {
			fmt.Printf("Replication factor is set to %d\nEvery nimbus keeps a copy, whatever the factor: there are %d\n", factor, copies)
		}
		return err
	})
	command.Flags().Bool("read", false, "count the copies")
	command.Flags().Bool("update", false, "store the factor that -r gives")
	command.Flags().Int32VarP(&factor, "replication-factor", "r", 0, "the `NUMBER` to store")
	command.MarkFlagsOneRequired("read", "update")
	command.MarkFlagsMutuallyExclusive("read", "update")
	command.MarkFlagsRequiredTogether("update", "replication-factor")
	return command
}
