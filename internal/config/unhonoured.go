package config

import (
	"fmt"
	"regexp"
)

// protections are Storm's security settings that Gale lacks. To ignore one would leave open what its operator closed.
var protections = []struct {
	keys    *regexp.Regexp
	feature string
}{
	{regexp.MustCompile(`^(nimbus|nimbus\.impersonation|supervisor|drpc)\.authorizer$`), "authorizer plugins"},
	{regexp.MustCompile(`^(ui|logviewer|drpc\.http)\.filter$`), "servlet filters"},
	{regexp.MustCompile(`^(storm|nimbus|supervisor|drpc)\.thrift\.transport$`), "Thrift transport plugins"},
	{regexp.MustCompile(`^(java\.security\.auth\.login\.config|storm\.messaging\.netty\.authentication)$`), "SASL or Kerberos"},
	{regexp.MustCompile(`^storm\.zookeeper\.(topology\.auth\..*|superACL)$`), "ZooKeeper users other than storm.zookeeper.auth.payload"},
	{regexp.MustCompile(`^(storm|nimbus|supervisor|ui|logviewer|drpc)\.(.*\.)?(tls\.(port|enable|server\.only)|https\.port|use\.tls|keystore\.path)$`), "Java key stores (its TLS is gale.tls.dir)"},
	{regexp.MustCompile(`^storm\.blobstore\.acl\.validation\.enabled$`), "access lists for blobs"},
	{regexp.MustCompile(`^storm\.resource\.isolation\.plugin\.enable$`), "cgroups or containers for workers"},
	{regexp.MustCompile(`^supervisor\.run\.worker\.as\.user$`), "way to run workers as other users"},
}

// ignored holds the settings without which a cluster is as safe, but does not do what its operator asked for.
var ignored = map[string]string{
	"storm.scheduler":                    "Gale has the default, even, resource-aware and isolation schedulers, and uses the default one",
	"storm.network.topography.plugin":    "give each supervisor a gale.supervisor.rack",
	"topology.ras.constraints":           "Gale has no constraint solver",
	"topology.metrics.consumer.register": "Gale runs no metrics consumers",
}

// asksNothing matches the values with which Storm, too, has a feature off, and the schedulers that Gale has.
var asksNothing = regexp.MustCompile(`(?i)^(<nil>||\[\]|map\[\]|false|no|off|0|-1|.*\.(SimpleTransportPlugin|NoopAuthorizer|DefaultRackDNSToSwitchMapping)|` +
	`(.*\.)?(Default|Even|ResourceAware|Isolation)Scheduler)$`)

// asked returns the settings that are in force, being the last of their key, and that switch something on.
func asked(settings []setting) (on []setting) {
	last := map[string]int{}
	for i, s := range settings {
		last[s.name] = i
	}
	for i, s := range settings {
		if last[s.name] == i && !asksNothing.MatchString(fmt.Sprint(s.value)) {
			on = append(on, s)
		}
	}
	return on
}

func (r *review) checkProtections(role Role, settings []setting) {
	for _, s := range asked(settings) {
		for _, protection := range protections {
			switch {
			case !protection.keys.MatchString(s.name) || known[s.name] != nil:
			case role == Daemon:
				r.refuse(s, "%s is a security setting that Gale cannot honour, as it has no %s: remove it to run without that protection",
					s.name, protection.feature)
			default:
				r.warn(s, "%s is ignored, and would stop a daemon: Gale has no %s", s.name, protection.feature)
			}
		}
	}
}

func (r *review) warnOfIgnored(settings []setting) {
	for _, s := range asked(settings) {
		if reason := ignored[s.name]; reason != "" {
			r.warn(s, "%s is ignored: %s", s.name, reason)
		}
	}
}

// isProtection reports whether name is one of Storm's security settings, and so no slip for a key that looks like it.
func isProtection(name string) bool {
	for _, protection := range protections {
		if protection.keys.MatchString(name) {
			return true
		}
	}
	return false
}
