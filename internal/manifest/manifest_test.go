package manifest

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/gzipped"
	"github.com/galestream/gale/internal/keyspace"
)

// example is a checkpoint of a bolt with two tasks, each in its own worker, beside an ordinary spout.
func example() (Header, []Part) {
	header := Header{Run: 3, Number: 9, Time: time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC), States: map[string][]graph.State{
		"lines": nil,
		"count": {{Name: "counts", Kind: graph.ValueState}, {Name: "rules", Kind: graph.TableState}},
	}}
	var parts []Part
	for place := range 2 {
		id, hashes := place+1, keyspace.RangeOf(place, 2)
		name := FileName(3, id, 4)
		table := Table{
			File: name, Offset: 10, Size: 90, FirstHash: hashes.First, LastHash: hashes.Last, Layer: 1,
			From: Position{Hash: hashes.First}, To: Position{Order: 5, Hash: hashes.Last}, Bytes: 90, Entries: 2, Expiring: 40, Stale: 77,
		}
		parts = append(parts, Part{
			Run: 3, Number: 9, Writer: id, Serials: Serials{Next: 7, Unfinished: []int64{5}},
			Files: []File{{Name: name, Size: 100, SHA256: "ab", Holders: []string{"one", "two"}}},
			Tasks: []TaskPart{{
				ID: id, Component: "count", Range: hashes, Watermark: int64(100 * id),
				Tables: map[string][]Table{"counts": {table}}, Values: ValueChanges{"rules": {"both": {byte(id)}}},
			}},
		})
	}
	return header, parts
}

func combine(t *testing.T, previous *Manifest, header Header, parts []Part) *Manifest {
	t.Helper()
	m, err := Combine(previous, header, parts)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func sample(t *testing.T) []byte {
	plain, err := os.ReadFile("testdata/v1/manifest.json")
	if err != nil {
		t.Fatal(err)
	}
	return plain
}

func TestVersion1Opens(t *testing.T) {
	got, err := Decode(gzipped.Pack(sample(t)))
	if err != nil {
		t.Fatal(err)
	}
	header, parts := example()
	isOptional := cmpopts.IgnoreFields(Component{}, "Lags")
	if diff := cmp.Diff(combine(t, nil, header, parts), got, cmpopts.EquateEmpty(), isOptional); diff != "" {
		t.Error(diff)
	}
}

func TestDecodeRefuses(t *testing.T) {
	changed := func(old, replacement string) []byte {
		return gzipped.Pack([]byte(strings.ReplaceAll(string(sample(t)), old, replacement)))
	}
	whole := gzipped.Pack(sample(t))
	for want, data := range map[string][]byte{
		"damaged":         whole[:len(whole)-1],
		"use a later one": changed(`"version": 1`, `"version": 2`),
		"not the name":    changed("3-1-4.tables", "../3-1-4.tables"),
		"too short":       changed(`"size": 100`, `"size": 99`),
	} {
		if _, err := Decode(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestANamedValueStaysUntilDeletedAndTheLowestTaskWins(t *testing.T) {
	header, parts := example()
	parts[1].Tasks[0].Values = ValueChanges{"rules": {"stays": {1}, "goes": {2}, "kept": {3}, "both": {9}}}
	first := combine(t, nil, header, parts)

	parts[0].Tasks[0].Values = ValueChanges{"rules": {"goes": nil, "kept": {4}, "empty": {}}}
	parts[1].Tasks[0].Values = ValueChanges{"rules": {"goes": {5}, "kept": nil}}
	parts[1].Tasks[0].Watermark = 0
	sent, err := json.Marshal([]Part{parts[1], parts[0]})
	if err != nil {
		t.Fatal(err)
	}
	var received []Part
	if err := json.Unmarshal(sent, &received); err != nil {
		t.Fatal(err)
	}
	second := combine(t, first, header, received).Components["count"]
	want := map[string][]byte{"stays": {1}, "kept": {4}, "both": {1}, "empty": {}}
	if diff := cmp.Diff(want, second.Values["rules"]); diff != "" {
		t.Error(diff)
	}
	if second.Watermark != 200 {
		t.Errorf("the watermark went back to %d", second.Watermark)
	}
	if first.Components["count"].Values["rules"]["goes"] == nil {
		t.Error("the previous manifest was changed")
	}
}

func TestACopysIDIsKeptByLaterCheckpoints(t *testing.T) {
	next, err := Combine(&Manifest{Copy: "id"}, Header{Run: 2, Number: 2}, nil)
	if err != nil || next.Copy != "id" {
		t.Errorf("got %+v, %v", next, err)
	}
}

func TestWhatIsNoLongerDeclaredIsLeftOut(t *testing.T) {
	header, parts := example()
	first := combine(t, nil, header, parts)
	header.States["count"] = nil
	second := combine(t, first, header, parts)
	if c := second.Components["count"]; len(c.Tables)+len(c.Values)+len(c.States)+len(second.Files) > 0 {
		t.Errorf("dropped states are still in %+v", second)
	}
	delete(header.States, "count")
	if third := combine(t, first, header, nil); len(third.Components) > 0 {
		t.Errorf("a dropped component is still in %+v", third)
	}
}

func TestCombineRefuses(t *testing.T) {
	for _, c := range []struct {
		want   string
		change func(parts []Part) []Part
	}{
		{"exactly once", func([]Part) []Part { return nil }},
		{"exactly once", func(p []Part) []Part { return p[:1] }},
		{"exactly once", func(p []Part) []Part { return p[1:] }},
		{"exactly once", func(p []Part) []Part { return append(p, p[1]) }},
		{"a part of checkpoint 8", func(p []Part) []Part { p[0].Number--; return p }},
		{"not in the topology", func(p []Part) []Part { p[0].Tasks[0].Component = "other"; return p }},
		{"not listed", func(p []Part) []Part { p[0].Files = nil; return p }},
		{`"rules" of "count"`, func(p []Part) []Part { p[0].Tasks[0].Values["rules"]["big"] = make([]byte, MaxValueBytes); return p }},
	} {
		header, parts := example()
		if _, err := Combine(nil, header, c.change(parts)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestIsGarbage(t *testing.T) {
	header, parts := example()
	committed := combine(t, nil, header, parts)
	pinned := []*Manifest{{Run: 1, Number: 2, Files: []File{{Name: "1-1-1.tables"}}}}
	for name, want := range map[string]bool{
		"3-1-4.tables": false, // named
		"3-1-3.tables": true,
		"3-1-5.tables": false, // unfinished
		"3-1-6.tables": true,
		"3-1-7.tables": false, // begun since
		"3-8-1.tables": false, // an unknown writer's
		"4-1-1.tables": false, // a later run's
		"2-1-9.tables": true,
		"1-1-1.tables": false, // pinned
		"1-2.manifest": false, "3-9.manifest": false, "3-10.manifest": false, "4-1.manifest": false,
		"3-8.manifest": true, "2-50.manifest": true,
		"notes.txt": false, "2-1-9.tables.part": false, "02-1-9.tables": false, "-2-1-9.tables": false,
	} {
		if got := IsGarbage(name, committed, pinned); got != want {
			t.Errorf("IsGarbage(%q) = %t", name, got)
		}
		if IsGarbage(name, nil, nil) {
			t.Errorf("%q is garbage without a committed manifest", name)
		}
	}
}
