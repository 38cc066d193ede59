//go:build linux && pipelines

package pipelines

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale"
	"github.com/galestream/gale/connect/kafka"
	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
)

func testKeysArePartitionedAsInJava(t *testing.T, s *servers) {
	s.createTopics("keys", "keyed")
	keys := []string{"", "a", "ab", "abc", "abcd", "Sturm über Köln", "嵐"}
	for i := range 50 {
		keys = append(keys, fmt.Sprint("user-", i*i))
	}
	var records []*kgo.Record
	for i, key := range keys {
		records = append(records, &kgo.Record{Topic: "keys", Key: []byte(key), Value: fmt.Append(nil, i)})
	}
	s.produce(records)
	local := gale.NewLocalCluster()
	defer local.Close()
	testenv.Must(t, local.Submit(t.Context(), "copy", topology.Define("copy", func(b *topology.Builder, c kafka.Cluster) error {
		b.Spout("in", kafka.Spout(kafka.SpoutConfig{Cluster: c, Topics: []string{"keys"}, Group: "copy"}))
		b.Bolt("out", kafka.Bolt(kafka.BoltConfig{Cluster: c, Topic: "keyed"})).ShuffleGrouping("in")
		return nil
	}).With(kafka.Cluster{Brokers: []string{s.address}}), nil))

	source, err := filepath.Abs("testdata/Partitions.java")
	testenv.Must(t, err)
	want := strings.Fields(s.broker.Java(append([]string{source}, keys...)...).Expect(0).Stdout())
	for _, r := range s.read("keyed", len(keys)) {
		if i, _ := strconv.Atoi(string(r.Value)); fmt.Sprint(r.Partition) != want[i] {
			t.Errorf("key %q went to partition %d, and Java's goes to %s", r.Key, r.Partition, want[i])
		}
	}
}
