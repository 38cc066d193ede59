package windowing

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestADayRunsFromItsFirstInstantToTheNextDays(t *testing.T) {
	for _, day := range []struct{ why, zone, start, end string }{
		{"23 hours", "Europe/Berlin", "2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00"},
		{"25 hours", "Europe/Berlin", "2026-10-25T00:00:00+02:00", "2026-10-26T00:00:00+01:00"},
		{"no midnight", "America/Sao_Paulo", "2018-11-04T01:00:00-02:00", "2018-11-05T00:00:00-02:00"},
		{"two midnights", "America/Havana", "2023-11-05T00:00:00-04:00", "2023-11-06T00:00:00-05:00"},
		{"two last hours", "America/Sao_Paulo", "2018-02-17T00:00:00-02:00", "2018-02-18T00:00:00-03:00"},
		{"the next date is skipped", "Pacific/Apia", "2011-12-29T00:00:00-10:00", "2011-12-31T00:00:00+14:00"},
		{"before 1970", "Asia/Kolkata", "1969-12-31T00:00:00+05:30", "1970-01-01T00:00:00+05:30"},
	} {
		zone, err := time.LoadLocation(day.zone)
		if err != nil {
			t.Fatal(err)
		}
		start, _ := time.Parse(time.RFC3339, day.start)
		end, _ := time.Parse(time.RFC3339, day.end)
		want := Window{Start: start.UnixMilli(), End: end.UnixMilli()}
		for _, position := range []int64{want.Start, (want.Start + want.End) / 2, want.End - 1} {
			grid := Shape{Kind: Daily, Zone: zone}.Grid()
			if got := grid.window(grid.FirstEnd(position), OnTime); got != want {
				t.Errorf("%s: %d is in %v; want %v", day.why, position, got, want)
			}
		}
	}
}
