package testenv

import (
	"os"
	"regexp"
	"testing"
)

// CodeIn joins a Markdown page's blocks of code in one language. It ends the test if there are none.
func CodeIn(t testing.TB, page, language string) (code []byte) {
	t.Helper()
	text, err := os.ReadFile(page)
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		code = append(code, block[1]...)
	}
	if code == nil {
		t.Fatalf("found no %s in %s: %v", language, page, err)
	}
	return code
}
