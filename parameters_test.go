package gale

import (
	"math/big"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/connect/redis"
	"github.com/galestream/gale/internal/program"
	"github.com/galestream/gale/internal/submit"
	"github.com/galestream/gale/topology"
)

// fromFlags returns the parameters that a definition is given for a command line.
func fromFlags[P any](arguments ...string) (got P, _ error) {
	definition := program.DefinitionOf(topology.Define("test", func(_ *topology.Builder, p P) error {
		got = p
		return nil
	}))
	command, err := new(process).parseFor(definition, arguments)
	if err == nil {
		_, err = definition.Plan(command.parameters)
	}
	return got, err
}

func flagsError[P any](arguments ...string) error {
	_, err := fromFlags[P](arguments...)
	return err
}

// withError is what a Submit makes of parameters that were given in Go.
func withError[P any](parameters P) error {
	definition := topology.Define("test", func(*topology.Builder, P) error { return nil })
	_, err := (*program.Bound)(definition.With(parameters)).Plan()
	return err
}

func expectRefusals(t *testing.T, refusals map[string]error) {
	t.Helper()
	for want, err := range refusals {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

type embeddedStores struct {
	kafka.Cluster `prefix:"kafka-"`
	redis.Server  `prefix:"redis-"`
}

type hidden struct{ n int }

// A redacted text is not what it was once it has been through JSON.
type redacted string

func (redacted) MarshalText() ([]byte, error) { return []byte("***"), nil }

func TestAParameterThatWouldChangeOnItsWayIsRefusedByName(t *testing.T) {
	type shadowing struct {
		redis.Server `prefix:"redis-"`
		User         string
	}
	type skipping struct {
		Fast bool `json:"-"`
	}
	type left struct{ On *bool }
	type right struct{ On *bool }
	type both struct {
		left
		right
	}
	type stamped struct {
		time.Time
		Count int
	}
	stores := []string{"--kafka-brokers", "k:1", "--redis-address", "r:1"}
	expectRefusals(t, map[string]error{
		"Cluster.TLS":     flagsError[embeddedStores](append(stores, "--kafka-tls")...),
		"Server.Password": flagsError[embeddedStores](append(stores, "--redis-password", "env:P")...),
		"Server.User":     flagsError[shadowing]("--redis-address", "r:1", "--redis-user", "u"),
		"left.On":         withError(both{left: left{new(false)}}),
		"Fast":            flagsError[skipping]("--fast"),
		"Source.User":     flagsError[struct{ Source *url.URL }]("--source", "https://me@a.test"),
		"Zone":            withError(struct{ Zone *time.Location }{time.FixedZone("east", 3600)}),
		"Server.TLS":      withError(embeddedStores{Server: redis.Server{TLS: true}}),
		"Items[1].n":      withError(struct{ Items []hidden }{[]hidden{{}, {1}}}),
		`Extra["id"]`:     withError(struct{ Extra map[string]any }{map[string]any{"id": 1<<53 + 1}}),
		"Since.Count":     withError(struct{ Since stamped }{stamped{Count: 1}}),
		"Word":            withError(struct{ Word redacted }{"w"}),
	})
}

func TestParametersThatSurviveAreAccepted(t *testing.T) {
	type named struct {
		Kafka kafka.Cluster `embed:"" prefix:"kafka-"`
		Redis redis.Server  `embed:"" prefix:"redis-"`
	}
	stores := []string{"--kafka-brokers", "k:1", "--redis-address", "r:1"}
	got, err := fromFlags[named](append(stores, "--kafka-tls", "--redis-password", "env:P")...)
	if err != nil || !got.Kafka.TLS || got.Redis.TLS || got.Redis.Password != "env:P" {
		t.Errorf("got %+v, %v", got, err)
	}
	if err := flagsError[embeddedStores](stores...); err != nil {
		t.Error(err)
	}
	type rich struct {
		At      time.Time
		Address net.IP
		Pattern *regexp.Regexp
		Large   *big.Int
		None    []string `json:",omitempty"`
		Raw     []byte
		Extra   map[string]any
		Own     string `json:"-"`
	}
	err = withError(rich{
		time.Now(), net.IP{10, 0, 0, 1}, regexp.MustCompile("a+"), big.NewInt(7), []string{}, []byte{0xff},
		map[string]any{"n": 7, "list": []string{"\ufffd"}, "server": redis.Server{DB: 1}, "none": nil}, "for the submitter",
	})
	if err != nil {
		t.Error(err)
	}
}

func TestACommandLineThatIsNotUTF8IsRefused(t *testing.T) {
	type params struct {
		Input string `type:"path"`
		Label string `env:"TEST_LABEL"`
	}
	expectRefusals(t, map[string]error{
		`"caf\xe9" is not UTF-8`:      flagsError[params]("caf\xe9"),
		`"/in\xe9" is not UTF-8`:      flagsError[params]("--input", "/in\xe9"),
		`"own.key=\xe9" is not UTF-8`: flagsError[params]("-c", "own.key=\xe9"),
	})
	t.Setenv("TEST_LABEL", "\xe9")
	expectRefusals(t, map[string]error{"TEST_LABEL": flagsError[params]()})
	t.Setenv("TEST_LABEL", "é")

	folder := filepath.Join(t.TempDir(), "caf\xe9")
	if err := os.Mkdir(folder, 0o755); err != nil {
		t.Skip("this file system has only UTF-8 names: ", err)
	}
	t.Chdir(folder)
	expectRefusals(t, map[string]error{`caf\xe9/in" is not UTF-8`: flagsError[params]("--input", "in")})
}

type quietSpout struct {
	topology.Spout
	field string
}

func (s quietSpout) Outputs() []topology.Stream { return topology.Fields(s.field) }

func TestTextInGoThatIsNotUTF8IsRefused(t *testing.T) {
	check := func(definition, field string, own any, conf topology.Config) error {
		d := topology.Define(definition, func(b *topology.Builder, _ struct{}) error {
			b.Spout("s", func() topology.Spout { return quietSpout{field: field} }).Set("own", own)
			return nil
		})
		r, err := new(process).requestFor("name", d.With(struct{}{}), conf)
		if err == nil {
			_, err = submit.Check(r.name, r.plan.Graph, r.conf)
		}
		return err
	}
	if err := check("d", "é", "\ufffd", topology.Config{"bytes": []byte{0xff}}); err != nil {
		t.Fatal(err)
	}
	expectRefusals(t, map[string]error{
		`"d\xe9" is not UTF-8`:      check("d\xe9", "f", 1, nil),
		`"f\xe9" is not UTF-8`:      check("d", "f\xe9", 1, nil),
		`"own\xe9" is not UTF-8`:    check("d", "f", []string{"own\xe9"}, nil),
		`"key\xe9" is not UTF-8`:    check("d", "f", 1, topology.Config{"key\xe9": 1}),
		`"value\xe9" is not UTF-8`:  check("d", "f", 1, topology.Config{"topology.environment": map[string]string{"A": "value\xe9"}}),
		`Path: "\xe9" is not UTF-8`: withError(struct{ Path string }{"\xe9"}),
		`"map\xe9" is not UTF-8`:    withError(struct{ Sizes map[string]int }{map[string]int{"map\xe9": 1}}),
	})
}
