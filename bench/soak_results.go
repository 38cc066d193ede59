package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/galestream/gale/bench/internal/workload"
	"github.com/galestream/gale/thriftapi"
)

// totalDigests stand for any number of rows in any order, by the operator that made them.
type totalDigests map[string]totalDigest

type totalDigest struct {
	rows   int
	hashes uint64
}

var totalSeed = maphash.MakeSeed()

func (d totalDigests) add(row workload.Total) {
	digest := d[row.Operator]
	d[row.Operator] = totalDigest{digest.rows + 1, digest.hashes + maphash.Comparable(totalSeed, row)}
}

func (d totalDigests) rows() (sum int) {
	for _, digest := range d {
		sum += digest.rows
	}
	return sum
}

// expectedTotals computes the soak's output with no engine. No key outlasts its shop, so it takes a shop at a time.
func expectedTotals(purchases int64) totalDigests {
	digests := totalDigests{}
	for first := int64(0); first < purchases; first += workload.PurchasesPerShop {
		for _, row := range totalsOf(first, min(first+workload.PurchasesPerShop, purchases)) {
			digests.add(row)
		}
	}
	return digests
}

// totalsOf returns the rows for the purchases from first up to end.
func totalsOf(first, end int64) (rows []workload.Total) {
	windows := map[workload.Total]int64{}
	spent, latest := map[int64]int64{}, map[int64]int64{}
	for n := first; n < end; n++ {
		p := workload.NthPurchase(n)
		at := p.At.UnixMilli()
		addToWindows := func(operator string, key int64, length, slide time.Duration) {
			step := slide.Milliseconds()
			for ends := at/step*step + step; ends <= at+length.Milliseconds(); ends += step {
				windows[workload.Total{Operator: operator, Key: key, EndMillis: ends}] += p.Cents
			}
		}
		addToWindows("tumbling", p.User, workload.UserTumble, workload.UserTumble)
		addToWindows("sliding", p.User, workload.UserLength, workload.UserSlide)
		addToWindows("shops", p.Shop, workload.ShopLength, workload.ShopSlide)
		spent[p.User] += p.Cents
		latest[p.User] = max(latest[p.User], at)
	}
	for row, cents := range windows {
		row.Cents = cents
		rows = append(rows, row)
	}
	for user, cents := range spent {
		for _, operator := range []string{"sessions", "bills"} {
			rows = append(rows, workload.Total{Operator: operator, Key: user, EndMillis: latest[user] + workload.UserGap.Milliseconds(), Cents: cents})
		}
	}
	return rows
}

// checkTotals compares the files that a sink has finished in dir with what they should hold.
func checkTotals(dir string, want totalDigests) error {
	paths, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	if err != nil {
		return err
	}
	got := totalDigests{}
	for _, path := range paths {
		if err := got.addFile(path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the sink's output is wrong: by operator, its rows and their hash are %v, but should be %v", got, want)
	}
	return nil
}

func (d totalDigests) addFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); ; {
		var row workload.Total
		err := decoder.Decode(&row)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		d.add(row)
	}
}

// checkStateIsEmpty fails if the last checkpoint has a key, a timer or a pane. They must go when the input ends.
func (s *soak) checkStateIsEmpty(ctx context.Context) error {
	for _, operator := range []string{"tumbling", "sliding", "shops", "sessions", "bills"} {
		found, err := s.stored(ctx, operator)
		if err != nil {
			return err
		}
		for _, entry := range found.Entries {
			// The end of the input fires the last few keys' windows early, and leaves a timer for each to say so.
			if found.More || !strings.HasSuffix(entry.State, ".closed") {
				return fmt.Errorf("%s still has state after the end of its input, such as %s in %s", operator, entry.Key, entry.State)
			}
		}
	}
	return nil
}

// committedPurchases returns the source's position in the last checkpoint.
func (s *soak) committedPurchases(ctx context.Context) (position int64, err error) {
	found, err := s.stored(ctx, "purchases")
	if err != nil {
		return 0, err
	}
	if len(found.Entries) != 1 {
		return 0, fmt.Errorf("the source has %d positions", len(found.Entries))
	}
	err = json.Unmarshal(found.Entries[0].Value, &position)
	return position, err
}

func (s *soak) stored(ctx context.Context, component string) (found thriftapi.StateEntries, err error) {
	output, err := s.cluster.Storm(ctx, "state", "get", soakTopology, component, "--limit=2000", "--json").CombinedOutput()
	if err != nil {
		return found, fmt.Errorf("storm state get: %w: %s", err, output)
	}
	err = json.Unmarshal(output, &found)
	return found, err
}
