package config

import (
	"fmt"
	"regexp"
	"strings"
)

// protections are Storm's security settings that Gale lacks. To ignore one would leave open what its operator closed.
var protections = []struct {
	keys    *regexp.Regexp
	feature string
}{
	{regexp.MustCompile(`^(nimbus|supervisor|drpc)\.authorizer$`), "authorizer plugins"},
	{regexp.MustCompile(`^(ui|logviewer|drpc\.http)\.filter$`), "servlet filters"},
	{regexp.MustCompile(`^(storm|nimbus|supervisor|drpc)\.thrift\.transport$`), "Thrift transport plugins"},
	{regexp.MustCompile(`^(java\.security\.auth\.login\.config|storm\.messaging\.netty\.authentication)$`), "SASL or Kerberos"},
	{regexp.MustCompile(`^storm\.zookeeper\.((topology\.)?auth\..*|superACL|ssl\.enable)$`), "ZooKeeper authentication or TLS"},
	{regexp.MustCompile(`^(storm|nimbus|supervisor|ui|logviewer|drpc)\.(.*\.)?(tls\.port|https\.port|tls\.enable|use\.tls|client\.tls)$`), "TLS"},
	{regexp.MustCompile(`^supervisor\.run\.worker\.as\.user$`), "way to run workers as other users"},
}

// asksNothing matches the values with which Storm, too, has a protection off.
var asksNothing = regexp.MustCompile(`(?i)^(<nil>||false|no|off|0|-1|.*\.(SimpleTransportPlugin|NoopAuthorizer))$`)

// refuseUnhonoured judges the last setting of each key, since that is the one in force.
func (r *review) refuseUnhonoured(settings []setting) {
	last := map[string]int{}
	for i, s := range settings {
		last[s.name] = i
	}
	for i, s := range settings {
		value := fmt.Sprint(s.value)
		if last[s.name] != i || asksNothing.MatchString(value) {
			continue
		}
		for _, protection := range protections {
			if protection.keys.MatchString(s.name) {
				r.refuse(s, "%s is a security setting that Gale cannot honour, as it has no %s: remove it to run without that protection",
					s.name, protection.feature)
			}
		}
		if s.name == "storm.scheduler" && !strings.HasSuffix(value, ".DefaultScheduler") {
			r.warn(s, "%s is ignored: Gale always spreads a topology evenly over the supervisors", s.name)
		}
	}
}
