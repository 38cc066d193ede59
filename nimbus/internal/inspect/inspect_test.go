package inspect

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/keyspace"
	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/internal/schema"
	"github.com/galestream/gale/internal/store"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/value"
	"github.com/galestream/gale/internal/vault"
	"github.com/galestream/gale/thriftapi"
)

// encoded returns a value as it is stored, and its type's schema.
func encoded[T any](t *testing.T, v T) ([]byte, json.RawMessage) {
	t.Helper()
	codec, err := schema.For[T]()
	testenv.Must(t, err)
	data, err := codec.Append(nil, &v)
	testenv.Must(t, err)
	return data, codec.Schema()
}

// keyOf returns the key that a grouping by these fields gives.
func keyOf(t *testing.T, state string, fields ...any) store.Key {
	t.Helper()
	key := store.Key{State: state}
	for _, field := range fields {
		v, err := value.Append(nil, field)
		testenv.Must(t, err)
		key.Key, key.Hash = value.AppendKey(key.Key, v), value.Hash(key.Hash, v)
	}
	return key
}

type opener = func(manifest.File) (io.ReaderAt, error)

// checkpoint stores a map for two keys, a timer and a table, all of the component "c".
func checkpoint(t *testing.T) (*manifest.Manifest, opener) {
	t.Helper()
	seven, integer := encoded(t, 7)
	noon, _ := encoded(t, time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC))
	names, err := schema.ForKey[string]()
	testenv.Must(t, err)
	states := []graph.State{
		{Name: "cart", Kind: graph.MapState, Schema: names.MapSchema(integer)},
		{Name: "quiet", Kind: graph.ClockTimerState},
		{Name: "rules", Kind: graph.TableState, Schema: integer},
	}
	ann, bob, timer := keyOf(t, "cart", "ann", 1), keyOf(t, "cart", "bob", 2), keyOf(t, "quiet", "ann", 1)
	ann.Subkey, err = names.Append(nil, "tea")
	testenv.Must(t, err)
	bob.Subkey = ann.Subkey
	index := timer
	index.Order = 5
	entries := []store.Entry{{Key: ann, Value: seven}, {Key: bob, Value: seven}, {Key: timer, Value: noon}, {Key: index, Value: noon}}
	return stored(t, states, entries, manifest.ValueChanges{"rules": {"3": seven, "x": seven}})
}

// stored makes a checkpoint of the component "c", and returns it with the way to its files.
func stored(t *testing.T, states []graph.State, entries []store.Entry, values manifest.ValueChanges) (*manifest.Manifest, opener) {
	t.Helper()
	files, err := vault.Folder(t.TempDir())
	testenv.Must(t, err)
	defer files.Close()
	worker, err := store.Open(t.Context(), store.Setup{
		Files: files, Run: 1, Writer: 1, Tasks: []store.TaskSetup{{ID: 1, Component: "c", Range: keyspace.RangeOf(0, 1), States: states}},
	})
	testenv.Must(t, err)
	defer worker.Close()
	testenv.Must(t, worker.Task(1).Write(entries))
	worker.Task(1).Seal(1, 0, values)
	part, err := worker.Collect(t.Context(), 1)
	testenv.Must(t, err)
	m, err := manifest.Combine(nil, manifest.Header{Run: 1, Number: 1, States: map[string][]graph.State{"c": states}}, []manifest.Part{part})
	testenv.Must(t, err)
	return m, func(f manifest.File) (io.ReaderAt, error) {
		data, err := os.ReadFile(filepath.Join(files.Dir(), f.Name))
		return strings.NewReader(string(data)), err
	}
}

func TestEveryKeyThatIsListedCanBeLookedUp(t *testing.T) {
	type place struct {
		City  string
		Since time.Time
		Size  float64
	}
	noon := time.Date(2026, 1, 2, 13, 0, 0, 0, time.FixedZone("", 3600))
	for asked, fields := range map[string][2]any{
		`"2026-01-02T13:00:00+01:00"`: {noon, noon.Add(time.Second)},
		`"AAH/"`:                      {[]byte{0, 1, 255}, []byte{2}},
		`3`:                           {3.0, 3.5},
		`"/w=="`:                      {"\xff", "text"},
		`["2026-01-02T12:00:00Z",1]`:  {[]any{noon, 1}, []any{noon, 2}},
		`{"Size":2,"City":"Oslo","Since":"2026-01-02T12:00:00Z"}`: {value.EncodeObject(place{"Oslo", noon, 2}), value.EncodeObject(place{City: "Rome"})},
	} {
		first, integer := encoded(t, 1)
		second, _ := encoded(t, 2)
		entries := []store.Entry{{Key: keyOf(t, "s", "ann", fields[0]), Value: first}, {Key: keyOf(t, "s", "ann", fields[1]), Value: second}}
		m, open := stored(t, []graph.State{{Name: "s", Kind: graph.ValueState, Schema: integer}}, entries, nil)
		lookUp := func(key string) (values string) {
			query := thriftapi.StateQuery{Component: "c", State: "s"}
			testenv.Must(t, json.Unmarshal([]byte(key), &query.Key))
			found, _, err := Entries(m, query, open)
			testenv.Must(t, err)
			for _, e := range found {
				values += string(e.Value)
			}
			return values
		}
		if ann, bob := lookUp(`["ann",`+asked+`]`), lookUp(`["bob",`+asked+`]`); ann != "1" || bob != "" {
			t.Errorf("%s gave %q for ann and %q for bob", asked, ann, bob)
		}
		listed, _, err := Entries(m, thriftapi.StateQuery{}, open)
		testenv.Must(t, err)
		for _, e := range listed {
			if got := lookUp(string(e.Key)); got != string(e.Value) {
				t.Errorf("%s is listed with %s, and its look-up gave %q", e.Key, e.Value, got)
			}
		}
	}
}

func TestAQueryPicksEntriesOrSaysWhatThereIs(t *testing.T) {
	m, open := checkpoint(t)
	for query, want := range map[string]string{
		`{"component":"c","state":"cart","key":["bob",2]}`:   `["bob",2]"tea"=7 more: false`,
		`{"component":"c","state":"cart","key":["bob","2"]}`: `more: false`,
		`{"component":"c","state":"quiet"}`:                  `["ann",1]="2026-01-02T12:00:00Z" more: false`,
		`{"component":"c","state":"rules","key":[3]}`:        `"3"=7 more: false`,
		`{"component":"c","state":"rules","limit":1}`:        `"3"=7 more: true`,
		`{"component":"c","state":"rules","limit":2}`:        `"3"=7 "x"=7 more: false`,
		`{"component":"d"}`:                                  `the checkpoint has no state of a component "d": those with state are ["c"]`,
		`{"component":"c","state":"kart"}`:                   `component "c" has no state "kart": it has ["cart" "quiet" "rules"]`,
	} {
		var parsed thriftapi.StateQuery
		testenv.Must(t, json.Unmarshal([]byte(query), &parsed))
		entries, more, err := Entries(m, parsed, open)
		var got strings.Builder
		for _, e := range entries {
			fmt.Fprintf(&got, "%s%s=%s ", e.Key, string(e.Subkey), e.Value)
		}
		if err != nil {
			got.WriteString(err.Error())
		} else {
			fmt.Fprint(&got, "more: ", more)
		}
		if got.String() != want {
			t.Errorf("%s gave %s; want %s", query, &got, want)
		}
	}
}
