package nodeapi

import (
	"strings"
	"testing"
)

func TestAFilterPicksByFieldsNumbersAndText(t *testing.T) {
	values := []byte(`{"word":"storm <b>","id":9007199254740993,"code":"007","user":{"age":30.0,"tags":["new"]},"raw":"{\"a\":1}"}`)
	for conditions, want := range map[string]bool{
		"word=storm <b>": true, "word=storm": false, "word~storm": true, "word!=rain": true, "absent!=rain": false,
		"id=9007199254740993": true, "id=9007199254740992": false, "id>9007199254740992": true,
		"code=7": false, "code=007": true, "word>1": false,
		"user.age=30": true, "user.age >= 30": true, "user.age<30": false, "user.age<=30;word~st": true, "user.age<=30;word~x": false,
		"raw.a=1": true, "new": true, "tags": false, "~<b>": true,
	} {
		filter, err := ParseFilter(strings.Split(conditions, ";"))
		if err != nil || filter.Matches(values) != want {
			t.Errorf("%s: %v, want %v", conditions, err, want)
		}
	}
	for _, bad := range []string{"=1", "age>old", "age>1e999999", strings.Repeat("x", 2000), strings.Repeat("a;", 9)} {
		if _, err := ParseFilter(strings.Split(bad, ";")); err == nil {
			t.Errorf("%.20s is taken", bad)
		}
	}
}
