package main

import (
	"strings"
	"testing"
)

func TestASoakFailsForALeakButNotForWarmingUp(t *testing.T) {
	s := series{levels: map[string]runs{}}
	for round := range soakRounds {
		s.add("warming", float64(100+20*min(round, 8)))
		s.add("leaking", float64(30+round))
	}
	if _, grown := s.judge(); grown == nil || !strings.Contains(grown.Error(), "leaking") || strings.Contains(grown.Error(), "warming") {
		t.Errorf("got %v", grown)
	}
}
