package zkstate

import (
	"context"
	"slices"
)

// Sweep deletes whatever is left of topologies that have no record. It may run beside [Leader.Create].
func (l *Leader) Sweep(ctx context.Context) error {
	for _, name := range []string{assignmentsDir, workerbeatsDir, errorsDir} {
		// In this order: whatever is listed first was created with a record, which the second list then has too.
		folder := l.link.paths.of(name)
		found, err := l.link.children(ctx, folder)
		if err != nil {
			return err
		}
		recorded, err := l.link.children(ctx, l.link.paths.of(stormsDir))
		if err != nil {
			return err
		}
		for _, id := range found {
			if slices.Contains(recorded, id) {
				continue
			}
			// Heartbeats have no children, and there may be tens of thousands.
			if err := l.deleteTree(ctx, folder+"/"+id, name == workerbeatsDir); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Leader) deleteTree(ctx context.Context, root string, flat bool) error {
	ops, err := l.deletions(ctx, root, flat)
	if err != nil {
		return err
	}
	for _, run := range splitBySize(l.fence, ops) {
		if _, err := l.write(ctx, run...); err != nil {
			return err
		}
	}
	return nil
}

// deletions lists the operations that delete a tree, children first. If flat, root's children are taken to have none.
func (l *Leader) deletions(ctx context.Context, root string, flat bool) ([]op, error) {
	names, err := l.link.children(ctx, root)
	if err != nil {
		return nil, err
	}
	below, err := inParallel(len(names), func(i int) ([]op, error) {
		if flat {
			return []op{deleteOp(root + "/" + names[i])}, nil
		}
		return l.deletions(ctx, root+"/"+names[i], false)
	})
	return append(slices.Concat(below...), deleteOp(root)), err
}
