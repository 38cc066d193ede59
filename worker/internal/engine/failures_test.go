package engine

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

type lines struct{ testenv.List[string] }

func (l *lines) Write(line []byte) (int, error) {
	l.Add(string(line))
	return len(line), nil
}

func TestFailuresAreLoggedOnceInAWhileWithTheirCause(t *testing.T) {
	for want, execute := range map[string]func(context.Context, *topology.Tuple, *topology.Collector){
		"unacked_in=[sink]": func(context.Context, *topology.Tuple, *topology.Collector) {},
		"db is down": func(_ context.Context, in *topology.Tuple, out *topology.Collector) {
			out.Fail(in, errors.New("db is down"))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			numbers, log := &source{count: 100}, new(lines)
			r := newRig(t, func(b *topology.Builder) {
				b.MessageTimeout(time.Second)
				b.Spout("numbers", numbers.spout)
				b.BasicBolt("relay", basic(relay)).ShuffleGrouping("numbers")
				b.Bolt("sink", plain(execute)).ShuffleGrouping("relay")
			})
			r.simulated, r.log = true, slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn}))
			r.startAll().await("all to fail", numbers.allEnded)
			if logged := log.All(); len(logged) != 1 || !strings.Contains(logged[0], want) {
				t.Errorf("got %q; want one line with %q", logged, want)
			}
		})
	}
}

func TestABasicBoltCanAskForMoreTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		numbers := &source{count: 1}
		r := simulate(t, func(b *topology.Builder) {
			b.MessageTimeout(2 * time.Second)
			b.Spout("numbers", numbers.spout)
			b.BasicBolt("slow", basic(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) {
				for range 5 {
					time.Sleep(time.Second)
					out.ResetTimeout(in)
				}
			})).ShuffleGrouping("numbers")
		})
		r.await("the tree is acked", numbers.eachAckedOnce)
	})
}
