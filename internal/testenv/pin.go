package testenv

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"
)

// SampleToWrite returns the folder that make samples is filling, or "" in an ordinary test.
func SampleToWrite() string { return os.Getenv("GALE_WRITE_SAMPLE") }

// ReleaseSamples returns the folder of each release since the second, such as testdata/0.2.0.
func ReleaseSamples(t testing.TB) []string {
	t.Helper()
	folders, err := filepath.Glob(SamplePath("[0-9]*"))
	Must(t, err)
	if len(folders) == 0 {
		t.Fatal("testdata has no release's samples")
	}
	return folders
}

// PinRecord fails t unless each release's sample of a JSON record opens whole as a T. For make samples, it first writes
// this release's, in which every field is set.
func PinRecord[T any](t *testing.T, name string) {
	t.Helper()
	file := filepath.Join("records", name+".json")
	if folder := SampleToWrite(); folder != "" {
		var full T
		fill(reflect.ValueOf(&full).Elem(), name)
		data, err := json.Marshal(full)
		Must(t, err)
		Must(t, os.MkdirAll(filepath.Join(folder, "records"), 0o750))
		Must(t, os.WriteFile(filepath.Join(folder, file), append(data, '\n'), 0o600))
	}
	found := 0
	for _, folder := range ReleaseSamples(t) {
		data, err := os.ReadFile(filepath.Join(folder, file))
		if os.IsNotExist(err) {
			continue // the record is newer than that release
		}
		Must(t, err)
		var record T
		Must(t, json.Unmarshal(data, &record))
		OpenedWhole(t, filepath.Join(filepath.Base(folder), file), record)
		found++
	}
	if found == 0 {
		t.Errorf("no release has a sample of the record %q: run make samples", name)
	}
}

// fill sets all that JSON would write of v to values other than zero. Text is the name of the field that holds it.
func fill(v reflect.Value, name string) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2026, 12, 31, 12, 0, 0, 5e8, time.UTC)))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{"own":"JSON"}`))
	case kind == reflect.String, kind == reflect.Interface:
		v.Set(reflect.ValueOf(name).Convert(v.Type()))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(1)
	case v.CanUint():
		v.SetUint(1<<v.Type().Bits() - 1)
	case v.CanFloat():
		v.SetFloat(1.5)
	default:
		fillParts(v, name)
	}
}

func fillParts(v reflect.Value, name string) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name)
	case reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), name)
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, "KEY")
		fill(value, name)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.Struct:
		for i := range v.NumField() {
			field := v.Type().Field(i)
			isEmbedded := field.Anonymous && field.Type.Kind() == reflect.Struct
			if (field.IsExported() || isEmbedded) && field.Tag.Get("json") != "-" {
				fill(v.Field(i), field.Name)
			}
		}
	}
}
