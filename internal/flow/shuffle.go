package flow

import "time"

// This file is how a shuffle chooses among its receivers.

// wideShuffle is the most tasks that a shuffle deals to one tuple at a time, whatever their speed.
const wideShuffle = 8

// deal returns the shuffle's next lane that has credit, or nil. Over many fast tasks it deals in short runs, since
// batches of one tuple would cost more than the tuples' own work.
func (o *Output) deal(r *route) *lane {
	if r.stay > 1 {
		return o.dealFromHome(r)
	}
	for range r.candidates {
		l := o.laneAt(r, r.next)
		hasRoom := o.hasRoom(l)
		r.dealt++
		if !hasRoom || len(r.candidates) <= wideShuffle || r.hasEndedRun(l) {
			r.moveOn()
		}
		if hasRoom {
			return l
		}
	}
	return nil
}

const (
	// sendersPerStay is how many senders lengthen a shuffle's runs by one.
	sendersPerStay = 16
	// fastRunLength is that of a task which takes 10 µs for a tuple.
	fastRunLength = 10
	// spreadHorizons is for how long a shuffle tries every receiver, once those near its home have seemed stuck.
	spreadHorizons = 30
)

// dealFromHome is [Output.deal] for many senders. If each dealt to every receiver, a receiver's credit would be divided among
// all of them, and a batch would have a tuple or two. So each stays with one receiver for as many runs as there are senders to
// even that out. It goes on to the next ones only for want of credit, and comes home at each flush.
//
// If the receivers are fast it tries only a few, and then waits. Their queues are full for want of processors, and to spread
// over all of them would only make the batches small.
func (o *Output) dealFromHome(r *route) *lane {
	home, reach := o.laneAt(r, r.home), len(r.candidates)
	if home.runLength >= fastRunLength && !o.isSpreading(r) {
		reach = wideShuffle
	}
	for range reach {
		if (r.next-r.home+len(r.candidates))%len(r.candidates) >= reach {
			r.next = r.home
		}
		l := o.laneAt(r, r.next)
		if !o.hasRoom(l) {
			r.next = r.after(r.next)
			continue
		}
		r.dealt++
		if r.hasEndedRun(home) {
			r.moveOn()
			r.home = r.next
		}
		return l
	}
	if reach < len(r.candidates) {
		o.watchHome(r)
	}
	return nil
}

// watchHome is called when a shuffle has found no credit near its home. Those receivers may be stuck, so if it deals nothing for
// as long as a full queue takes, it spreads over all the receivers for a while.
func (o *Output) watchHome(r *route) {
	if r.isWatched {
		return
	}
	r.isWatched = true
	dealtThen := r.dealtBefore + r.dealt
	time.AfterFunc(o.layout.Horizon, func() {
		o.task.mu.Lock()
		defer o.task.mu.Unlock()
		r.isWatched = false
		if o.backlog.empty() || o.credit.isStopping() {
			return
		}
		if r.dealtBefore+r.dealt == dealtThen {
			r.spreadsUntil = o.layout.Now() + spreadHorizons*o.layout.Horizon
		}
		o.task.flush()
		o.credit.wakeWaiters()
	})
}

func (o *Output) isSpreading(r *route) bool {
	if r.spreadsUntil != 0 && o.layout.Now() >= r.spreadsUntil {
		r.spreadsUntil = 0
	}
	return r.spreadsUntil != 0
}

// comeHome is called when all of a task's batches have left.
func (s *outStream) comeHome() {
	for _, r := range s.routes {
		if r.stay > 1 {
			r.next = r.home
		}
	}
}

// dealAtOnce is [Output.deal] for a shuffle that has to name its receiver now, even if no task has credit.
func (o *Output) dealAtOnce(r *route) *lane {
	l := o.deal(r)
	if l == nil {
		l = o.laneAt(r, r.next)
		r.moveOn()
	}
	return l
}

// hasEndedRun reports whether a wide shuffle has dealt enough to a lane. Runs start short, and grow with each task's share so
// far, so that the shares are always nearly even.
func (r *route) hasEndedRun(l *lane) bool {
	const runsInShare = 16
	return r.dealt >= l.runLength*r.stay || r.dealt*runsInShare*len(r.candidates) >= r.dealtBefore*r.stay
}

func (r *route) moveOn() {
	r.dealtBefore += r.dealt
	r.next, r.dealt = r.after(r.next), 0
}

func (r *route) after(place int) int {
	if place+1 == len(r.candidates) {
		return 0
	}
	return place + 1
}
