package diagnosis

import (
	"fmt"
	"strings"

	"github.com/galestream/gale/internal/scaling"
)

// WithScaling returns t with nimbus's report, which may be nil. Where that knows better than to add tasks, the
// bottleneck no longer suggests them.
func (t Topology) WithScaling(report *scaling.Report) Topology {
	t.Scaling = report
	if report == nil || t.Bottleneck == nil {
		return t
	}
	for _, hold := range report.Holds {
		isFutile := hold.Cause != scaling.FixedTasks && hold.Cause != scaling.Bound
		if hold.Component == t.Bottleneck.Component && isFutile {
			verdict := fmt.Sprintf("More tasks would be no use now (%s).", hold.Cause)
			t.Bottleneck = &Bottleneck{Component: hold.Component, Reason: strings.Replace(t.Bottleneck.Reason, usualCure, verdict, 1)}
		}
	}
	return t
}
