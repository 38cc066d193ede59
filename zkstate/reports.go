package zkstate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/galestream/gale/internal/stats"
)

const (
	// SystemComponent is Storm's name for the part of each worker that is not the user's. Errors of a whole process or
	// topology go there, and so do not crowd out those of its components.
	SystemComponent = "__system"
	// ErrorsKept is how many errors of each component are stored.
	ErrorsKept = 10
	// maxErrorBytes bounds an error's text. A longer one loses its middle: a panic is told first, a last output last.
	maxErrorBytes = 16 << 10
)

// ReportError stores an error of a component, and drops all but the newest [ErrorsKept].
// It fails with [ErrGone] once the topology has been removed.
func (c *Client) ReportError(ctx context.Context, topologyID, component string, report stats.ErrorReport) error {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return err
	}
	err = l.reportError(ctx, checkOp(l.paths.of(stormsDir, topologyID), anyVersion), l.paths.of(errorsDir, topologyID, component), report)
	if errors.Is(err, errGuard) {
		return ErrGone
	}
	return err
}

// ReportError stores an error of a topology's [SystemComponent].
func (l *Leader) ReportError(ctx context.Context, topologyID string, report stats.ErrorReport) error {
	err := l.link.reportError(ctx, l.fence, l.link.paths.of(errorsDir, topologyID, SystemComponent), report)
	if errors.Is(err, errGuard) {
		return ErrDeposed
	}
	return err
}

func (l *link) reportError(ctx context.Context, guard op, folder string, report stats.ErrorReport) error {
	report.Text = Abridge(report.Text, maxErrorBytes)
	data, err := encode(errorRecord{recordVersion, report})
	if err != nil {
		return err
	}
	add := createOp(folder+"/e", data, zk.FlagSequence)
	_, err = l.guarded(ctx, guard, add)
	if errors.Is(err, zk.ErrNoNode) {
		_, err = l.guarded(ctx, guard, createOp(folder, nil, zk.FlagPersistent))
		if ignore(err, zk.ErrNodeExists) == nil {
			_, err = l.guarded(ctx, guard, add)
		}
	}
	if err != nil {
		return err
	}
	return l.dropOldErrors(ctx, folder, guard)
}

func (l *link) dropOldErrors(ctx context.Context, folder string, guard op) error {
	names, err := l.newestFirst(ctx, folder)
	if err != nil {
		return err
	}
	for _, name := range names[min(len(names), ErrorsKept):] {
		// Another reporter may get there first, and once the topology is removed the leader does.
		if _, err := l.guarded(ctx, guard, deleteOp(folder+"/"+name)); ignore(ignore(err, zk.ErrNoNode), errGuard) != nil {
			return err
		}
	}
	return nil
}

func (l *link) newestFirst(ctx context.Context, folder string) ([]string, error) {
	names, err := l.children(ctx, folder)
	slices.Sort(names)
	slices.Reverse(names)
	return names, err
}

// Abridge cuts the middle out of a text that is longer than limit.
func Abridge(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	half := limit/2 - 32 // the note takes the rest
	note := fmt.Sprintf("\n[%d bytes left out]\n", len(text)-2*half)
	return strings.ToValidUTF8(text[:half]+note+text[len(text)-half:], "")
}

// Errors returns up to limit errors of each component that has any, newest first.
func (c *Client) Errors(ctx context.Context, topologyID string, limit int) (map[string][]stats.ErrorReport, error) {
	l, err := c.awaitLink(ctx)
	if err != nil {
		return nil, err
	}
	folder := l.paths.of(errorsDir, topologyID)
	components, err := l.children(ctx, folder)
	if err != nil {
		return nil, err
	}
	lists, err := inParallel(len(components), func(i int) ([]stats.ErrorReport, error) {
		return l.readErrors(ctx, folder+"/"+components[i], limit)
	})
	if err != nil {
		return nil, err
	}
	reports := map[string][]stats.ErrorReport{}
	for i, list := range lists {
		if len(list) > 0 {
			reports[unescape(components[i])] = list
		}
	}
	return reports, nil
}

func (l *link) readErrors(ctx context.Context, folder string, limit int) ([]stats.ErrorReport, error) {
	names, err := l.newestFirst(ctx, folder)
	if err != nil {
		return nil, err
	}
	var reports []stats.ErrorReport
	for _, name := range names[:min(len(names), limit)] {
		n, err := readOnce[errorRecord](ctx, l, folder+"/"+name)
		if err != nil {
			return nil, err
		}
		if n.record != nil {
			reports = append(reports, n.record.ErrorReport)
		}
	}
	return reports, nil
}
