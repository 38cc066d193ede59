package tally

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// sample is the state after 6,000 messages, by when flags have been deleted, with the last ten still held.
func sample() State { return Compute(6000, func(number int64) bool { return number >= 5990 }) }

func TestComputeAgreesWithASumByHand(t *testing.T) {
	s := Compute(103, func(number int64) bool { return number == 99 })
	for name, want := range map[string]string{
		"account/total/1": `{"Count":2,"Digest":133}`, "account/recent/1": "1 102", "account/flags/1/49": "102",
		"hold/held/99": "99", "hold/event/99": "set", "hold/clock/99": "", "sink/rung/0": `{"Count":9,"Sum":396}`,
	} {
		if s[name] != want {
			t.Errorf("%s is %q; want %q", name, s[name], want)
		}
	}
	if s.Position() != 103 || s.OldestHeld() != 99 {
		t.Errorf("the position is %d and the oldest held %d; want 103 and 99", s.Position(), s.OldestHeld())
	}
}

func TestCheckFindsEachKindOfDamage(t *testing.T) {
	if err := sample().Check(); err != nil {
		t.Fatal(err)
	}
	for damage, c := range map[string]struct{ entry, value, blamed string }{
		"a message counted twice":       {positionEntry, "5999", "account/"},
		"a message missed":              {positionEntry, "6001", "account/"},
		"no position":                   {positionEntry, "", "account/"},
		"a lost key":                    {"account/total/5", "", "account/total/5"},
		"a deleted pair that is back":   {"account/flags/0/0", "0", "account/flags/0/0"},
		"a lost timer":                  {"hold/clock/5990", "", "hold/clock/5990"},
		"a timer that is back":          {"hold/clock/10", "set", "hold/clock/10"},
		"a message both held and rung":  {"hold/held/10", "10", "sink/rung/10"},
		"a message neither of the two":  {"hold/held/5990", "", "sink/rung/6"},
		"a list with an item too many":  {"account/recent/3", sample()["account/recent/3"] + " 3", "account/recent/3"},
		"an entry that nothing can set": {"account/total/101", "1", "account/total/101"},
	} {
		s := sample()
		s[c.entry] = c.value
		if c.value == "" {
			delete(s, c.entry)
		}
		if err := s.Check(); err == nil || !strings.Contains(err.Error(), c.blamed) {
			t.Errorf("%s: got %v; want an error that names %s", damage, err, c.blamed)
		}
	}
}

func TestCheckLargeFindsAMissingPageAndAChangedByte(t *testing.T) {
	s := Compute(3, func(int64) bool { return false })
	store := func(index int64, damage byte) {
		var page Page
		page.Add(index)
		page.Filler[PageBytes-1] ^= damage
		text, _ := json.Marshal(page)
		s[fmt.Sprint("book/pages/", index)] = abridge(text)
	}
	store(0, 0)
	store(1, 1)
	if err := s.CheckLarge(); err == nil || !strings.Contains(err.Error(), "book/pages/1") || !strings.Contains(err.Error(), "book/pages/2") {
		t.Errorf("got %v; want an error that names two pages", err)
	}
	store(1, 0)
	store(2, 0)
	if err := s.CheckLarge(); err != nil {
		t.Error(err)
	}
}
