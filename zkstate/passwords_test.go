package zkstate

import (
	"slices"
	"testing"

	"github.com/galestream/gale/internal/config"
)

func TestThePackagesPasswordClosesOnlyAClusterOfOneMachine(t *testing.T) {
	const packaged = "storm:packaged"
	for _, c := range []struct {
		conf    config.Config
		granted []string
	}{
		{nil, []string{packaged}},
		{config.Config{config.ZooKeeperServers.Name: []string{"localhost:2182"}}, []string{packaged}},
		{config.Config{config.TLSDir.Name: "tls"}, []string{packaged}},
		{password("own"), []string{"storm:own"}},
		{config.Config{config.Insecure.Name: true}, nil},
		{config.Config{config.LocalHostname.Name: "node1"}, nil},
		{config.Config{config.ZooKeeperServers.Name: []string{"127.0.0.1", "node2"}}, nil},
	} {
		chosen, err := choosePasswords(c.conf, packaged)
		must(t, err)
		if !slices.Equal(chosen.granted(), c.granted) || !slices.Contains(chosen.proved(), packaged) {
			t.Errorf("%v grants %q and proves %q", c.conf, chosen.granted(), chosen.proved())
		}
	}
}
