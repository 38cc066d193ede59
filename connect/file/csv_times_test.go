package file

import (
	"strings"
	"testing"
	"time"

	"github.com/galestream/gale/internal/testenv"
)

func TestALocalTimeIsNeverGuessed(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	testenv.Must(t, err)
	for _, c := range []struct{ layout, cell, want string }{
		{time.DateTime, "2025-10-26 01:59:59", "2025-10-26T01:59:59+02:00"},
		{time.DateTime, "2025-10-26 02:00:00", "twice"},
		{time.DateTime, "2025-10-26 02:59:59", "twice"},
		{time.DateTime, "2025-10-26 03:00:00", "2025-10-26T03:00:00+01:00"},
		{time.DateTime, "2025-03-30 02:30:00", "skipped"},
		{time.DateTime, "2025-03-30 03:00:00", "2025-03-30T03:00:00+02:00"},
		{time.DateOnly, "2025-10-26", "2025-10-26T00:00:00+02:00"},
		{time.DateTime + " -0700", "2025-10-26 02:30:00 +0200", "2025-10-26T02:30:00+02:00"},
		{time.DateTime + " MST", "2025-10-26 02:30:00 CEST", "2025-10-26T02:30:00+02:00"},
		{time.DateTime + " MST", "2025-10-26 02:30:00 UTC", "2025-10-26T02:30:00Z"},
		{time.DateTime + " MST", "2025-10-26 02:30:00 PDT", "PDT is not a name"},
	} {
		values := cellValues{options: newReadOptions([]Option{TimeLayout(c.layout, berlin)})}
		got, err := values.time(c.cell)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q; want %q", c.cell, got, c.want)
		}
	}
}
