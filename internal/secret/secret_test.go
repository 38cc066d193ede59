package secret

import (
	"encoding/json"
	"testing"
)

func TestSecretsAreMaskedAndOtherSettingsAreNot(t *testing.T) {
	for text, want := range map[string]string{
		`{"db.password":"a"}`:                         `{"db.password":"*****"}`,
		`{"kafka":{"sasl.jaas.config":["a",7]}}`:      `{"kafka":{"sasl.jaas.config":["*****","*****"]}}`,
		`{"storm.zookeeper.auth.payload":"a:b"}`:      `{"storm.zookeeper.auth.payload":"*****"}`,
		`{"url":"redis://me:pw@db:6379/0"}`:           `{"url":"redis://me:*****@db:6379/0"}`,
		`{"dsn":"host=db password=pw user=me"}`:       `{"dsn":"host=db password=***** user=me"}`,
		`{"url":"redis://db:6379"}`:                   `{"url":"redis://db:6379"}`,
		`{"bypass":"a","id":9007199254740993,"x":""}`: `{"bypass":"a","id":9007199254740993,"x":""}`,
	} {
		if got := string(MaskedJSON(json.RawMessage(text))); got != want {
			t.Errorf("%s gave %s", text, got)
		}
	}
}

func TestATuplesWordIsNoSecretForBeingCalledAToken(t *testing.T) {
	for field, want := range map[string]string{"token": `"the"`, "payload": `"the"`, "access_token": `"*****"`} {
		if got := string(MaskedValue(field, json.RawMessage(`"the"`))); got != want {
			t.Errorf("%s gave %s", field, got)
		}
	}
}

func TestARememberedSecretIsScrubbedQuotedOrNot(t *testing.T) {
	RememberIn(map[string]any{"password": `say "friend"`, "pwd": "a", "host": "example"})
	if got := Scrub(`a say "friend" example say \"friend\"`); got != "a ***** example *****" {
		t.Errorf("got %s", got)
	}
}
