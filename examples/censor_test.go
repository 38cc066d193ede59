package main

import (
	"reflect"
	"testing"

	"github.com/galestream/gale/galetest"
)

func TestCensorUsesTheNewestList(t *testing.T) {
	setup := galetest.Topology(censor.With(struct{}{})).Feed("words").Blob(bannedKey, []byte("gust"))
	setup.Test(t, func(t *testing.T, run *galetest.Run) {
		run.Emit("words", "gust")
		run.Emit("words", "storm")
		run.UpdateBlob(bannedKey, []byte("storm"))
		run.Emit("words", "gust")
		run.Emit("words", "storm")
		got, want := run.Emitted("censor"), [][]any{{"****"}, {"storm"}, {"gust"}, {"*****"}}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
