package board

import (
	"slices"
	"time"

	"github.com/galestream/gale/internal/calls"
	"github.com/galestream/gale/internal/calls/link"
)

const (
	// maxRedirects keeps workers that disagree from passing a call round for ever.
	maxRedirects = 16
	// maxOffers bounds those of one worker.
	maxOffers = 1 << 17
	// OutboxBytes is enough for every call in progress, and the news of their ends.
	OutboxBytes = 2 * MaxHeldBytes
)

// A Session is the board's end of one worker's link.
type Session struct {
	board  *Board
	worker string
	// send is called under the board's lock.
	send func(link.Message)
	// offers, by number, and held, by id, are under that lock too.
	offers map[int]*offer
	held   map[string]*call
}

// Attach starts a session with the worker at an address. Send must neither block nor call the board.
func (b *Board) Attach(worker string, send func(link.Message)) *Session {
	return &Session{board: b, worker: worker, send: send, offers: map[int]*offer{}, held: map[string]*call{}}
}

// Receive acts on a message from the worker.
func (s *Session) Receive(m link.Message) {
	switch m.Verb {
	case link.Answer:
		s.board.Answer(m.ID, m.Body)
	case link.Fail:
		s.board.Fail(m.ID, &calls.Error{Kind: m.Kind, Message: m.Body})
	case link.Serve:
		s.serve(m.Offer, m.Function, m.Epoch)
	case link.Withdraw:
		s.withdraw(m.Offer)
	case link.Await:
		s.await(m.Function)
	case link.Retire:
		s.retire(m.Function)
	case link.Redirect:
		s.redirect(m.ID, m.Function)
	case link.Watch:
		s.watch(m.ID)
	default:
	}
}

func (s *Session) serve(number int, name string, epoch int64) {
	b := s.board
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.offers[number] != nil || len(s.offers) >= maxOffers || !b.hasRoomFor(name) {
		return
	}
	f := b.function(name)
	if epoch != 0 && f.hasEpochAfter(epoch) {
		return
	}
	f.dropEpochsBefore(epoch)
	s.offers[number] = &offer{session: s, number: number, function: f, epoch: epoch}
	f.changingUntil, f.downSince = time.Time{}, time.Time{}
	f.offers = append(f.offers, s.offers[number])
	b.dispatch(f)
}

func (s *Session) await(name string) {
	s.board.mu.Lock()
	defer s.board.mu.Unlock()
	if f := s.board.functions[name]; f != nil {
		f.changingUntil = time.Now().Add(changePatience)
		f.noteDown()
	}
}

// retire does nothing while there are offers: either their workers will say the same, or they are of a newer topology.
func (s *Session) retire(name string) {
	s.board.mu.Lock()
	defer s.board.mu.Unlock()
	f := s.board.functions[name]
	if f == nil || len(f.offers) > 0 {
		return
	}
	f.awaitedUntil, f.changingUntil, f.queriedUntil, f.downSince = s.board.warmAt, time.Time{}, time.Time{}, time.Time{}
	f.stopTimer()
	s.board.dispatch(f)
}

// withdraw leaves the offer's calls in progress, so that a topology can finish them while it drains.
func (s *Session) withdraw(number int) {
	s.board.mu.Lock()
	defer s.board.mu.Unlock()
	o := s.offers[number]
	if o == nil {
		return
	}
	// Offers of queries also end with each run, so that says nothing about their topology.
	isForGood := o.epoch == 0 && !time.Now().Before(o.function.changingUntil)
	if isForGood {
		o.function.downSince = time.Time{}
	}
	s.remove(o)
	s.board.dispatch(o.function)
}

func (s *Session) remove(o *offer) {
	delete(s.offers, o.number)
	o.function.offers = slices.DeleteFunc(o.function.offers, func(other *offer) bool { return other == o })
	if o.epoch != 0 {
		o.function.awaitNextRun()
	}
}

// redirect takes an empty name for the call's own function.
func (s *Session) redirect(id, name string) {
	b := s.board
	b.mu.Lock()
	defer b.mu.Unlock()
	c := s.held[id]
	if c == nil {
		return
	}
	former := c.function
	if name == "" {
		name = former.name
	}
	c.detach()
	c.redirects++
	if c.redirects > maxRedirects {
		b.abandon(c, calls.Errorf(calls.Overloaded, "no task would take the call, as happens while a topology changes: try again"))
	} else {
		b.enqueue(c, name)
	}
	b.dispatch(former)
}

func (s *Session) watch(id string) {
	s.board.mu.Lock()
	defer s.board.mu.Unlock()
	if c := s.board.calls[id]; c != nil {
		c.watch(s)
	} else {
		s.send(link.Message{Verb: link.Ended, ID: id})
	}
}

// Close ends the worker's offers, and fails the calls that it holds.
func (s *Session) Close() {
	b := s.board
	b.mu.Lock()
	defer b.mu.Unlock()
	var changed []*function
	for _, o := range s.offers {
		s.remove(o)
		o.function.noteDown()
		changed = append(changed, o.function)
	}
	for _, c := range s.held {
		b.abandon(c, calls.Errorf(calls.Failed, "the worker at %s stopped or was lost while it had the call", s.worker))
	}
	for _, f := range changed {
		b.dispatch(f)
	}
}
