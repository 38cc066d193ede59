package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/galestream/gale/internal/testenv"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/state"
)

var errDown = errors.New("the store is down")

// noteFailures subscribes to a bolt's poison tuples.
func noteFailures(b *topology.Builder, bolt string, failures *testenv.List[string]) {
	b.BasicBolt("failures", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
		failures.Add(fmt.Sprint(in.Values()))
		return nil
	})).ShuffleGrouping(bolt).OnStream("failed")
}

func TestAnOutageCostsNoRollbackAndMakesNoPoison(t *testing.T) {
	for _, tuples := range []int64{100, 3000} { // more than may await a retry
		synctest.Test(t, func(t *testing.T) {
			var failures testenv.List[string]
			numbers, count, backAt := &tape{count: tuples}, new(counter), time.Now().Add(2*time.Minute)
			r := startRig(t, func(b *topology.Builder) {
				numbers.addPositioned(b, "numbers")
				b.BasicBolt("look-up", relayAfter(func(int64) error {
					if time.Now().Before(backAt) {
						return errDown
					}
					return nil
				})).ShuffleGrouping("numbers").FailuresTo("failed")
				noteFailures(b, "look-up", &failures)
				count.add(b, "look-up")
			})
			r.awaitEnd()
			count.expect(t, nil, numbers)
			r.expectRollbacks(0, 0)
			if len(failures.All()) > 0 {
				t.Errorf("poison: %.200q", failures.All())
			}
		})
	}
}

func TestTuplesThatAwaitARetryAreInTheCheckpointAndHoldTheWatermark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var isBack atomic.Bool
		var marks testenv.List[int64]
		numbers, count := &tape{count: 100, pause: 100 * time.Millisecond}, new(counter)
		r := startRig(t, func(b *topology.Builder) {
			numbers.addPositioned(b, "numbers")
			b.BasicBolt("look-up", relayAfter(func(n int64) error {
				if n == 20 && !isBack.Load() {
					return errDown
				}
				return nil
			})).ShuffleGrouping("numbers")
			b.Bolt("listen", noteMarks(&marks)).ShuffleGrouping("look-up")
			count.add(b, "listen")
		})
		time.Sleep(30 * time.Second)
		if c := r.checkpoints(); c.Last < 5 || c.Open != 0 {
			t.Errorf("barriers do not pass: %+v", c)
		}
		r.expectWarning("look-up", `the tuple [6 20] on stream "default" of "numbers" is poison`)
		testenv.Must(t, r.RollBack(t.Context()))
		time.Sleep(30 * time.Second)
		if latest := slices.Max(marks.All()); latest > 20 {
			t.Errorf("the watermark got to %d without tuple 20", latest)
		}
		isBack.Store(true)
		r.awaitEnd()
		count.expect(t, nil, numbers)
	})
}

func TestBarriersPassAConcurrentBoltWhoseServiceIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var isBack atomic.Bool
		numbers, count := &tape{count: 100, pause: 100 * time.Millisecond}, new(counter)
		r := startRig(t, func(b *topology.Builder) {
			numbers.addPositioned(b, "numbers")
			b.BasicBolt("look-up", relayAfter(func(int64) error {
				if !isBack.Load() {
					return errDown
				}
				return nil
			})).ShuffleGrouping("numbers").Concurrency(4)
			count.add(b, "look-up")
		})
		time.Sleep(30 * time.Second)
		if c := r.checkpoints(); c.Last < 5 || c.Open != 0 {
			t.Errorf("barriers do not pass: %+v", c)
		}
		testenv.Must(t, r.RollBack(t.Context()))
		isBack.Store(true)
		r.awaitEnd()
		count.expect(t, nil, numbers)
	})
}

func TestLaterTuplesOfAKeyWaitForItsRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var counted testenv.List[int64]
		failuresLeft := map[int64]int{3: 6, 10: 2, 50: 1}
		numbers := &tape{count: 200}
		count := &counter{
			before: func(n int64) error {
				failuresLeft[n]--
				if failuresLeft[n] >= 0 {
					return errDown
				}
				return nil
			},
			after: func(n int64) error { counted.Add(n); return nil },
		}
		r := startRig(t, func(b *topology.Builder) {
			numbers.addPositioned(b, "numbers")
			count.add(b, "numbers")
		})
		r.awaitEnd()
		count.expect(t, nil, numbers)
		r.expectRollbacks(0, 0)
		for key := range int64(keyCount) {
			if ofKey := slices.DeleteFunc(counted.All(), func(n int64) bool { return n%keyCount != key }); !slices.IsSorted(ofKey) {
				t.Errorf("key %d had %v", key, ofKey)
			}
		}
		if order := counted.All(); slices.Index(order, 4) > slices.Index(order, 3) {
			t.Error("another key waited too")
		}
	})
}

