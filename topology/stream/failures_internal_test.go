package stream

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAnyStoreCanHoldAFailure(t *testing.T) {
	for text, want := range map[string]string{"røg\t\"1\"": "røg\t\"1\"", "r\xf8g": `"r\xf8g"`, "a\x00b": `"a\x00b"`} {
		got := *newFailure("in", text, text, errors.New(text))
		if got != (Failure{"in", want, want, want}) {
			t.Errorf("%q became %q", text, got)
		}
	}
	long := "x" + strings.Repeat("ø", 1<<20)
	cut := newFailure("in", "", long, errors.New(long))
	if len(cut.Record) != 1<<20-1 || !utf8.ValidString(cut.Record) || !utf8.ValidString(cut.Error) {
		t.Errorf("a long record was not cut between two characters, but to %d bytes", len(cut.Record))
	}
}
