package sink

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// This file names writers. Stores remember the names, so a change here would have them take old batches again.

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// writerName has the number of tasks in it, so that a writer's batches are always stored at one hash, and so with one task.
// The component's id is there for people, and the digest makes the name unique.
func writerName(lineage, component string, index, tasks int) string {
	const idLetters, digestBytes = 40, 10
	readable := notInNames.ReplaceAllString(strings.ToLower(component), "-")
	readable = strings.Trim(readable[:min(len(readable), idLetters)], "-")
	digest := sha256.Sum256([]byte(lineage + "/" + component))
	return strings.TrimPrefix(fmt.Sprintf("%s-%x-%dof%d", readable, digest[:digestBytes], index+1, tasks), "-")
}

// inheritedWriter returns the name under which the topology called heir delivers a batch that owner's writer has stored.
//
// A batch keeps its writer, so that the store skips it if it has it already. But state that is restored under another name
// is a copy, and its original may still run. If the two shared a writer, the store would take only the first of their batches
// with each number, though the other may have more rows, or be for another table. Local mode has no name, and is no copy.
func inheritedWriter(writer, owner, heir string) string {
	const digestBytes = 8
	if owner == heir || owner == "" || heir == "" {
		return writer
	}
	digest := sha256.Sum256([]byte(heir))
	return fmt.Sprintf("%s-%x", writer, digest[:digestBytes])
}
