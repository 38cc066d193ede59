// Program is the least that counts as a Gale program.
package main

import (
	"runtime"

	"github.com/galestream/gale/internal/launch"
)

func main() {
	if _, err := launch.TakeClient(); err == nil {
		print(runtime.GOOS + "/" + runtime.GOARCH)
	}
}
