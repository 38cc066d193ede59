package engine

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/secret"
	"github.com/galestream/gale/internal/stats"
)

// A throttle limits how many of a task's errors are logged.
type throttle struct {
	limit *rate.Limiter
	// held counts those that the limit has held back since the last that it let through.
	held atomic.Int64
}

func newThrottle(conf config.Config) *throttle {
	reports := config.ErrorsPerInterval.Get(conf)
	return &throttle{limit: rate.NewLimiter(rate.Every(config.ErrorInterval.Get(conf)/time.Duration(reports)), reports)}
}

// report counts an error, and logs it unless the task has logged too many of late. Crashes have a limit of their own, so
// that ordinary errors never keep a stack out of the log.
func (t *task) report(err error) {
	if err == nil {
		return
	}
	t.errorCount.Add(1)
	setup, text := &t.engine.setup, err.Error()
	_, isCrash := errors.AsType[*crashError](err)
	if setup.Count != nil {
		setup.Count(t.component.ID, text, isCrash)
	}
	throttle := t.errorThrottle
	if isCrash || stats.HasStack(text) {
		throttle = t.crashThrottle
	}
	if !throttle.limit.Allow() {
		throttle.held.Add(1)
		return
	}
	text = secret.Scrub(text)
	if held := throttle.held.Swap(0); held > 0 {
		text += fmt.Sprintf("\n(%d errors before this one were not reported)", held)
	}
	t.log.Error(text)
	if setup.Publish != nil {
		setup.Publish(t.component.ID, text)
	}
}
