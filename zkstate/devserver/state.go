package devserver

import (
	"sync"
	"time"
)

// state is all that the server knows. It does no I/O. Replies and events are queued under its one lock, so that each
// client sees them in the order in which things happened.
type state struct {
	mu            sync.Mutex
	tree          tree
	zxid          int64
	sessions      map[int64]*session
	lastSessionID int64
}

func newState(now time.Time) *state {
	// Ids start from the clock so that a restarted server does not repeat them.
	return &state{tree: newTree(), sessions: map[int64]*session{}, lastSessionID: now.UnixMilli() << 16}
}

// A client is the state's side of one connection.
type client struct {
	// send queues a frame, and hangUp closes the connection. Neither blocks.
	send   func(message)
	hangUp func()

	session    *session
	identities identities
	watches    watches
}

func (c *client) notify(e event) {
	const eventXid, stateConnected = -1, 3
	c.send(message{}.replyHeader(eventXid, -1, codeOK).int32(int32(e.kind)).int32(stateConnected).string(e.path))
}

// handle answers one request, and reports whether the connection goes on.
func (s *state) handle(c *client, xid int32, r request, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[c.session.id] == nil || c.session.client != c {
		return false
	}
	c.session.heard = now
	body, result := s.execute(c, r, now)
	c.send(append(message{}.replyHeader(xid, s.zxid, result), body...))
	return r.op != opClose && result != codeAuthFailed
}

func (s *state) execute(c *client, r request, now time.Time) (message, code) {
	switch r.op {
	case opExists, opGetData, opGetChildren, opGetChildrenStat, opGetACL:
		return s.read(c, r)
	case opCreate, opDelete, opSetData, opSetACL:
		tx := s.begin(c, now)
		defer s.commit(tx)
		return tx.apply(r)
	case opMulti:
		tx := s.begin(c, now)
		defer s.commit(tx)
		return applyAll(tx, r.steps), codeOK
	case opSync:
		return message{}.string(r.path), codeOK
	case opSetWatches:
		for _, missed := range c.watches.restore(r.watches, s.tree) {
			c.notify(missed)
		}
	case opSetAuth:
		if r.scheme != "digest" {
			return nil, codeAuthFailed
		}
		c.identities = c.identities.with(r.data)
	case opClose:
		s.endSession(c.session, now)
	case opPing:
	default:
		return nil, codeUnimplemented
	}
	return nil, codeOK
}

func (s *state) read(c *client, r request) (message, code) {
	if r.op == opExists {
		return s.exists(c, r)
	}
	wanted := mayRead
	if r.op == opGetACL {
		wanted |= mayAdminister
	}
	node, result := s.tree.find(r.path, c.identities, wanted)
	if result != codeOK {
		return nil, result
	}
	switch r.op {
	case opGetACL:
		return message{}.acl(node.acl).stat(node), codeOK
	case opGetData:
		if r.watch {
			c.watches.nodes[r.path] = struct{}{}
		}
		return message{}.bytes(node.data).stat(node), codeOK
	default:
		if r.watch {
			c.watches.children[r.path] = struct{}{}
		}
		return listChildren(node, r.op == opGetChildrenStat), codeOK
	}
}

// exists needs no permission, and is the one read that can watch a missing node.
func (s *state) exists(c *client, r request) (message, code) {
	if r.watch {
		c.watches.nodes[r.path] = struct{}{}
	}
	if node := s.tree[r.path]; node != nil {
		return message{}.stat(node), codeOK
	}
	return nil, codeNoNode
}

// listChildren gives no order, as ZooKeeper gives none.
func listChildren(node *znode, withStat bool) message {
	reply := message{}.length(len(node.children))
	for name := range node.children {
		reply = reply.string(name)
	}
	if withStat {
		return reply.stat(node)
	}
	return reply
}

func (s *state) begin(c *client, now time.Time) *transaction {
	s.zxid++
	return &transaction{tree: s.tree, zxid: s.zxid, millis: now.UnixMilli(), session: c.session.id, caller: c.identities}
}

func (s *state) commit(tx *transaction) {
	for _, e := range tx.events {
		for _, session := range s.sessions {
			if session.client.watches.fire(e) {
				session.client.notify(e)
			}
		}
	}
}

// applyAll runs the steps of a multi, all or none. Either way the request succeeds, and its body tells the outcome.
func applyAll(tx *transaction, steps []request) message {
	var reply message
	for i, step := range steps {
		body, result := tx.apply(step)
		if result != codeOK {
			tx.rollBack()
			reply = multiFailure(len(steps), i, result)
			break
		}
		reply = append(reply.multiHeader(step.op, false, codeOK), body...)
	}
	return reply.multiHeader(opError, true, -1)
}

func multiFailure(steps, failed int, cause code) (reply message) {
	for i := range steps {
		result := codeOK
		if i == failed {
			result = cause
		} else if i > failed {
			result = codeNotAttempted
		}
		reply = reply.multiHeader(opError, false, result).int32(int32(result))
	}
	return reply
}
