package blob

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestKeysAreStormsAndSafeAsNames(t *testing.T) {
	for _, key := range []string{"a", "geo-2.tar.gz", "two words", "données_1", ".hidden", strings.Repeat("k", MaxNameBytes)} {
		if err := CheckKey(key); err != nil {
			t.Error(err)
		}
	}
	for _, key := range []string{"", ".", "..", "a/b", "../a", "a:b", "a\n", "a\x00", "\xff", "t-1-2-stormjar.jar", strings.Repeat("k", MaxNameBytes+1)} {
		expectError(t, CheckKey(key), "cannot be a blob's key")
	}
}

func TestAMapTakesStormsDefaults(t *testing.T) {
	got, err := ParseMap(map[string]any{
		"words": nil, "b.txt": map[string]any{"uncompress": true},
		"geo.tgz": map[string]any{"localname": "./geo", "uncompress": true, "workerRestart": true},
	})
	want := []Mapping{{"b.txt", "b.txt", true, false}, {"geo.tgz", "geo", true, true}, {"words", "words", false, false}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, %v", got, err)
	}
	if got[0].Unpacks() || !got[1].Unpacks() {
		t.Error("only a key with an archive's ending is unpacked")
	}
}

func TestABadMapIsRefusedWithItsCause(t *testing.T) {
	named := func(name string) any { return map[string]any{"k": map[string]any{"localname": name}} }
	tooMany := map[string]any{}
	for i := range maxMapped + 1 {
		tooMany[fmt.Sprint(i)] = nil
	}
	for _, c := range []struct {
		value any
		want  string
	}{
		{"k", "a map from keys"},
		{map[string]any{"k": map[string]any{"uncompress": "true"}}, "uncompress cannot be a JSON string"},
		{map[string]any{"k": map[string]any{"restart": true}}, `unknown field "restart"`},
		{map[string]any{"a/b": nil}, "cannot be a blob's key"},
		{map[string]any{"a": nil, "b": map[string]any{"localname": "A"}}, "two blobs"},
		{tooMany, "at most 64"},
		{named("../x"), "cannot be a localname"},
		{named("/x"), "cannot be a localname"},
		{named("a/b"), "cannot be a localname"},
		{named(".."), "cannot be a localname"},
		{named("resources"), "already has"},
		{named("stormjar.jar"), "already has"},
		{named("1.0-t-1-2.json"), "already has"},
	} {
		_, err := ParseMap(c.value)
		expectError(t, err, c.want)
	}
}

func TestAccessListsAreNormalizedAsInStorm(t *testing.T) {
	for _, c := range []struct{ text, caller, want string }{
		{"", "", "[o::rwa]"},
		{"r,USER:bob:rw-", "", "[o::r-- u:bob:rw- o::rwa]"},
		{"other::---,bob:a,ann:r", "ann", "[u:bob:--a u:ann:rwa]"},
		{"u::rwa,o::r", "ann", "[o::r-- u:ann:rwa]"},
	} {
		rules, err := ParseACL(c.text)
		if err == nil {
			rules, err = NormalizeACL(rules, c.caller)
		}
		if got := fmt.Sprint(rules); err != nil || got != c.want {
			t.Errorf("%q gave %s, %v; want %s", c.text, got, err, c.want)
		}
	}
	for _, text := range []string{"x", "g:bob:r", "u:a:b:r"} {
		_, err := ParseACL(text)
		expectError(t, err, "not an access rule")
	}
	_, err := NormalizeACL([]Rule{{User: "bob"}, {User: "bob"}}, "")
	expectError(t, err, "twice")
}

// Workers of every release read the version from a link's target.
func TestTheNameOfAVersionsFolderIsFixed(t *testing.T) {
	sum := "0000000000000ff" + strings.Repeat("7", 49)
	folder := Mapping{Key: "geo.tgz", Uncompress: true}.FolderOf(sum)
	if !strings.HasPrefix(folder, sum+"-") || VersionAt("/cache/"+folder+"/geo.tgz") != 255 {
		t.Errorf("the folder is %s", folder)
	}
}
