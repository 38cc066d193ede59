package devserver

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"time"
)

// The longest timeout is ZooKeeper's default. The shortest is that of a tickTime of 100 ms, so that tests can be quick.
const (
	shortestTimeout = 200 * time.Millisecond
	longestTimeout  = 40 * time.Second
	passwordBytes   = 16
)

type session struct {
	id       int64
	password []byte
	timeout  time.Duration
	heard    time.Time
	client   *client // of its latest connection
}

// attach answers a handshake. On success c has a session, which its former connection loses.
func (s *state) attach(c *client, h handshake, now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h.lastZxidSeen > s.zxid {
		return fmt.Errorf("the client has seen change %d, and this server only %d: it knew an earlier server", h.lastZxidSeen, s.zxid)
	}
	found := s.sessions[h.sessionID]
	switch {
	case h.sessionID == 0:
		found = s.newSession()
	case found == nil || !bytes.Equal(found.password, h.password):
		c.send(message{}.int32(0).int32(0).int64(0).bytes(make([]byte, passwordBytes)))
		return fmt.Errorf("session %#x has expired", h.sessionID)
	default:
		found.client.hangUp()
	}
	found.timeout = min(max(time.Duration(h.timeoutMillis)*time.Millisecond, shortestTimeout), longestTimeout)
	found.heard, found.client, c.session = now, c, found
	c.send(message{}.int32(0).int32(int32(found.timeout.Milliseconds())).int64(found.id).bytes(found.password))
	return nil
}

func (s *state) newSession() *session {
	s.zxid++
	s.lastSessionID++
	created := &session{id: s.lastSessionID, password: []byte(rand.Text()[:passwordBytes])}
	s.sessions[created.id] = created
	return created
}

// expire ends the sessions that have been silent for their timeout, and returns their ids.
func (s *state) expire(now time.Time) (expired []int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, session := range s.sessions {
		if now.Sub(session.heard) > session.timeout {
			session.client.hangUp()
			s.endSession(session, now)
			expired = append(expired, id)
		}
	}
	return expired
}

func (s *state) endSession(ended *session, now time.Time) {
	delete(s.sessions, ended.id)
	tx := s.begin(ended.client, now)
	tx.deleteEphemerals()
	s.commit(tx)
}
