//go:build linux

package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The input of testdata/stored is a sale for each minute, at three shops in turn. Sale n is of n+1 cents.
// A sample's savepoint covers the first third, and its last checkpoint the second too.
const (
	storedShops                             = 3
	savedSales, checkpointedSales, allSales = 30, 60, 90
)

func saleTime(n int) time.Time { return time.Date(2025, 3, 1, 0, n, 0, 0, time.UTC) }

// A storedShop is the folder that testdata/stored reads and writes.
type storedShop struct{ fleet }

func newStoredShop(u user, dir string) storedShop {
	u.check(os.MkdirAll(dir, 0o700))
	t := storedShop{fleet{u, dir}}
	for shop := range storedShops {
		t.appendTo("rates.jsonl", fmt.Sprintf(`{"Shop":"s%d","Factor":%d}`+"\n", shop, shop+2))
	}
	return t
}

func (t storedShop) path(name string) string { return filepath.Join(t.dir, name) }

// sell adds the sales from first up to end. After the last of all, it ends every window.
func (t storedShop) sell(first, end int) {
	var lines strings.Builder
	for n := first; n < end; n++ {
		fmt.Fprintf(&lines, `{"Shop":"s%d","At":%q,"Cents":%d}`+"\n", n%storedShops, saleTime(n).Format(time.RFC3339), n+1)
	}
	if end == allSales {
		lines.WriteString(`{"At":"2025-04-01T00:00:00Z"}` + "\n")
	}
	t.appendTo("sales.jsonl", lines.String())
}

// storedRows computes with no engine what testdata/stored must write for all the sales, sorted.
func storedRows() (rows []string) {
	for shop := range storedShops {
		rows = append(rows, rowsOfShop(shop)...)
	}
	for n := 1; n <= allSales; n++ {
		rows = append(rows, fmt.Sprintf(`"retried %d %d"`, n, n*(n+1)/2))
	}
	slices.Sort(rows)
	return rows
}

func rowsOfShop(shop int) (rows []string) {
	add := func(operator string, value int) {
		rows = append(rows, fmt.Sprintf(`"%s s%d %d"`, operator, shop, value))
	}
	var cents []int
	sumOfLast := func(count int) (sum int) {
		for _, amount := range cents[max(0, len(cents)-count):] {
			sum += amount
		}
		return sum
	}
	for n := shop; n < allSales; n += storedShops {
		add(fmt.Sprint("list-", len(cents)), n+1)
		cents = append(cents, n+1)
		add(saleTime(n).Format("map-15:04"), n+1)
		add("collect", n+1)
		add("lookup", (n+1)*(shop+2))
		add("join", 1000*cents[0]+n+1)
		add("interval", 1000*cents[0]+n+1)
		add("trailing", cents[max(0, len(cents)-4)])
		add("running", sumOfLast(allSales))
		if len(cents)%3 == 0 {
			add("threes", sumOfLast(3))
			add("last-six", sumOfLast(6))
		}
	}
	for _, operator := range []string{"daily", "session", "value", "expiring"} {
		add(operator, sumOfLast(allSales))
	}
	add("distinct", cents[0])
	add("clock-timer", int(saleTime(shop).AddDate(150, 0, 0).Unix()))
	for operator, w := range map[string]struct{ length, slide int64 }{
		"tumbling": {25, 25}, "aggregate": {25, 25}, "sliding": {20, 10}, "lenient": {20, 10}, "long": {70, 5},
	} {
		byEnd := map[int64]int{}
		for n := shop; n < allSales; n += storedShops {
			minute := saleTime(n).Unix() / 60
			for end := minute/w.slide*w.slide + w.slide; end <= minute+w.length; end += w.slide {
				byEnd[end] += n + 1
			}
		}
		for _, sum := range byEnd {
			add(operator, sum)
		}
	}
	return rows
}
