//go:build linux && pipelines

package pipelines

import (
	"context"
	"flag"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/testenv"
)

var backlog = flag.Int("clicks", 5000, "how many clicks are in Kafka before the topologies start")

const (
	campaigns       = 5
	clicksPerMinute = 120
	clicksPerHour   = 60 * clicksPerMinute
	// outOfOrder is what both topologies allow. A write's clicks reach their partitions in any order, so their span
	// and the jitter together stay below it.
	outOfOrder     = 5 * time.Second
	maxJitter      = 2500 * time.Millisecond
	clicksPerWrite = 5
	// maxLead is how far the live clicks get ahead of the results, so that a slow machine is not buried.
	maxLead = 2500
)

var firstMinute = time.Date(2020, 3, 1, 12, 0, 0, 0, time.UTC)

type click struct {
	id, ad, partition int
	at                time.Time
	// A bad click is not JSON, and a late one is from the day before the first.
	isBad, isLate bool
}

func (c click) campaign() int { return c.ad % campaigns }

func (c click) text() string {
	if c.isBad {
		return fmt.Sprintf(`{"id": %d, "ti`, c.id)
	}
	return fmt.Sprintf(`{"id": %d, "ad": "%d", "time": %q}`, c.id, c.ad, c.at.Format(time.RFC3339Nano))
}

// A feed writes to the topic "clicks", and remembers what it wrote.
type feed struct {
	servers *servers
	random  *rand.Rand
	// nextID may be read while the feed is live, but written may not.
	nextID  atomic.Int64
	written []click
}

func newFeed(s *servers) *feed { return &feed{servers: s, random: rand.New(rand.NewPCG(1, 2))} }

// newClick gives each partition half the share of the one before, so that some are often quiet.
func (f *feed) newClick(mayBeLate bool) click {
	id := int(f.nextID.Add(1) - 1)
	jitter := time.Duration(f.random.Int64N(maxJitter.Milliseconds())) * time.Millisecond
	c := click{
		id: id, ad: f.random.IntN(500), partition: min(bits.TrailingZeros64(f.random.Uint64()), partitions-1),
		at:    firstMinute.Add(time.Duration(id)*(time.Minute/clicksPerMinute) + jitter),
		isBad: id%100 == 99, isLate: mayBeLate && id%100 == 49,
	}
	if id%10 == 0 {
		c.ad -= c.campaign() // progress is read off campaign 0, which therefore has clicks in every minute
	}
	if c.isLate {
		c.at = firstMinute.Add(-24*time.Hour + time.Duration(id)*time.Millisecond)
	}
	return c
}

func (f *feed) send(ctx context.Context, count int, mayBeLate bool) error {
	var records []*kgo.Record
	for range count {
		c := f.newClick(mayBeLate)
		f.written = append(f.written, c)
		records = append(records, &kgo.Record{Topic: "clicks", Partition: int32(c.partition), Value: []byte(c.text())})
	}
	return f.servers.kafka.ProduceSync(ctx, records...).FirstErr()
}

// writeBacklog is for a time when nothing reads the topic.
func (f *feed) writeBacklog(count int) {
	testenv.Must(f.servers.t, f.send(f.servers.t.Context(), count, false))
}

// endWindows writes a click from the middle of a later hour, which ends every window but its own.
func (f *feed) endWindows() {
	hour := f.nextID.Load()/clicksPerHour + 2
	f.nextID.Store(hour*clicksPerHour + clicksPerHour/2 + clicksPerMinute/2)
	testenv.Must(f.servers.t, f.send(f.servers.t.Context(), 1, false))
}

// goLive writes about 500 clicks a second until stop is called. Finished tells how many clicks have their results.
func (f *feed) goLive(finished func() int64) (stop func()) {
	t := f.servers.t
	return repeat(t, 10*time.Millisecond, func(context.Context) {
		done := finished()
		if f.nextID.Load() > done+maxLead {
			return
		}
		// Only a window that has fired proves that there is a watermark to be late for.
		mayBeLate := done > 0
		err := f.send(t.Context(), clicksPerWrite, mayBeLate) // stop lets a write finish
		if err != nil && t.Context().Err() == nil {
			t.Errorf("writing clicks: %v", err)
		}
	})
}

// watermarkAfter is where event time stands when these clicks have been read. The last of them is from endWindows.
func watermarkAfter(clicks []click) time.Time { return clicks[len(clicks)-1].at.Add(-outOfOrder) }

// A span is one window of one campaign.
type span struct {
	campaign int
	start    time.Time
}

// endedWindows sorts the good clicks into the windows of a length that have ended.
func endedWindows(clicks []click, length time.Duration) map[span][]click {
	windows, watermark := map[span][]click{}, watermarkAfter(clicks)
	for _, c := range clicks {
		s := span{c.campaign(), c.at.Truncate(length)}
		if !c.isBad && !c.isLate && !s.start.Add(length).After(watermark) {
			windows[s] = append(windows[s], c)
		}
	}
	return windows
}
