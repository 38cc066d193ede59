package devserver

type eventKind int32

const (
	nodeCreated eventKind = iota + 1
	nodeDeleted
	dataChanged
	childrenChanged
)

type event struct {
	kind eventKind
	path string
}

// watches are one connection's. They end with it, and the client sets them again on its next one.
type watches struct {
	// nodes holds the watches of both exists and getData.
	nodes, children map[string]struct{}
}

func newWatches() watches {
	return watches{nodes: map[string]struct{}{}, children: map[string]struct{}{}}
}

// fire removes the watches that e triggers, and reports whether there were any.
func (w watches) fire(e event) bool {
	before := len(w.nodes) + len(w.children)
	if e.kind != childrenChanged {
		delete(w.nodes, e.path)
	}
	if e.kind == childrenChanged || e.kind == nodeDeleted {
		delete(w.children, e.path)
	}
	return len(w.nodes)+len(w.children) < before
}

// savedWatches are those that a client held when it lost its connection, having seen every change up to zxid.
type savedWatches struct {
	zxid                    int64
	data, missing, children []string
}

// restore sets the saved watches again, but for those whose change has happened: it returns their events.
func (w watches) restore(saved savedWatches, t tree) (missed []event) {
	for _, path := range saved.data {
		switch node := t[path]; {
		case node == nil:
			missed = append(missed, event{nodeDeleted, path})
		case node.modifiedZxid > saved.zxid:
			missed = append(missed, event{dataChanged, path})
		default:
			w.nodes[path] = struct{}{}
		}
	}
	for _, path := range saved.missing {
		if t[path] != nil {
			missed = append(missed, event{nodeCreated, path})
		} else {
			w.nodes[path] = struct{}{}
		}
	}
	for _, path := range saved.children {
		switch node := t[path]; {
		case node == nil:
			missed = append(missed, event{nodeDeleted, path})
		case node.childZxid > saved.zxid:
			missed = append(missed, event{childrenChanged, path})
		default:
			w.children[path] = struct{}{}
		}
	}
	return missed
}
