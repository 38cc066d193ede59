package config_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/galestream/gale/internal/config"
)

func TestStoredConfigurationKeepsLargeIntegersAndNulls(t *testing.T) {
	stored, err := config.EncodeStored(config.Config{"big": int64(1<<62 + 1), "null": nil, "list": []string{"ü"}})
	if err != nil {
		t.Fatal(err)
	}
	got, err := config.DecodeStored(stored)
	want := config.Config{"big": json.Number("4611686018427387905"), "null": nil, "list": []any{"ü"}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	for length := range stored {
		if _, err := config.DecodeStored(stored[:length]); err == nil {
			t.Errorf("the first %d of %d bytes were accepted", length, len(stored))
		}
	}
}
