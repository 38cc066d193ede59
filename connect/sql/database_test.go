package sql

import (
	"errors"
	"strings"
	"testing"
)

func TestTheFirstLineOfAFailureToConnectHasItsCause(t *testing.T) {
	err := new(link).connectError(errors.New("failed to connect:\n\tdial error: connection refused"))
	first, _, _ := strings.Cut(err.Error(), "\n")
	if !strings.Contains(first, "connection refused") {
		t.Errorf("storm describe would show only %q", first)
	}
}
