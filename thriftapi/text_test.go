package thriftapi

import (
	"strings"
	"testing"
)

// Python writes each byte of a file's name that is not UTF-8 as half of a surrogate pair.
func TestAConfigurationThatIsNotUTF8IsRefused(t *testing.T) {
	for _, text := range []string{"{\"path\": \"caf\xe9\"}", "{\"caf\xe9\": 1}", `{"path": "caf\udce9"}`, `{"paths": ["\ud83d x"]}`} {
		if conf, err := decodeConfig("the configuration", text); err == nil || !strings.Contains(err.Error(), "is not UTF-8") {
			t.Errorf("%q gave %+q, %v", text, conf, err)
		}
	}
	conf, err := decodeConfig("the configuration", `{"text": "\ud83d\ude00 \\udce9 \ufffd"}`)
	if err != nil || conf["text"] != "😀 \\udce9 \ufffd" {
		t.Errorf("got %+q, %v", conf, err)
	}
}
