package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Each host is a network namespace with one cable, to the suite's own, which routes among them. Packets are dropped
// there, out of sight of both ends, and the suite itself can always reach every host.
const routerAddress = "10.0.0.1"

// execute runs a command with the given input, and returns its output in any error.
func execute(ctx context.Context, input string, command ...string) error {
	_, err := outputOf(ctx, input, command...)
	return err
}

func outputOf(ctx context.Context, input string, command ...string) (string, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, strings.TrimSpace(string(output)))
	}
	return string(output), nil
}

func becomeRouter(ctx context.Context) error {
	// The names of the namespaces, which ip keeps in /run, then go with the suite's other mounts.
	if err := execute(ctx, "", "mount", "-t", "tmpfs", "tmpfs", "/run"); err != nil {
		return err
	}
	if err := execute(ctx, "link set lo up\naddress add "+routerAddress+" dev lo\n", "ip", "-batch", "-"); err != nil {
		return err
	}
	return os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0o600)
}

// connect makes h's namespace, whose cable has the same name.
func (h *host) connect(ctx context.Context) error {
	outside := fmt.Sprintf(`netns add %[1]s
link add %[1]s up type veth peer name eth0 netns %[1]s
route add %[2]s dev %[1]s
`, h.namespace, h.address)
	inside := fmt.Sprintf(`link set lo up
link set eth0 up
address add %[1]s peer %[2]s dev eth0
route add 10.0.0.0/8 via %[2]s
`, h.address, routerAddress)
	if err := execute(ctx, outside, "ip", "-batch", "-"); err != nil {
		return err
	}
	return execute(ctx, inside, "ip", "-netns", h.namespace, "-batch", "-")
}

// inside returns the command line that runs command on h.
func (h *host) inside(command ...string) []string {
	return append([]string{"ip", "netns", "exec", h.namespace}, command...)
}

// What the router does with packets between two groups of hosts.
const (
	drop  = "drop"
	reset = "meta l4proto tcp reject with tcp reset"
)

// separate applies verdict to all packets between these and those, both ways, until the returned function is called.
func (t *trial) separate(these, those []*host, verdict string) (rejoin func()) {
	table := fmt.Sprintf("cluster%d", t.id)
	rules := fmt.Sprintf(`table ip %[1]s {
	chain forward {
		type filter hook forward priority 0
		ip saddr { %[2]s } ip daddr { %[3]s } %[4]s
		ip saddr { %[3]s } ip daddr { %[2]s } %[4]s
	}
}
`, table, strings.Join(addresses(these), ", "), strings.Join(addresses(those), ", "), verdict)
	t.check(execute(t.ctx, rules, "nft", "-f", "-"))
	t.audit()
	t.mark = t.checker.Widen(t.mark)
	return func() { t.check(execute(t.ctx, "", "nft", "delete", "table", "ip", table)) }
}

// unplug cuts h off from every other host.
func (t *trial) unplug(h *host) (rejoin func()) { return t.separate([]*host{h}, t.hosts, drop) }

func addresses(hosts []*host) (list []string) {
	for _, h := range hosts {
		list = append(list, h.address)
	}
	return list
}
