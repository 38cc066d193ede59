package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/galestream/gale/internal/manifest"
	"github.com/galestream/gale/thriftapi"
)

// This file tells users of the rows in a checkpoint that a sink has not written.

// noteUndelivered prints nothing if a name's last checkpoint has no such rows.
func noteUndelivered(name string, last *manifest.Checkpoint) {
	if rows := last.DescribeUndelivered(); rows != "" {
		fmt.Fprintln(os.Stderr, printable(fmt.Sprintf("note: the last checkpoint of %s has %s that may not have been written. "+
			"Any that are left when the topology stops stay in its state, and the next submit writes them", name, rows)))
	}
}

// rowsPatience keeps a silent supervisor from holding up a kill.
const rowsPatience = 3 * time.Second

// noteUndeliveredAfterKill ignores errors, since most topologies have no checkpoint, and the kill has succeeded.
func noteUndeliveredAfterKill(ctx context.Context, nimbus *thriftapi.Client, names []string) {
	ctx, cancel := context.WithTimeout(ctx, rowsPatience)
	defer cancel()
	for _, name := range names {
		if found, err := nimbus.StateEntries(ctx, name, thriftapi.StateQuery{Limit: 1}); err == nil {
			noteUndelivered(name, &found.Checkpoint)
		}
	}
}
