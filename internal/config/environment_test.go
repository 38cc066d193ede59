package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryKeyHasAVariableOfItsOwn(t *testing.T) {
	for _, key := range Names() {
		if got := keyOf(variableOf(key)); got != key {
			t.Errorf("%s sets %s, and so nothing sets %s", variableOf(key), got, key)
		}
	}
}

func TestVariablesOverrideTheFileAndYieldToOptions(t *testing.T) {
	file := filepath.Join(t.TempDir(), "storm.yaml")
	text := "ui.port: 1\nlogviewer.port: 1\nstorm.log.dir: kept\nnimbus.host: former\n"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GALE_CONF_UI_PORT", "2")
	t.Setenv("GALE_CONF_LOGVIEWER_PORT", "2")
	t.Setenv("GALE_CONF_STORM_LOG_DIR", "")
	t.Setenv("GALE_CONF_NIMBUS_SEEDS", "a,b")
	t.Setenv("GALE_CONF_SUPERVISOR_SLOTS_PORTS", "[7, 8]")
	t.Setenv("GALE_CONF_STORM_ZOOKEEPER_AUTH_PAYLOAD", `{user: 1e3}`)
	t.Setenv("GALE_CONF_TOPOLOGY_SHOP_MAX__PRICE", "true")
	t.Setenv("STORM_UI_PORT", "tcp://a-service:8080")

	loaded, err := Load(Daemon, file, []string{"logviewer.port=3"})
	if err != nil || len(loaded.Warnings) > 0 {
		t.Fatal(err, loaded.Warnings)
	}
	conf := loaded.Merged()
	for what, holds := range map[string]bool{
		"a variable overrides the file":   UIPort.Get(conf) == 2,
		"an option overrides a variable":  LogviewerPort.Get(conf) == 3,
		"an empty variable is unset":      LogDir.Get(conf) == "kept",
		"seeds displace the file's host":  slices.Equal(NimbusSeeds(conf), []string{"a", "b"}),
		"a list may be JSON":              slices.Equal(SlotPorts.Get(conf), []int{7, 8}),
		"a string is taken as it stands":  ZooKeeperAuthPayload.Get(conf) == `{user: 1e3}`,
		"a user's own key can be written": conf["topology.shop.max_price"] == true,
	} {
		if !holds {
			t.Errorf("it is not so that %s: %v", what, conf)
		}
	}
}

func TestAFaultyVariableIsNamed(t *testing.T) {
	t.Setenv("STORM_CONF_DIR", t.TempDir())
	t.Setenv("GALE_CONF_UI_PORT", "eighty")
	t.Setenv("GALE_CONF_NIMBUS_SEED", "a")
	t.Setenv("GALE_CONF_STORM_ZOOKEEPER_AUTH_PAYLOAD", "user:hunter\xff")
	t.Setenv("GALE_CONF_NIMBUS_AUTHORIZER", "org.apache.storm.security.auth.authorizer.SimpleACLAuthorizer")

	loaded, err := Load(Daemon, "", nil)
	if err == nil {
		t.Fatal("the settings were accepted")
	}
	said := err.Error() + strings.Join(loaded.Warnings, "\n")
	for _, want := range []string{
		"$GALE_CONF_UI_PORT: ui.port is", "did you mean nimbus.seeds?", "$GALE_CONF_NIMBUS_AUTHORIZER",
		"$GALE_CONF_STORM_ZOOKEEPER_AUTH_PAYLOAD: the value is not valid UTF-8",
	} {
		if !strings.Contains(said, want) {
			t.Errorf("%q is missing from:\n%s", want, said)
		}
	}
	if strings.Contains(said, "hunter") {
		t.Errorf("the password is shown:\n%s", said)
	}
}
