// Streams is a bundle of three short jobs. Unless told otherwise they read the made-up files in data, so from the
// repository's root each of these prints its results and exits:
//
//	go run ./examples/streams wordcount
//	go run ./examples/streams topwords
//	go run ./examples/streams join
package main

import "github.com/galestream/gale"

func main() { gale.Main(wordcount, topwords, join) }
