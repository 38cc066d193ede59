package main

import (
	"errors"
	"strconv"
)

// wholeSeconds is the value of a -w flag, which Storm's protocol carries as an int32.
type wholeSeconds int32

func (s *wholeSeconds) Set(text string) error {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return errors.New("it must be 0 or more seconds, as a plain number such as 30")
	}
	*s = wholeSeconds(n)
	return nil
}

func (s *wholeSeconds) String() string { return strconv.Itoa(int(*s)) }
func (*wholeSeconds) Type() string     { return "seconds" }
