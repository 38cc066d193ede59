package supervisor

import (
	"context"
	"io"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/supervisor/internal/stormdist"
	"github.com/galestream/gale/thriftapi"
)

const (
	// chunkTimeout stands in for a client's ten minutes, during which a frozen nimbus would hold up a download.
	chunkTimeout = 30 * time.Second
	// lookupTimeout is how long a download waits for ZooKeeper to say where nimbus is.
	lookupTimeout = time.Second
)

// sources are the nimbus daemons in ZooKeeper, the leader first. So a supervisor needs nimbus.seeds only without those.
func (s *supervisor) sources(ctx context.Context) (sources []stormdist.Source) {
	conf := config.Merge(config.Config{config.ClientTimeout.Name: chunkTimeout.Milliseconds()}, s.conf)
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	nimbuses, _ := s.state.Nimbuses(lookup)
	for _, nimbus := range nimbuses {
		sources = append(sources, func(key string, w io.Writer) error {
			return thriftapi.DownloadFrom(ctx, conf, nimbus.Address(), key, w)
		})
	}
	if len(sources) > 0 {
		return sources
	}
	return append(sources, func(key string, w io.Writer) error {
		leader, err := thriftapi.Dial(ctx, conf)
		if err != nil {
			return err
		}
		defer leader.Close()
		return leader.Download(ctx, key, w)
	})
}
