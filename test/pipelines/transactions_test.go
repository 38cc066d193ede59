//go:build linux && pipelines

package pipelines

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

const firstRelease = "e52fd6d"

// The example of the first release and today's take turns on one record and one store. Then a commit is held up while
// some of its records expire, and at last the count starts over.
func testWordCountAcrossReleases(t *testing.T, s *servers) {
	ctx := t.Context()
	s.createTopics("lines")
	c := workspace.StartForTest(t, cluster.Options{Slots: []int{1}})
	released, err := workspace.BuildRelease(ctx, firstRelease, "examples/exactlyonce")
	testenv.Must(t, err)
	present, err := workspace.Build(ctx, "examples/exactlyonce")
	testenv.Must(t, err)

	storm := func(command string, args ...string) *testenv.Command {
		return testenv.StartCommand(t, c.Storm(ctx, command, args...))
	}
	awaitShown := func(part string) {
		t.Helper()
		testenv.Eventually(t, "the record to show "+part, func() bool {
			shown, _ := c.Storm(ctx, "transactions", "show", "words").Output() // it fails until there is a record
			return strings.Contains(string(shown), part)
		})
	}
	submit := func(bundle string) {
		storm("jar", append([]string{bundle, "wordcount", "words"}, s.flags...)...).Expect(0)
	}
	kill := func() {
		storm("kill", "words", "-w", "0").Expect(0)
		awaitShown("(gone)")
	}
	write := func(lines int) {
		var records []*kgo.Record
		for range lines {
			records = append(records, &kgo.Record{Topic: "lines", Value: []byte("wind")})
		}
		s.produce(records)
	}
	expectCount := func(want int64) {
		t.Helper()
		counted := func() int64 {
			count, _ := s.redis.HGet(ctx, "words", "wind").Int64()
			return count
		}
		if awaitProgress(t, "words", want, counted); counted() != want {
			t.Fatalf("counted %d; want %d", counted(), want)
		}
	}

	for turn, bundle := range []string{released, present, released, present} {
		write(100)
		submit(bundle)
		expectCount(int64(100 * (turn + 1)))
		kill()
	}

	testenv.Must(t, s.redis.Rename(ctx, "words", "aside").Err())
	testenv.Must(t, s.redis.Set(ctx, "words", "not a hash", 0).Err())
	write(100)
	submit(present)
	awaitShown("WRONGTYPE")
	awaitShown("lines/0: offsets 400 to 499")
	var expired kadm.Offsets
	expired.AddOffset("lines", 0, 430, -1)
	_, err = s.admin.DeleteRecords(ctx, expired)
	testenv.Must(t, err)
	awaitShown("cannot be repeated exactly")
	testenv.Must(t, s.redis.Rename(ctx, "aside", "words").Err())
	stuck := s.redis.Get(ctx, "{words}:txid").Val()
	storm("transactions", "skip", "words", stuck, "--missing").Expect(0, fmt.Sprint("Txid ", stuck, " of words goes on"))
	expectCount(470)

	kill()
	storm("transactions", "reset", "words").Expect(0)
	submit(present)
	awaitShown("begun anew or gone back")
	expectCount(470)
	testenv.Must(t, s.redis.FlushAll(ctx).Err())
	expectCount(70)
}
