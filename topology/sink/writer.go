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

// inheritedWriter returns the name under which a stored batch is delivered. openedIn is the id of the copy in which the
// batch was opened, and current is that of the copy which delivers it. State that was never copied has the id "".
//
// A batch keeps its writer through a restart, a move or a rename, so that the store skips it if it has it already. But a
// copy runs beside its original, and perhaps beside other copies. If they shared a writer, the store would take only the first
// of their batches with each number, though another may have more rows, or be for another table.
func inheritedWriter(writer, openedIn, current string) string {
	const digestBytes = 8
	if openedIn == current {
		return writer
	}
	digest := sha256.Sum256([]byte(current))
	return fmt.Sprintf("%s-%x", writer, digest[:digestBytes])
}
