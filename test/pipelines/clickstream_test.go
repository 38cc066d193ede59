//go:build linux && pipelines

package pipelines

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

const clickstreamProgram = "examples/clickstream"

// clickstream is the example, with the service in which it looks up campaigns.
type clickstream struct {
	*job

	mu         sync.Mutex
	lookups    int
	lastLookup time.Time
	// longestGap is the longest time between two look-ups since the replace began.
	longestGap time.Duration
}

func startClickstream(t *testing.T, s *servers, c *cluster.Cluster) *clickstream {
	e := &clickstream{}
	service := httptest.NewServer(http.HandlerFunc(e.lookUp))
	t.Cleanup(service.Close)
	e.job = &job{
		t: t, servers: s, cluster: c, name: "clickstream", program: clickstreamProgram,
		flags:         []string{"--lookup", service.URL},
		scalable:      []string{"clicks", "count", "sum", "store", "dead-letters"},
		storedMinutes: func(ctx context.Context) int64 { return s.redis.ZCard(ctx, "clicks:0").Val() },
	}
	t.Cleanup(e.logTrouble)
	e.submit()
	return e
}

func (e *clickstream) lookUp(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	e.lookups++
	e.longestGap = max(e.longestGap, time.Since(e.lastLookup))
	e.lastLookup = time.Now()
	e.mu.Unlock()

	time.Sleep(5 * time.Millisecond) // so that look-ups are under way at each barrier and each fault
	ad, _ := strconv.Atoi(path.Base(r.URL.Path))
	fmt.Fprint(w, ad%campaigns)
}

func (e *clickstream) replace() {
	e.mu.Lock()
	e.longestGap = 0
	e.mu.Unlock()
	e.job.replace()
}

// longestPause is for how long no click was read, at the most, since the replace began.
func (e *clickstream) longestPause() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.longestGap
}

// expectExact waits for the results of all the clicks, and kills the topology.
func (e *clickstream) expectExact(clicks []click) {
	e.t.Helper()
	var letters []string
	wellFormed := 0
	for _, c := range clicks {
		if c.isBad {
			letters = append(letters, c.text())
			continue
		}
		wellFormed++
		if c.isLate {
			letters = append(letters, fmt.Sprintf(`["%d",%q]`, c.campaign(), c.at.Format(time.RFC3339Nano)))
		}
	}
	outputs := []*output{
		{name: "the minutes", want: countsOf(clicks, time.Minute), read: e.countsIn("clicks:")},
		{name: "the hours", want: countsOf(clicks, time.Hour), read: e.countsIn("hourly:")},
		{name: "the dead letters", want: letters, read: e.servers.follow("clicks.dead")},
	}
	awaitOutputs(e.t, "in clickstream", outputs)
	awaitDescribed(e.t, e.cluster, e.name, "it waits for a newer record")
	e.kill()
	checkOutputs(e.t, "when clickstream has ended", outputs)

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lookups <= wellFormed {
		e.t.Errorf("%d clicks took %d look-ups, so no fault made clickstream repeat any work", wellFormed, e.lookups)
	}
	e.t.Logf("%d clicks took %d look-ups", wellFormed, e.lookups)
}

func countsOf(clicks []click, length time.Duration) (lines []string) {
	for s, inside := range endedWindows(clicks, length) {
		lines = append(lines, fmt.Sprint(s.campaign, " ", s.start.Format(time.RFC3339), " ", len(inside)))
	}
	return lines
}

func (e *clickstream) countsIn(prefix string) func() []string {
	return func() (lines []string) {
		for campaign := range campaigns {
			members, err := e.servers.redis.ZRangeWithScores(e.t.Context(), fmt.Sprint(prefix, campaign), 0, -1).Result()
			testenv.Must(e.t, err)
			for _, m := range members {
				lines = append(lines, fmt.Sprint(campaign, " ", m.Member, " ", m.Score))
			}
		}
		return lines
	}
}
