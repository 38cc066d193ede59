package flow

import (
	"slices"
	"testing"
)

// shuffleToFastTasks returns one sender's route, whose lanes have credit.
func shuffleToFastTasks(sender, senders, receivers int) *route {
	r := &route{rule: toNext, candidates: make([]int, receivers), next: sender, home: sender, stay: max(senders/sendersPerStay, 1)}
	for task := range receivers {
		r.lanes = append(r.lanes, &lane{to: task, room: Amount{Tuples: 1}, runLength: batchTuples})
	}
	return r
}

func TestAWideShuffleIsEvenFromTheStartAndComesToDealInLongRuns(t *testing.T) {
	const receivers = 64
	o := new(Output)
	for _, senders := range []int{1, receivers} {
		var routes []*route
		for sender := range senders {
			routes = append(routes, shuffleToFastTasks(sender, senders, receivers))
		}
		got, runs := make([]int, receivers), 0
		for _, tuples := range []int{receivers, 3000, 100_000} {
			runs = 0
			for _, r := range routes {
				for range tuples {
					got[o.deal(r).to]++
					if r.dealt == 0 {
						runs++
					}
				}
			}
			if least, most := slices.Min(got), slices.Max(got); most > least+least/8+1 {
				t.Errorf("%d senders: after %d more tuples each, tasks have from %d to %d", senders, tuples, least, most)
			}
		}
		if each := 100_000 * senders / runs; each < 20*routes[0].stay {
			t.Errorf("%d senders deal %d tuples in a row", senders, each)
		}
	}
}

func TestOneOfManySendersLeavesItsHomeOnlyForWantOfCreditAndThenReturns(t *testing.T) {
	r, o := shuffleToFastTasks(5, 64, 64), new(Output)
	r.dealtBefore = 1 << 30
	home := r.lanes[5]
	got := []int{o.deal(r).to}
	home.room.Tuples = 0
	home.starved.Store(true)
	got = append(got, o.deal(r).to)
	home.room.Tuples = 1
	got = append(got, o.deal(r).to)
	(&outStream{routes: []*route{r}}).comeHome()
	if got = append(got, o.deal(r).to); !slices.Equal(got, []int{5, 6, 6, 5}) {
		t.Errorf("it dealt to %v", got)
	}
}
