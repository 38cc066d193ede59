package shell_test

import (
	"github.com/galestream/gale"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/shell"
)

// The scripts are in the resources folder beside the program's source.
func Example() {
	gale.Main(topology.Define("words", func(b *topology.Builder, _ struct{}) error {
		lines := shell.Command{Args: []string{"node", "lines.js"}, Outputs: topology.Fields("line")}
		b.Spout("lines", shell.Spout(lines))

		split := shell.Command{Args: []string{"python3", "split.py"}, Outputs: topology.Fields("word")}
		b.Bolt("split", shell.Bolt(split)).Parallelism(4).ShuffleGrouping("lines")
		return nil
	}))
}
