package supervisor

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/healthcheck"
	"github.com/galestream/gale/internal/wait"
)

// registerWhenChecked checks the machine before nimbus hears of it, so that a sick one gets no worker when its
// supervisor restarts. It then keeps the supervisor registered, and the checks running, until ctx ends.
func (s *supervisor) registerWhenChecked(ctx context.Context, spawn func(func(context.Context))) error {
	s.checkMachine(ctx)
	spawn(func(ctx context.Context) {
		for wait.For(ctx, config.HealthCheckInterval.Get(s.conf)) == nil {
			s.checkMachine(ctx)
		}
	})
	return s.state.RegisterSupervisor(ctx, s.self)
}

// checkMachine takes the supervisor out of service if a check fails, and returns it once none does.
func (s *supervisor) checkMachine(ctx context.Context) {
	results := healthcheck.Run(ctx, s.conf)
	if ctx.Err() != nil {
		return
	}
	for _, dir := range []string{string(s.tenancy.home), string(s.logs)} {
		err := unix.Access(dir, unix.W_OK)
		if isBadDisk(err) {
			results = append(results, healthcheck.Result{Problem: fmt.Sprintf("%s cannot be written: %v", dir, err)})
		}
	}
	problem, wasUnhealthy := healthcheck.Problems(results), s.progress.isUnhealthy()
	s.progress.setUnhealthy(problem)
	if problem != "" && !wasUnhealthy {
		s.log.Error("the machine is unhealthy, so its workers and its state will move to others", "reason", problem)
	} else if problem == "" && wasUnhealthy {
		s.log.Info("the machine is healthy again")
	}
}

// isBadDisk is false for a folder that has gone, which the supervisor makes again, and for a full disk: the workers
// run on, and moving them would fill the next one.
func isBadDisk(err error) bool {
	return errors.Is(err, unix.EROFS) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.EIO)
}
