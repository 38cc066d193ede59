package devserver

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

const (
	flagEphemeral = 1
	flagSequence  = 2
	anyVersion    = -1
)

type znode struct {
	data     []byte
	acl      []grant
	children map[string]struct{}
	owner    int64 // the session of an ephemeral node, or 0
	// sequence counts the children ever created, and numbers the next sequential one.
	sequence int32

	createdZxid, modifiedZxid, childZxid int64
	createdMillis, modifiedMillis        int64
	version, childVersion, aclVersion    int32
}

// A tree holds the znodes by path.
type tree map[string]*znode

func newTree() tree {
	return tree{"/": {acl: []grant{{mayDoAll, anyone}}, children: map[string]struct{}{}}}
}

// find returns the node at path, if caller has any of the wanted permissions on it.
func (t tree) find(path string, caller identities, wanted permission) (*znode, code) {
	node := t[path]
	switch {
	case node == nil:
		return nil, codeNoNode
	case !caller.may(wanted, node.acl):
		return nil, codeNoAuth
	}
	return node, codeOK
}

// A transaction changes a tree in place, and remembers how to undo that and which events to send if it stands.
type transaction struct {
	tree    tree
	zxid    int64
	millis  int64
	session int64
	caller  identities

	undo   []func()
	events []event
}

// apply runs one write and returns the body of its reply.
func (tx *transaction) apply(r request) (message, code) {
	switch r.op {
	case opCreate:
		return tx.create(r)
	case opDelete:
		return nil, tx.delete(r)
	case opSetData:
		return tx.setData(r)
	case opSetACL:
		return tx.setACL(r)
	default:
		_, result := tx.findVersion(r, mayRead)
		return nil, result
	}
}

func (tx *transaction) rollBack() {
	for _, undo := range slices.Backward(tx.undo) {
		undo()
	}
	tx.undo, tx.events = nil, nil
}

// save lets node's own fields be changed.
func (tx *transaction) save(node *znode) {
	before := *node
	tx.undo = append(tx.undo, func() { *node = before })
}

func (tx *transaction) create(r request) (message, code) {
	numbered := func(sequence int32) string {
		if r.flags&flagSequence == 0 {
			return r.path
		}
		return fmt.Sprintf("%s%010d", r.path, sequence)
	}
	if r.flags&^(flagEphemeral|flagSequence) != 0 {
		return nil, codeUnimplemented
	}
	if !isValidPath(numbered(0)) {
		return nil, codeBadArguments
	}
	acl, valid := tx.caller.resolve(r.acl)
	if !valid {
		return nil, codeInvalidACL
	}
	parent, result := tx.tree.find(path.Dir(numbered(0)), tx.caller, mayCreate)
	if result != codeOK {
		return nil, result
	}
	created := numbered(parent.sequence)
	switch {
	case tx.tree[created] != nil:
		return nil, codeNodeExists
	case parent.owner != 0:
		return nil, codeEphemeralParent
	}
	node := &znode{
		data: bytes.Clone(r.data), acl: acl, children: map[string]struct{}{},
		createdZxid: tx.zxid, modifiedZxid: tx.zxid, childZxid: tx.zxid,
		createdMillis: tx.millis, modifiedMillis: tx.millis,
	}
	if r.flags&flagEphemeral != 0 {
		node.owner = tx.session
	}
	tx.changeChild(created, node, nodeCreated)
	parent.sequence++
	return message{}.string(created), codeOK
}

func (tx *transaction) delete(r request) code {
	if r.path == "/" || !isValidPath(r.path) {
		return codeBadArguments
	}
	if _, result := tx.tree.find(path.Dir(r.path), tx.caller, mayDelete); result != codeOK {
		return result
	}
	switch node := tx.tree[r.path]; {
	case node == nil:
		return codeNoNode
	case !versionMatches(r.version, node.version):
		return codeBadVersion
	case len(node.children) > 0:
		return codeNotEmpty
	}
	tx.changeChild(r.path, nil, nodeDeleted)
	return codeOK
}

// deleteEphemerals removes the nodes of the transaction's session.
func (tx *transaction) deleteEphemerals() {
	for path, node := range tx.tree {
		if node.owner == tx.session {
			tx.changeChild(path, nil, nodeDeleted)
		}
	}
}

// changeChild puts node at child, or removes what is there if node is nil.
func (tx *transaction) changeChild(child string, node *znode, kind eventKind) {
	parent, name := tx.tree[path.Dir(child)], path.Base(child)
	put := func(node *znode) {
		if node == nil {
			delete(tx.tree, child)
			delete(parent.children, name)
		} else {
			tx.tree[child] = node
			parent.children[name] = struct{}{}
		}
	}
	before := tx.tree[child]
	tx.undo = append(tx.undo, func() { put(before) })
	tx.save(parent)
	put(node)
	parent.childVersion++
	parent.childZxid = tx.zxid
	tx.events = append(tx.events, event{kind, child}, event{childrenChanged, path.Dir(child)})
}

func (tx *transaction) setData(r request) (message, code) {
	node, result := tx.findVersion(r, mayWrite)
	if result != codeOK {
		return nil, result
	}
	tx.save(node)
	node.data = bytes.Clone(r.data)
	node.version++
	node.modifiedZxid, node.modifiedMillis = tx.zxid, tx.millis
	tx.events = append(tx.events, event{dataChanged, r.path})
	return message{}.stat(node), codeOK
}

func (tx *transaction) setACL(r request) (message, code) {
	acl, valid := tx.caller.resolve(r.acl)
	if !valid {
		return nil, codeInvalidACL
	}
	node, result := tx.tree.find(r.path, tx.caller, mayAdminister)
	if result != codeOK {
		return nil, result
	}
	if !versionMatches(r.version, node.aclVersion) {
		return nil, codeBadVersion
	}
	tx.save(node)
	node.acl = acl
	node.aclVersion++
	return message{}.stat(node), codeOK
}

func (tx *transaction) findVersion(r request, wanted permission) (*znode, code) {
	node, result := tx.tree.find(r.path, tx.caller, wanted)
	if result == codeOK && !versionMatches(r.version, node.version) {
		return nil, codeBadVersion
	}
	return node, result
}

func versionMatches(wanted, actual int32) bool { return wanted == anyVersion || wanted == actual }

// isValidPath follows ZooKeeper, which refuses control and private-use characters, and all from U+FFF0 up: emoji too.
func isValidPath(p string) bool {
	return path.IsAbs(p) && path.Clean(p) == p && !strings.ContainsFunc(p, func(r rune) bool {
		return unicode.IsControl(r) || 0xD800 <= r && r <= 0xF8FF || r >= 0xFFF0
	})
}