func TestFailuresToGetsPastPoison(t *testing.T) {
	bad := errors.New("a bad number")
	for name, c := range map[string]struct {
		fail           func() error
		isAfterEditing bool
		rollbacks      int64
	}{
		"permanent":               {func() error { return topology.Permanent(bad) }, false, 0},
		"every time":              {func() error { return bad }, false, 0},
		"permanent after an edit": {func() error { return topology.Permanent(bad) }, true, 1},
		"after an edit":           {func() error { return bad }, true, 10},
		"a panic":                 {func() error { panic(bad) }, false, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var failures testenv.List[string]
				check := func(n int64) error {
					if n == 23 {
						return c.fail()
					}
					return nil
				}
				numbers, count := &tape{count: 300, pause: 300 * time.Millisecond}, &counter{before: check}
				if c.isAfterEditing {
					count = &counter{after: check}
				}
				r := startRig(t, func(b *topology.Builder) {
					b.Checkpoints(5 * time.Second)
					numbers.addPositioned(b, "numbers")
					count.add(b, "numbers").FailuresTo("failed")
					noteFailures(b, "count", &failures)
				})
				r.awaitEnd()
				count.expect(t, map[int64]bool{23: true}, numbers)
				r.expectRollbacks(min(c.rollbacks, 1), c.rollbacks)
				want := "[a bad number numbers default [2 23]]"
				if name == "a panic" {
					want = "[panic: a bad number numbers default [2 23]]"
				}
				if got := failures.All(); !slices.Equal(got, []string{want}) {
					t.Errorf("FailuresTo got %q", got)
				}
				if c.rollbacks > 0 {
					r.expectError(`the tuple [2 23] on stream "default" of "numbers"`)
				}
			})
		})
	}
}

func TestPoisonWithoutAWayOutIsNamedAndKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var isMended atomic.Bool
		numbers, count := &tape{count: 100}, &counter{before: func(n int64) error {
			if n == 23 && !isMended.Load() {
				return topology.Permanent(errDown)
			}
			return nil
		}}
		r := startRig(t, func(b *topology.Builder) {
			numbers.addPositioned(b, "numbers")
			count.add(b, "numbers")
		})
		time.Sleep(time.Minute)
		r.expectWarning("count", `the tuple [2 23] on stream "default" of "numbers" is poison`)
		isMended.Store(true)
		r.awaitEnd()
		count.expect(t, nil, numbers)
	})
}

func TestALastTupleThatKeepsFailingIsNamedWithTheFix(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failures testenv.List[string]
		var isMarked atomic.Bool
		numbers, count := &tape{count: 100}, &counter{before: func(n int64) error {
			switch {
			case n != 99:
				return nil
			case isMarked.Load():
				return topology.Permanent(errMishap)
			}
			return errMishap
		}}
		r := startRig(t, func(b *topology.Builder) {
			numbers.addPositioned(b, "numbers")
			count.add(b, "numbers").FailuresTo("failed")
			noteFailures(b, "count", &failures)
		})
		time.Sleep(10 * time.Minute)
		const tuple, fix = "the tuple [1 99]", "mark the error topology.Permanent"
		r.expectWarning("count", tuple)
		r.expectWarning("count", fix)
		logged := slices.DeleteFunc(r.log.All(), func(line string) bool { return !strings.Contains(line, fix) })
		if len(logged) != 1 || !strings.Contains(logged[0], tuple) {
			t.Errorf("the log has %q", logged)
		}
		isMarked.Store(true)
		r.awaitEnd()
		count.expect(t, map[int64]bool{99: true}, numbers)
	})
}

func TestAFailureAfterAnEmitTowardsStateRollsBack(t *testing.T) {
	for name, emit := range map[string]func(b *plainBolt, in *topology.Tuple){
		"anchored":   func(b *plainBolt, in *topology.Tuple) { b.out.Emit(in, in.Int(0), in.Int(1)) },
		"unanchored": func(b *plainBolt, in *topology.Tuple) { b.out.Emit(nil, in.Int(0), in.Int(1)) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var hasFailed atomic.Bool
				numbers, count := &tape{count: 100}, new(counter)
				r := startRig(t, func(b *topology.Builder) {
					numbers.addPositioned(b, "numbers")
					b.Bolt("relay", plain(func(b *plainBolt, in *topology.Tuple) {
						emit(b, in)
						if in.Int(1) == 50 && !hasFailed.Swap(true) {
							b.out.Fail(in, errDown)
						}
						b.out.Ack(in)
					})).ShuffleGrouping("numbers")
					count.add(b, "relay")
				})
				r.awaitEnd()
				count.expect(t, nil, numbers)
				r.expectRollbacks(1, 1)
			})
		})
	}
}

