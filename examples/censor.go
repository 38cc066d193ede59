package main

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/galestream/gale/topology"
)

// bannedKey is that of a blob with the words to hide.
const bannedKey = "banned.txt"

// censor prints words, and hides those that are in a blob. The blob can be updated while it runs:
//
//	echo gust | storm blobstore create banned.txt
//	storm jar ./examples censor demo
//	echo gust storm | storm blobstore update banned.txt
var censor = topology.Define("censor", func(b *topology.Builder, _ struct{}) error {
	b.Set("topology.blobstore.map", map[string]any{bannedKey: nil})
	b.Spout("words", func() topology.Spout { return new(wordSpout) })
	b.BasicBolt("censor", func() topology.BasicBolt { return new(censorBolt) }).Parallelism(2).ShuffleGrouping("words")
	b.BasicBolt("print", topology.Func(printWord)).ShuffleGrouping("censor")
	return nil
})

// A censorBolt reads its blob again before the first tuple that follows an update.
type censorBolt struct {
	topology.BaseBasicBolt
	task   *topology.Task
	list   topology.Blob
	banned []string
}

func (*censorBolt) Outputs() []topology.Stream { return topology.Fields("word") }

func (c *censorBolt) Prepare(_ context.Context, task *topology.Task) error {
	c.task = task
	return c.load()
}

func (c *censorBolt) load() error {
	list, err := c.task.Blob(bannedKey)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(list.Path)
	if err != nil {
		return err
	}
	c.list, c.banned = list, strings.Fields(string(text))
	return nil
}

func (c *censorBolt) Execute(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
	if c.list.IsReplaced() {
		if err := c.load(); err != nil {
			return err
		}
	}
	word := in.String(0)
	if slices.Contains(c.banned, word) {
		word = strings.Repeat("*", len(word))
	}
	out.Emit(word)
	return nil
}
