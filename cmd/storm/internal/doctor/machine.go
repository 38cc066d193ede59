package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/nodeapi"
	"github.com/galestream/gale/thriftapi"
)

const renewalNotice = 30 * 24 * time.Hour

func (e exam) checkNode(ctx context.Context, configFile string) {
	listener, err := network.Listen(ctx, e.conf, 0)
	if err == nil {
		err = listener.Close()
	}
	e.report(judge("this node's address", err, "daemons can listen on "+network.BindHost(e.conf), ""))
	if !network.Secured(e.conf) && config.Insecure.Get(e.conf) {
		e.report(Finding{Warned, "security", "whoever can reach this node can run code on it", "See `storm certs --help`."})
	}
	if config.ZooKeeperAuthPayload.Get(e.conf) != "" {
		e.checkPrivate(configFile)
	}
	e.report(checkFolder(config.LocalDir, e.conf, localFolders...))
	e.report(checkFolder(config.LogDir, e.conf, config.ArtifactsDir.Get(e.conf)))
}

func (e exam) checkPrivate(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o004 != 0 {
		e.report(Finding{Warned, "security", path + " has a secret, and every user can read it", "Run chmod o-r on it."})
	}
}

// checkCertificate reports whether there is any point in calling the cluster.
func (e exam) checkCertificate() bool {
	if !network.Secured(e.conf) {
		return true
	}
	own, err := network.VerifyOwn(e.conf, "")
	if err != nil {
		e.report(Finding{Failed, "certificate", err.Error(), ""})
		return false
	}
	found := Finding{Passed, "certificate", fmt.Sprintf("%s, until %s", own.Subject, own.NotAfter.Format(time.DateOnly)), ""}
	if time.Until(own.NotAfter) < renewalNotice {
		found.Verdict, found.Remedy = Warned, "Renew it: run its `storm certs` command again, and copy the folder here."
	}
	e.report(found)
	e.checkPrivate(filepath.Join(config.TLSDir.Get(e.conf), network.KeyFile))
	return true
}

// ownNimbus returns a check of the health of the nimbus that this configuration describes, if it is running. Those on
// other machines do not say where they serve their health.
func (e exam) ownNimbus(running []thriftapi.NimbusSummary) []check {
	host, httpPort := config.LocalHostname.Get(e.conf), config.NimbusHTTPPort.Get(e.conf)
	isOwn := func(n thriftapi.NimbusSummary) bool { return n.Host == host && n.Port == config.NimbusPort.Get(e.conf) }
	if httpPort == 0 || !slices.ContainsFunc(running, isOwn) {
		return nil
	}
	return []check{func(ctx context.Context) Finding {
		err := nodeapi.NewClient(e.conf).Health(ctx, network.Address(host, httpPort))
		return judge("health of this node's nimbus", err, "good", "See its log, and check "+config.NimbusHTTPPort.Name+".")
	}}
}
