package supervisor

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/galestream/gale/internal/config"
)

// health says all that keeps the supervisor from its work. A loop has hung if one step takes longer than a worker may
// be silent. No step waits for ZooKeeper, for a download or for a worker.
func (s *supervisor) health() error {
	limit := config.WorkerTimeout.Get(s.conf)
	problems := []error{
		s.state.Health(),
		s.tenancy.health(),
		s.tenancy.watch.Check("the care of its folder", limit),
		s.assigning.Check("the handing out of assignments", limit),
	}
	for _, port := range slices.Sorted(maps.Keys(s.slots)) {
		problems = append(problems, s.slots[port].Watch.Check(fmt.Sprint("the slot on port ", port), limit))
	}
	return errors.Join(problems...)
}
