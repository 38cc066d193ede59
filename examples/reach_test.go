package main

import (
	"fmt"
	"testing"

	"github.com/galestream/gale/galetest"
)

func TestReachEqualsADirectCount(t *testing.T) {
	galetest.Topology(reach.With(struct{}{})).Test(t, func(t *testing.T, run *galetest.Run) {
		for i := range 10 {
			link := fmt.Sprint("example.com/", i)
			reached := map[string]bool{}
			for _, poster := range postersOf(link) {
				for _, follower := range followersOf(poster) {
					reached[follower] = true
				}
			}
			got, err := run.Call("reach", link)
			if want := fmt.Sprint(len(reached)); got != want || err != nil {
				t.Errorf("%s reaches %s people, but the call gave %q, %v", link, want, got, err)
			}
		}
	})
}
