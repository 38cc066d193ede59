// Command jobs is the bundle that the benchmark submits to Gale. It uses the public API alone.
package main

import (
	"github.com/galestream/gale"
)

func main() {
	gale.Main(wordcount, relay, timedRelay, shaped, stateful, words, q1, q2, q3, q5, q7, q8, q11, q20, kafkaToKafka, reload, soak)
}
