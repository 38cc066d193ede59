package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/galestream/gale/cmd/storm/internal/certs"
	"github.com/galestream/gale/internal/access"
	"github.com/galestream/gale/internal/config"
)

// An issuer holds the flags of the commands below storm certs.
type issuer struct {
	dir      string
	days     int
	aliases  []string
	readOnly bool
}

func (a *app) certs() *cobra.Command {
	i := new(issuer)
	command := &cobra.Command{
		Use:   "certs",
		Short: "Make the authority, certificates and logins that protect a cluster",
		Long: `Make the authority, certificates and logins that protect a cluster. Each certificate is a folder: copy it to its machine,
and name it there as gale.tls.dir. To renew one, run its command again and copy it again; nothing needs a restart.`,
		Example: "  storm certs init\n  storm certs node 10.0.0.11 10.0.0.12\n  storm certs client deploy\n  storm certs client prometheus --read-only",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.PersistentFlags().StringVar(&i.dir, "dir", "certs", "the authority's `FOLDER`")
	add := func(use, summary string, arguments cobra.PositionalArgs, run func([]string) error) *cobra.Command {
		sub := &cobra.Command{Use: use, Short: summary, Args: arguments, RunE: func(_ *cobra.Command, names []string) error {
			a.parsed = true
			return run(names)
		}}
		command.AddCommand(sub)
		return sub
	}
	add("init", "Make a new cluster's authority", cobra.NoArgs, i.createAuthority)
	node := add("node HOST...", "Make a certificate for each node, named as in its storm.local.hostname", needs("a host", true),
		func(hosts []string) error { return i.issue(hosts, access.Node) })
	client := add("client NAME...", "Make a certificate for each person or program, who owns what it submits", needs("a name", true),
		func(names []string) error { return i.issue(names, i.role()) })
	login := add("login NAME", "Set a password for the UI, from the terminal or standard input", needs("a name", false), i.setLogin)
	node.Flags().StringSliceVar(&i.aliases, "alias", nil, "a further `NAME`, *.DOMAIN or address by which the nodes are reached; repeatable")
	for _, sub := range []*cobra.Command{node, client} {
		sub.Flags().IntVar(&i.days, "days", 730, "expire after `N` days")
	}
	for _, sub := range []*cobra.Command{client, login} {
		sub.Flags().BoolVar(&i.readOnly, "read-only", false, "allow looking, but no change, tap or profile")
	}
	return command
}

func (i *issuer) role() access.Role {
	if i.readOnly {
		return access.ReadOnly
	}
	return access.Admin
}

func (i *issuer) createAuthority([]string) error {
	if err := certs.CreateAuthority(i.dir); err != nil {
		return err
	}
	fmt.Printf("Made an authority in %s. Keep %s safe, and off the nodes: it can make an admin.\n", i.dir, certs.AuthorityKeyFile)
	return nil
}

func (i *issuer) issue(names []string, role access.Role) error {
	for _, name := range names {
		folder, err := certs.Issue(i.dir, certs.Request{Name: name, Role: role, Aliases: i.aliases, Days: i.days})
		if err != nil {
			return err
		}
		fmt.Printf("Wrote %s: a folder for %s, with the role %s, for %d days.\n", folder, config.TLSDir.Name, role, i.days)
	}
	return nil
}

func (i *issuer) setLogin(names []string) error {
	password, err := readPassword()
	if err == nil {
		err = os.MkdirAll(i.dir, 0o700)
	}
	path := filepath.Join(i.dir, "users")
	if err == nil {
		err = access.SetLogin(path, names[0], password, i.role())
	}
	if err == nil {
		fmt.Printf("Wrote %s: a file for %s, in which %s has the role %s.\n", path, config.UIUsersFile.Name, names[0], i.role())
	}
	return err
}

func readPassword() (string, error) {
	input := int(os.Stdin.Fd())
	if !term.IsTerminal(input) {
		line := bufio.NewScanner(os.Stdin)
		line.Scan()
		return line.Text(), line.Err()
	}
	var typed [2][]byte
	for turn, prompt := range []string{"Password: ", "Again: "} {
		fmt.Fprint(os.Stderr, prompt)
		var err error
		typed[turn], err = term.ReadPassword(input)
		fmt.Fprintln(os.Stderr)
		if err != nil {
			return "", err
		}
	}
	if string(typed[0]) != string(typed[1]) {
		return "", errors.New("the passwords differ, so nothing was written")
	}
	return string(typed[0]), nil
}
