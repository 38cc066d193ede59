//go:build linux

package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/drpc"
	"github.com/galestream/gale/topology/query"
)

// A querier asks a function for its keys without pause, and judges every answer.
type querier struct {
	*operator
	client   *drpc.Client
	function string
	keys     []string
	// step returns by how much a round of input raises the count of the key in that place.
	step func(place int) int64
	// written counts the rounds that may have been read, and seen those that every key has shown.
	written, seen atomic.Int64
}

func (o *operator) newQuerier(function string, keys []string, step func(place int) int64) *querier {
	client, err := drpc.NewClient(topology.Config(o.Config))
	o.check(err)
	o.Cleanup(func() { _ = client.Close() })
	return &querier{operator: o, client: client, function: function, keys: keys, step: step}
}

// awaitRounds waits until every key shows all that has been written.
func (q *querier) awaitRounds() {
	q.Helper()
	rounds := q.written.Load()
	for place, key := range q.keys {
		q.eventually(fmt.Sprint("the count of ", key, " after round ", rounds), func() bool {
			count, _, _ := query.Get[int64](q.Context(), q.client.Call, q.function, key)
			return count == rounds*q.step(place)
		})
	}
	q.seen.Store(rounds)
}

// keepAsking goes on until the test ends. A count must never go back, nor be more than has been written. The only errors
// allowed are those of a query that has waited as long as it does, which on a busy machine one may.
func (q *querier) keepAsking() {
	ctx, stop := context.WithCancel(q.Context())
	var asking sync.WaitGroup
	q.Cleanup(func() { stop(); asking.Wait() })
	asking.Go(func() {
		latest := make([]int64, len(q.keys))
		for turn := 0; ctx.Err() == nil; turn++ {
			place := turn % len(q.keys)
			least := max(latest[place], q.seen.Load()*q.step(place))
			patient, cancel := context.WithTimeout(ctx, testenv.Patience)
			count, found, err := query.Get[int64](patient, q.client.Call, q.function, q.keys[place])
			cancel()
			if ctx.Err() != nil || errors.Is(err, drpc.ErrOverloaded) {
				continue
			}
			if most := q.written.Load() * q.step(place); err != nil || !found || count < least || count > most {
				q.Errorf("%s gave %d (found: %v, error: %v), and must be from %d to %d", q.keys[place], count, found, err, least, most)
				return
			}
			latest[place] = count
		}
	})
}

func TestAWordCountIsQueriedWhileItRunsIsRescaledCrashesAndIsReplaced(t *testing.T) {
	o := startWith(t, cluster.Options{Slots: []int{2, 2}, DRPC: 1})
	input := filepath.Join(o.Dir, "texts")
	o.check(os.Mkdir(input, 0o700))
	var words []string
	var text strings.Builder
	for place := range 30 {
		words = append(words, fmt.Sprint(place))
		text.WriteString(strings.Repeat(words[place]+" ", place+1) + "\n")
	}
	q := o.newQuerier("words:count", words, func(place int) int64 { return int64(place + 1) })
	write := func() {
		round := q.written.Add(1)
		o.check(os.WriteFile(filepath.Join(input, fmt.Sprint(round, ".txt")), fmt.Appendf(nil, "round-%d\n%s", round, &text), 0o600))
	}
	submit := func(args ...string) {
		interval := config.CheckpointInterval.Name + "=50"
		o.succeeds(o.storm("jar", append([]string{o.build("examples/queries"), "wordcount", "words", "--input", input, "-c", interval}, args...)...))
	}

	submit()
	write()
	q.awaitRounds()
	q.keepAsking()
	for _, disturb := range []func(){
		func() { o.succeeds(o.storm("rebalance", "words", "-n", "3", "-e", "count=7")) },
		func() { o.check(o.workers()[0].Signal(syscall.SIGKILL)) },
		func() { submit("--replace") },
	} {
		write()
		disturb()
		write()
		q.awaitRounds()
	}

	o.succeeds(o.storm("deactivate", "words"))
	o.mentions(o.succeeds(o.storm("drpc-client", "-f", "words:count", "9", "calm")), `{"found":true,"value":70,`, `{"found":false,`)
	response, err := http.Get("http://" + network.Address(o.DRPC[0].Host, config.DRPCHTTPPort.Get(o.Config)) + "/drpc/words:count/29")
	o.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	o.check(err)
	o.mentions(string(body), `{"found":true,"value":210,`)
}

func TestQueriesOutliveTheirServerAndNeverShowTheEmptyStateOfAFailedReplace(t *testing.T) {
	o := startWith(t, cluster.Options{Slots: []int{1, 1}, DRPC: 1})
	q := o.newQuerier("t:sum:sums", []string{"k0", "k1", "k2", "k3"}, func(int) int64 { return 1 })
	q.written.Store(5)
	o.order(5, 1)
	o.succeeds(o.tally("t", "--queried"))
	q.awaitRounds()

	restart := o.crash(o.DRPC...)
	o.eventually("describe to say that queries cannot arrive", func() bool {
		output, _ := o.storm("describe", "t").CombinedOutput()
		return strings.Contains(string(output), "its state cannot be queried")
	})
	restart()
	q.awaitRounds()

	q.keepAsking()
	o.mentions(o.fails(o.tally("t", "--queried", "--replace", "--fresh", "--broken")), "rolled back")
	q.written.Store(6)
	o.order(6, 1)
	q.awaitRounds()
}
