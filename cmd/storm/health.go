package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/web"
)

const (
	healthTimeout  = 10 * time.Second
	maxReasonBytes = 64 << 10
)

// healthPorts has the key of the port at which each daemon serves its health.
var healthPorts = map[string]config.Key[int]{
	"drpc":       config.DRPCHTTPPort,
	"nimbus":     config.NimbusHTTPPort,
	"supervisor": config.LogviewerPort,
	"ui":         config.UIPort,
}

func (a *app) health() *cobra.Command {
	var onlyLive bool
	daemons := slices.Sorted(maps.Keys(healthPorts))
	command := &cobra.Command{
		Use:   "health " + strings.Join(daemons, "|"),
		Short: "Ask a daemon on this machine whether it is healthy, as a container's probe",
		Long: `Ask a daemon on this machine whether it is healthy, and exit with 0 if it is. The command reads the daemon's own
configuration, so it finds the port, and under TLS it has the certificate that the daemon asks for.`,
		ValidArgs: daemons,
		Args:      cobra.MatchAll(needs("a daemon", false), cobra.OnlyValidArgs),
		RunE: a.withConfig(config.Daemon, func(ctx context.Context, conf config.Config, names []string) error {
			path := web.HealthPath
			if onlyLive {
				path = web.LivePath
			}
			if err := askHealth(ctx, conf, names[0], path); err != nil {
				return fmt.Errorf("%s: %w", names[0], err)
			}
			fmt.Println("ok")
			return nil
		}),
	}
	command.Flags().BoolVar(&onlyLive, "live", false, "fail only if a restart would help: the daemon has hung, or does not answer")
	return command
}

// healthAddress says where a daemon with this configuration is reached from its own machine.
func healthAddress(conf config.Config, daemon string) (string, error) {
	key := healthPorts[daemon]
	if key.Get(conf) <= 0 {
		return "", fmt.Errorf("it has no fixed port for HTTP: set %s", key.Name)
	}
	host := network.BindHost(conf)
	if daemon == "ui" {
		host = config.UIHost.Get(conf)
	}
	address, _ := netip.ParseAddr(host) // a name is no address, and so not the unspecified one
	if host == "" || address.IsUnspecified() {
		host = "127.0.0.1"
	}
	return network.Address(host, key.Get(conf)), nil
}

func askHealth(ctx context.Context, conf config.Config, daemon, path string) error {
	address, err := healthAddress(conf, daemon)
	if err != nil {
		return err
	}
	var secure *tls.Config
	if network.Secured(conf) {
		secure, err = network.OwnTLS(conf)
		if err != nil {
			return err
		}
		// The daemon has checked that its certificate has this name. It need not have the address that is dialled.
		secure.ServerName = config.LocalHostname.Get(conf)
	}
	client := http.Client{Timeout: healthTimeout, Transport: &http.Transport{
		TLSClientConfig: secure, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return network.Dial(ctx, address) },
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, network.Scheme(conf)+"://"+address+path, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("it does not answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason := struct{ ErrorMessage string }{response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxReasonBytes)).Decode(&reason) // failing that, the status is the reason
	return errors.New(printable(strings.ReplaceAll(reason.ErrorMessage, "\n", "; ")))
}
