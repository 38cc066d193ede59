package main

import (
	"context"
	"fmt"
	"os"
	"time"
)

// ordinary emits a round each millisecond, with an amount of 1. Once no more are ordered and all are acked, it writes its
// numbers of acks and failures beside the orders.
type ordinary struct {
	source
	rounds, acked, failed int
	again                 []string
	isSettled             bool
}

func (s *ordinary) Ack(context.Context, any) { s.acked++ }

func (s *ordinary) Fail(_ context.Context, key any, _ error) {
	s.failed++
	s.again = append(s.again, key.(string))
}

func (s *ordinary) NextTuple(context.Context) error {
	orders, err := os.ReadFile(s.Orders)
	if err != nil {
		return err
	}
	var ordered int
	if _, err := fmt.Sscan(string(orders), &ordered); err != nil {
		return err
	}
	keys := s.again
	s.again = nil
	if s.rounds < ordered {
		time.Sleep(time.Millisecond)
		s.rounds++
		for key := range 10 {
			keys = append(keys, fmt.Sprint("k", key))
		}
	}
	for _, key := range keys {
		s.out.EmitTracked(key, key, 1)
	}
	if s.isSettled || s.acked < 10*s.rounds {
		return nil
	}
	s.isSettled = true
	return os.WriteFile(s.Orders+".settled", fmt.Appendln(nil, s.acked, s.failed), 0o600)
}
