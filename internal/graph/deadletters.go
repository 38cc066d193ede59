package graph

import "slices"

// DeadLetterStream is the stream that Gale adds to carry poison to the dead letters of a spout.
const DeadLetterStream = "gale-dead-letters"

// DeadLetterSuffix follows a spout's id in that of the bolt which takes its dead letters.
const DeadLetterSuffix = "-dead-letters"

// TakesDeadLetters reports whether c is the bolt that Gale has added to read that stream.
func (c *Component) TakesDeadLetters() bool {
	return len(c.Inputs) > 0 && !slices.ContainsFunc(c.Inputs, func(in Input) bool { return in.Stream != DeadLetterStream })
}
