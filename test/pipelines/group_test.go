//go:build linux && pipelines

package pipelines

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/internal/testenv/cluster"
)

// committedClicks adds up the offsets that the clickstream example has committed in a topic.
func (s *servers) committedClicks(topic string) (sum int64) {
	offsets, _ := s.admin.FetchOffsets(s.t.Context(), "clickstream-"+topic)
	for _, offset := range offsets[topic] {
		sum += offset.At
	}
	return sum
}

func awaitDescribed(t *testing.T, c *cluster.Cluster, name, part string) {
	t.Helper()
	testenv.Eventually(t, "storm describe to say "+part, func() bool {
		text, _ := c.Storm(t.Context(), "describe", name).Output()
		return strings.Contains(strings.Join(strings.Fields(string(text)), " "), part)
	})
}

// Its clicks are all bad, so that it needs no service for look-ups.
func testAGroupServesOneTopologyAtATime(t *testing.T, s *servers) {
	s.createTopics("shared", "shared.dead")
	c := workspace.StartForTest(t, cluster.Options{Slots: []int{2}})
	submit := func(args ...string) {
		s.submit(c, clickstreamProgram, append(args, "--topic", "shared", "--dead-letters", "shared.dead", "--lookup", "unused")...)
	}
	var written int64
	expectToBeRead := func() {
		t.Helper()
		for partition := range int32(partitions) {
			s.produce([]*kgo.Record{{Topic: "shared", Partition: partition, Value: []byte("bad")}})
			written++
		}
		awaitProgress(t, "committed offsets", written, func() int64 { return s.committedClicks("shared") })
	}
	submit("clickstream", "first")
	expectToBeRead()

	submit("clickstream", "second")
	awaitDescribed(t, c, "second", `group clickstream-shared is in use by the spout "clicks" of the topology first`)
	testenv.StartCommand(t, c.Storm(t.Context(), "kill", "second")).Expect(0)

	submit("clickstream", "first", "--replace")
	expectToBeRead()

	testenv.StartCommand(t, c.Storm(t.Context(), "kill", "first")).Expect(0)
	testenv.Eventually(t, "the workers to end", func() bool {
		running, err := c.Workers()
		return err == nil && len(running) == 0
	})
	submit("clickstream", "renamed")
	expectToBeRead()
}
