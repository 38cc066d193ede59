package nimbus

import (
	"reflect"
	"testing"

	"github.com/galestream/gale/zkstate"
)

func TestOnlyTheOldestDeletionsExpire(t *testing.T) {
	records := map[string]zkstate.Blob{
		"live": {Serial: 1}, "old": {Serial: 2, Deleted: true}, "newer": {Serial: 3, Deleted: true}, "newest": {Serial: 4, Deleted: true},
	}
	if got := expiredDeletions(records, 2); !reflect.DeepEqual(got, []zkstate.Blob{records["old"]}) {
		t.Errorf("got %v", got)
	}
	if got := expiredDeletions(records, 4); len(got) > 0 {
		t.Errorf("got %v", got)
	}
}
