package link

import "sync"

// An Outbox queues the messages for one end of a link, so that no sender waits for the network.
type Outbox struct {
	maxBytes int
	ready    chan struct{}

	mu       sync.Mutex
	messages []Message
	bytes    int
}

// NewOutbox makes an outbox that holds up to maxBytes.
func NewOutbox(maxBytes int) *Outbox {
	return &Outbox{maxBytes: maxBytes, ready: make(chan struct{}, 1)}
}

// Put queues m, and reports false if there is no room for it.
func (o *Outbox) Put(m Message) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.bytes+m.size() > o.maxBytes {
		return false
	}
	o.messages = append(o.messages, m)
	o.bytes += m.size()
	select {
	case o.ready <- struct{}{}:
	default:
	}
	return true
}

// Ready signals after a Put.
func (o *Outbox) Ready() <-chan struct{} { return o.ready }

// Take empties the outbox, and returns its messages in order.
func (o *Outbox) Take() []Message {
	o.mu.Lock()
	defer o.mu.Unlock()
	taken := o.messages
	o.messages, o.bytes = nil, 0
	return taken
}
