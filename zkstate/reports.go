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
	// ErrorsKept is how many kinds of ordinary error are stored for each component, and as many kinds of crash.
	ErrorsKept = 10
	// maxErrorBytes bounds an error's text. A longer one loses its middle: a panic is told first, a last output last.
	maxErrorBytes = 16 << 10
	// An error's znode is named by one of these, its kind, a dash and a sequence number. The first release's have only the
	// letter e and the number.
	ordinaryPrefix, crashPrefix = "e", "crash-"
)

// ReportError adds an error of a component to the stored one of its kind, and drops all but the latest [ErrorsKept] kinds.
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
	report = report.Completed()
	report.Text = Abridge(report.Text, maxErrorBytes)
	for {
		err := l.replaceError(ctx, guard, folder, report)
		if err == nil {
			return l.dropOldErrors(ctx, folder, guard)
		}
		if !errors.Is(err, zk.ErrNoNode) {
			return err
		}
		// Either another reporter has replaced the znode first, or the component has no folder yet.
		_, err = l.guarded(ctx, guard, createOp(folder, nil, zk.FlagPersistent))
		if ignore(err, zk.ErrNodeExists) != nil {
			return err
		}
	}
}

// replaceError writes the sum of a report and those of its kind, and deletes them, all at once. So no count is lost when
// two workers report together, and the latest error has the highest number.
func (l *link) replaceError(ctx context.Context, guard op, folder string, report stats.ErrorReport) error {
	prefix := ordinaryPrefix + report.Kind + "-"
	if report.Crash {
		prefix = crashPrefix + report.Kind + "-"
	}
	names, err := l.children(ctx, folder)
	if err != nil {
		return err
	}
	var ops []op
	for _, name := range names {
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		stored, err := readOnce[errorRecord](ctx, l, folder+"/"+name)
		if err != nil {
			return err
		}
		if stored.record != nil {
			report = stored.record.Join(report)
		}
		ops = append(ops, deleteOp(folder+"/"+name))
	}
	data, err := encode(errorRecord{recordVersion, report})
	if err != nil {
		return err
	}
	_, err = l.guarded(ctx, guard, append(ops, createOp(folder+"/"+prefix, data, zk.FlagSequence))...)
	return err
}

func (l *link) dropOldErrors(ctx context.Context, folder string, guard op) error {
	names, err := l.newestFirst(ctx, folder)
	if err != nil {
		return err
	}
	kept := map[bool]int{}
	for _, name := range names {
		isCrash := strings.HasPrefix(name, crashPrefix)
		kept[isCrash]++
		if kept[isCrash] <= ErrorsKept {
			continue
		}
		// Another reporter may get there first, and once the topology is removed the leader does.
		if _, err := l.guarded(ctx, guard, deleteOp(folder+"/"+name)); ignore(ignore(err, zk.ErrNoNode), errGuard) != nil {
			return err
		}
	}
	return nil
}

func (l *link) newestFirst(ctx context.Context, folder string) ([]string, error) {
	names, err := l.children(ctx, folder)
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(sequenceOf(b), sequenceOf(a)) })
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

// Errors returns up to limit errors of each component that has any, each kind once, the last to be reported first.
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

// readErrors reads a folder again if a znode is replaced meanwhile, or the error that comes most often would be missed.
func (l *link) readErrors(ctx context.Context, folder string, limit int) (reports []stats.ErrorReport, _ error) {
	const attempts = 4
	for range attempts {
		names, err := l.newestFirst(ctx, folder)
		if err != nil {
			return nil, err
		}
		names = names[:min(len(names), limit)]
		nodes, err := inParallel(len(names), func(i int) (node[errorRecord], error) { return readOnce[errorRecord](ctx, l, folder+"/"+names[i]) })
		if err != nil {
			return nil, err
		}
		reports = distinctErrors(nodes)
		if !slices.ContainsFunc(nodes, func(n node[errorRecord]) bool { return !n.exists }) {
			break
		}
	}
	return reports, nil
}

// distinctErrors joins the records of one kind. There are several if the first release wrote them, or if two workers each
// wrote the first.
func distinctErrors(nodes []node[errorRecord]) (reports []stats.ErrorReport) {
	for _, n := range nodes {
		if n.record == nil {
			continue
		}
		report := n.record.Completed()
		i := slices.IndexFunc(reports, func(other stats.ErrorReport) bool { return other.Kind == report.Kind && other.Crash == report.Crash })
		if i < 0 {
			reports = append(reports, report)
		} else {
			reports[i] = report.Join(reports[i])
		}
	}
	return reports
}
