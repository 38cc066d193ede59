package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/blob"
	"github.com/galestream/gale/thriftapi"
)

const aKey = "a blob's key"

func (a *app) blobstore() *cobra.Command {
	command := &cobra.Command{
		Use:   "blobstore",
		Short: "Keep files that topologies use, and update them while those run",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("blobstore needs create, update, cat, list, delete, set-acl or replication")
		},
	}
	command.AddCommand(a.createBlob(), a.updateBlob(), a.catBlob(), a.listBlobs(), a.deleteBlobs(), a.setBlobACL(), a.blobReplication())
	return command
}

// fileFlag adds -f, whose long form Storm spells in capitals for some commands.
func fileFlag(command *cobra.Command, path *string, usage string) {
	command.Flags().StringVarP(path, "file", "f", "", usage)
	command.Flags().StringVar(path, "FILE", "", usage)
	_ = command.Flags().MarkHidden("FILE") // it has just been declared
}

// withContents calls use with the file at path, or without one with the standard input.
func withContents(path string, use func(io.Reader) error) error {
	if path == "" {
		// Ctrl-C must end a read that waits, and must not let the part that a killed pipeline wrote become the blob.
		signal.Reset(os.Interrupt, syscall.SIGTERM)
		return use(os.Stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

func (a *app) createBlob() *cobra.Command {
	var path, acl string
	var factor int32
	command := &cobra.Command{
		Use:   "create KEY",
		Short: "Store a new blob",
		Args:  needs(aKey, false),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, keys []string) error {
			rules, err := blob.ParseACL(acl)
			if err != nil {
				return err
			}
			settings := thriftapi.BlobSettings{ACL: rules, ReplicationFactor: int(factor)}
			fmt.Printf("Creating %s with ACL %s\n", printable(keys[0]), showACL(rules))
			err = withContents(path, func(contents io.Reader) error { return nimbus.CreateBlob(ctx, keys[0], settings, contents) })
			if err == nil {
				fmt.Println("Successfully created", keys[0])
			}
			return err
		}),
	}
	fileFlag(command, &path, "read `FILE`, and not the standard input")
	command.Flags().StringVarP(&acl, "acl", "a", "", "store this access `LIST`, such as u:bob:rw,o::r; roles decide who may do what")
	command.Flags().Int32VarP(&factor, "replication-factor", "r", 0, "store this `NUMBER`; every nimbus keeps a copy anyway")
	return command
}

func (a *app) updateBlob() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   "update KEY",
		Short: "Replace a blob's contents, for running topologies too",
		Args:  needs(aKey, false),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, keys []string) error {
			err := withContents(path, func(contents io.Reader) error { return nimbus.UpdateBlob(ctx, keys[0], contents) })
			if err == nil {
				fmt.Println("Successfully updated", keys[0])
			}
			return err
		}),
	}
	fileFlag(command, &path, "read `FILE`, and not the standard input")
	return command
}

func (a *app) catBlob() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   "cat KEY",
		Short: "Print a blob's contents",
		Args:  needs(aKey, false),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, keys []string) error {
			if path == "" {
				return nimbus.Download(ctx, keys[0], os.Stdout)
			}
			return writeWhole(path, func(w io.Writer) error { return nimbus.Download(ctx, keys[0], w) })
		}),
	}
	fileFlag(command, &path, "write `FILE`, and not the standard output")
	return command
}

// writeWhole leaves a regular file as it was unless fill succeeds. A link, a pipe or a device is written through.
func writeWhole(path string, fill func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(fill(file), file.Close())
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // it only removes a temporary file
	if err := fill(pending); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

func (a *app) listBlobs() *cobra.Command {
	return &cobra.Command{
		Use:   "list [KEY...]",
		Short: "List blobs, with their versions and access lists",
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, named []string) (err error) {
			keys := named
			if len(named) == 0 {
				keys, err = nimbus.BlobKeys(ctx)
			}
			if err != nil {
				return err
			}
			for _, key := range keys {
				info, err := nimbus.DescribeBlob(ctx, key)
				switch {
				case err == nil:
					fmt.Println(printable(key), info.Version, showACL(info.ACL))
				case !errors.Is(err, thriftapi.ErrKeyNotFound):
					return err
				case len(named) > 0: // otherwise it has been deleted since it was listed
					fmt.Fprintln(os.Stderr, printable(key), "NOT FOUND")
				}
			}
			return nil
		}),
	}
}

func (a *app) deleteBlobs() *cobra.Command {
	return &cobra.Command{
		Use:   "delete KEY...",
		Short: "Delete blobs that no topology uses",
		Args:  needs(aKey, true),
		RunE: a.withNimbus(func(ctx context.Context, nimbus *thriftapi.Client, keys []string) error {
			for _, key := range keys {
				if err := nimbus.DeleteBlob(ctx, key); err != nil {
					return err
				}
				fmt.Println("deleted", key)
			}
			return nil
		}),
	}
}
