package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestTheManualQuotesTheExamplesAsTheyAre(t *testing.T) {
	read := func(path string) []byte {
		text, err := os.ReadFile(path)
		testenv.Must(t, err)
		return text
	}
	flatten := func(code []byte) string { return strings.Join(strings.Fields(string(code)), " ") }
	var sources []byte
	for _, source := range []string{
		"wordcount.go", "clickstream/main.go", "exactlyonce/main.go", "../topology/shell/example_test.go", "../topology/transactional/example_test.go",
		"../connect/kafka/example_test.go", "../connect/redis/example_test.go", "../topology/window/example_kinds_test.go",
		"reach.go", "../topology/drpc/example_test.go",
	} {
		sources = append(sources, read(source)...)
	}
	examples := flatten(sources)
	for _, page := range []string{"../README.md", "multilang.md", "windows.md", "transactions.md", "kafka.md", "redis.md", "drpc.md"} {
		blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllSubmatch(read(filepath.Join("..", "docs", page)), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no Go", page)
		}
		for _, block := range blocks {
			if !strings.Contains(examples, flatten(block[1])) {
				t.Errorf("%s quotes code that no example has:\n%s", page, block[1])
			}
		}
	}
}
