package ui

import (
	"regexp"
	"testing"

	"github.com/galestream/gale/internal/access"
)

func TestRoutesWithUsersDataNeedAnAdmin(t *testing.T) {
	hasData, found := regexp.MustCompile(`/(tap|values|state|savepoints)$`), 0
	for _, route := range (pages{}).routes() {
		if !hasData.MatchString(route.Pattern) {
			continue
		}
		found++
		if route.Rule != access.Admins {
			t.Errorf("%s is open to others", route.Pattern)
		}
	}
	if found != 4 {
		t.Errorf("found %d such routes", found)
	}
}