func TestATupleThatIsHeldPastTheTimeoutRollsBack(t *testing.T) {
	for _, asksForTime := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var background sync.WaitGroup
			t.Cleanup(background.Wait)
			var hasHeld atomic.Bool
			numbers, count := &tape{count: 100}, new(counter)
			r := startRig(t, func(b *topology.Builder) {
				b.Checkpoints(time.Hour)
				numbers.addPositioned(b, "numbers")
				b.Bolt("relay", plain(func(b *plainBolt, in *topology.Tuple) {
					if in.Int(1) != 50 || hasHeld.Swap(true) {
						b.relay(in)
						return
					}
					background.Go(func() {
						for range 4 {
							time.Sleep(20 * time.Second)
							if asksForTime {
								b.out.ResetTimeout(in)
							}
						}
						b.relay(in)
					})
				})).ShuffleGrouping("numbers")
				count.add(b, "relay")
			})
			r.awaitEnd()
			count.expect(t, nil, numbers)
			if asksForTime {
				r.expectRollbacks(0, 0)
			} else {
				r.expectRollbacks(1, 1)
				r.expectError(`the tuple [1 50] on stream "default" of "numbers" has timed out`)
			}
		})
	}
}

func TestWaitingForCreditIsNoTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, func(b *topology.Builder) {
			b.Checkpoints(time.Second)
			(&tape{count: 2}).addPositioned(b, "numbers")
			b.BasicBolt("many", topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
				for range 100 {
					out.Emit(in.Int(0), in.Int(1))
				}
				return nil
			}, "key", "n")).ShuffleGrouping("numbers")
			b.BasicBolt("slow", relayAfter(func(int64) error { time.Sleep(time.Second); return nil })).ShuffleGrouping("many")
		})
		r.awaitEnd()
		r.expectRollbacks(0, 0)
	})
}

func TestFailuresToGetsPastPoisonWhenNoMoreInputCanCome(t *testing.T) {
	for name, tuples := range map[string]int64{"the input has ended": 300, "the tuples behind it fill the task": 20_000} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var failures testenv.List[string]
				poison := map[int64]bool{23: true, 40: true}
				numbers, count := &tape{count: tuples}, &counter{before: func(n int64) error {
					if poison[n] {
						return errMishap
					}
					return nil
				}}
				r := startRig(t, func(b *topology.Builder) {
					numbers.addPositioned(b, "numbers")
					count.add(b, "numbers").FailuresTo("failed")
					noteFailures(b, "count", &failures)
				})
				r.awaitEnd()
				count.expect(t, poison, numbers)
				if got := failures.All(); len(got) != len(poison) {
					t.Errorf("FailuresTo got %.500q", got)
				}
			})
		})
	}
}

func TestAFailureBetweenChangingAValueAndSettingItLeavesNoTrace(t *testing.T) {
	inValue, inTable := state.NewValue[map[string]int64]("value"), state.NewTable[map[string]int64]("table")
	type accessors struct {
		get func(context.Context, state.Key) map[string]int64
		set func(context.Context, state.Key, map[string]int64)
	}
	for name, access := range map[string]accessors{
		"a value": {
			func(_ context.Context, key state.Key) map[string]int64 { return inValue.Get(key) },
			func(_ context.Context, key state.Key, m map[string]int64) { inValue.Set(key, m) },
		},
		"a table": {
			func(ctx context.Context, _ state.Key) map[string]int64 { return inTable.Get(ctx, "all") },
			func(ctx context.Context, _ state.Key, m map[string]int64) { inTable.Set(ctx, "all", m) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var calls, counted atomic.Int64
				r := startRig(t, func(b *topology.Builder) {
					(&tape{count: 300, pause: 10 * time.Millisecond}).addPositioned(b, "numbers")
					b.BasicBolt("count", topology.Func(func(ctx context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
						counts := access.get(ctx, state.KeyOf(in))
						if counts == nil {
							counts = map[string]int64{}
						}
						counts["all"]++
						if calls.Add(1)%20 == 0 {
							return errDown
						}
						counted.Store(counts["all"])
						access.set(ctx, state.KeyOf(in), counts)
						return nil
					})).GlobalGrouping("numbers").Keeps(inValue, inTable)
				})
				r.awaitEnd()
				if counted.Load() != 300 {
					t.Errorf("it counted %d of 300", counted.Load())
				}
				r.expectRollbacks(0, 1)
			})
		})
	}
}

