package kafka

import (
	"cmp"
	"context"
	"time"
)

// A standstill is a partition that has nothing to give, for no known reason. The client's silence does not tell
// whether its place is still in the log, or whether anything readable follows, so the feed asks the leader.
type standstill struct {
	p    *partition
	from bookmark
	log  logView
}

// An inquiry names a question about a standstill, so that it is not asked again once it has been answered.
type inquiry struct {
	from  bookmark
	epoch int32
	end   int64
}

func (s standstill) inquiry() inquiry { return inquiry{s.from, s.log.epoch, s.log.end} }

// explainStandstills takes partitions back to where their logs were cut, and past what cannot be read.
func (f *feed) explainStandstills(ctx context.Context, found survey) (problem error) {
	// Those that there is no time for are left to the next round, so that the surveys keep their pace.
	until := time.Now().Add(roundInterval)
	for _, s := range f.standstills(found) {
		next, err := f.inquire(ctx, s)
		f.settle(s, next, err == nil)
		problem = cmp.Or(problem, err)
		if time.Now().After(until) {
			break
		}
	}
	return problem
}

func (f *feed) standstills(found survey) (all []standstill) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.partitions {
		_, answered := found.logs[p.id]
		if !answered || !p.started() || p.outOfRange || len(p.queue) > 0 {
			continue
		}
		s := standstill{p, p.untaken(), p.log}
		isStuck := p.next.offset < p.log.end && s.from == p.lastSeen
		seemsDrained := p.next.offset >= p.log.written && !p.inPresentLog()
		p.lastSeen = s.from
		if (isStuck || seemsDrained) && s.inquiry() != p.answered {
			all = append(all, s)
		}
	}
	return all
}

// inquire returns where the partition is to be read from. That is before its place if the log has been cut.
func (f *feed) inquire(ctx context.Context, s standstill) (position, error) {
	at := s.from.at
	if at.epoch >= 0 && at.epoch < s.log.epoch {
		shared, err := endOfEpoch(ctx, f.client, s.p.id, s.log, at.epoch)
		if err != nil {
			return at, err
		}
		if shared.offset < at.offset {
			return shared, nil
		}
	}
	if at.offset < s.log.start {
		return at, nil // the client will find it out of range
	}
	next, err := passUnreadable(ctx, f.client, s.p.id, s.log, at.offset)
	if next > at.offset {
		at = s.log.at(next)
	}
	return at, err
}

// settle applies what an inquiry has found, unless the partition has moved meanwhile.
func (f *feed) settle(s standstill, next position, isComplete bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := s.p
	switch {
	case p.untaken() != s.from || len(p.queue) > 0:
	case next.offset < p.next.offset:
		f.goBack(p, next)
	case isComplete:
		p.next = next
		p.answered = standstill{p, p.untaken(), s.log}.inquiry()
	default:
		p.next = next
	}
}
