// Examples is a bundle of several topologies. To run one in this process, and then on a cluster under the name "demo":
//
//	go run ./examples exclaim
//	storm jar ./examples exclaim demo -c topology.workers=3
package main

import (
	"github.com/galestream/gale"
	_ "github.com/galestream/gale/ui" // for the page that --gale-http serves
)

func main() { gale.Main(censor, exclaim, reach, wordcount) }