func TestATickThatFailsAfterAnEditRollsBack(t *testing.T) {
	unsent := state.NewList[int64]("unsent")
	for name, c := range map[string]struct {
		// mishap comes between taking a key's numbers and emitting them.
		mishap func(out *topology.BasicCollector) error
		cause  string
	}{
		"an error":   {func(*topology.BasicCollector) error { return errDown }, "a tick failed"},
		"a bad emit": {func(out *topology.BasicCollector) error { out.Emit("one value"); return nil }, "sent nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var hasFailed atomic.Bool
				numbers, count := &tape{count: 100, isEndless: true}, &counter{showsAlways: true}
				r := startRig(t, func(b *topology.Builder) {
					numbers.addPositioned(b, "numbers")
					b.BasicBolt("gather", topology.Func(func(ctx context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
						if !in.IsTick() {
							unsent.Append(state.KeyOf(in), in.Int(1))
							return nil
						}
						for key := range unsent.Keys(ctx) {
							taken := unsent.Take(key)
							if !hasFailed.Swap(true) {
								return c.mishap(out)
							}
							for _, n := range taken {
								out.Emit(key.Value(0), n)
							}
						}
						return nil
					}, "key", "n")).FieldsGrouping("numbers", "key").TickEvery(3 * time.Second).Keeps(unsent)
					count.add(b, "gather")
				})
				time.Sleep(time.Minute)
				count.expect(t, nil, numbers)
				r.expectRollbacks(1, 1)
				r.expectError(c.cause)
			})
		})
	}
}

func TestATickThatFailsBeforeAnyEditCostsNoRollback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRig(t, func(b *topology.Builder) {
			(&tape{count: 100, pause: 70 * time.Millisecond}).addPositioned(b, "numbers")
			b.BasicBolt("count", topology.Func(func(_ context.Context, in *topology.Tuple, _ *topology.BasicCollector) error {
				if in.IsTick() {
					return errDown
				}
				tallies.Edit(state.KeyOf(in)).add(in.Int(1))
				return nil
			})).FieldsGrouping("numbers", "key").TickEvery(time.Second).Keeps(tallies)
		})
		r.awaitEnd()
		r.expectRollbacks(0, 0)
	})
}

// A garblingSpout makes a bad emit in place of number 50, until it is mended.
type garblingSpout struct {
	positionedSpout
	isMended *atomic.Bool
}

func (s *garblingSpout) NextTuple(ctx context.Context) error {
	if s.next != 50 || s.isMended.Load() {
		return s.positionedSpout.NextTuple(ctx)
	}
	s.out.Emit(s.next%keyCount, make(chan int))
	s.next++
	return nil
}

func TestAPositionDoesNotPassATupleThatWasNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var isMended atomic.Bool
		numbers, count := &tape{count: 100}, new(counter)
		r := startRig(t, func(b *topology.Builder) {
			b.Spout("numbers", func() topology.Spout { return &garblingSpout{positionedSpout{tape: numbers}, &isMended} }).Keeps(tapePosition)
			count.add(b, "numbers")
		})
		time.Sleep(10 * time.Second)
		r.expectError("sent nothing")
		isMended.Store(true)
		r.awaitEnd()
		count.expect(t, nil, numbers)
	})
}

func TestAnEmitThatFollowsABadOneDoesNotCountTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var hasFailed atomic.Bool
		numbers, count := &tape{count: 100, pause: 10 * time.Millisecond}, new(counter)
		r := startRig(t, func(b *topology.Builder) {
			numbers.addPositioned(b, "numbers")
			b.BasicBolt("relay", topology.Func(func(_ context.Context, in *topology.Tuple, out *topology.BasicCollector) error {
				if in.Int(1) == 50 && !hasFailed.Swap(true) {
					out.Emit("one value")
					time.Sleep(time.Millisecond) // in which the task judges the failure
				}
				out.Emit(in.Int(0), in.Int(1))
				return nil
			}, "key", "n")).ShuffleGrouping("numbers").Concurrency(4)
			count.add(b, "relay")
		})
		r.awaitEnd()
		count.expect(t, nil, numbers)
	})
}
