// Package release names this version of Gale.
package release

const (
	// Version is Gale's own version.
	Version = "0.2.0"
	// Storm is the version of Apache Storm whose protocol Gale speaks. Storm's clients are told this one.
	Storm = "2.8.8"
)
