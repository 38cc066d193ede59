package secret

import (
	"encoding/json"
	"fmt"
	"strings"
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

func TestASecretIsWithheldAndMaskedInEachOfItsForms(t *testing.T) {
	for name, value := range map[string]any{
		"mysql":          "app:hunter2@tcp(db:3306)/orders",
		"bare":           "app:hunter2@db:5432/orders",
		"slash":          "postgres://app:x/hunter2@db/orders",
		"at":             "postgres://app:x@hunter2@db/orders",
		"list":           "redis://a:6379,redis://:hunter2@b:6379",
		"jdbc":           "jdbc:mysql://db/orders?user=app&password=x/hunter2",
		"odbc":           "Server=db;Pwd=hunter2;",
		"query":          "https://api.test/v1?access_token=hunter2",
		"pem":            "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----",
		"lines":          []any{"Authorization: Basic hunter2"},
		"header":         "Bearer hunter2",
		"headers":        map[string]any{"Authorization": "hunter2"},
		"encryption.key": "hunter2",
		"signingKey":     "hunter2",
		"slackToken":     "hunter2",
		"dbPass":         "hunter2",
	} {
		if !Holds(name, value) {
			t.Errorf("%s is not withheld", name)
		}
		if shown := fmt.Sprint(Masked(map[string]any{name: value})); strings.Contains(shown, "hunter2") {
			t.Errorf("it is shown as %s", shown)
		}
	}
}

func TestASettingThatOnlyLooksLikeASecretIsNotWithheld(t *testing.T) {
	for name, value := range map[string]any{
		"tokenizer": "wordpiece", "max.tokens": 7, "partition.key": "user", "bypass": "yes",
		"url": "redis://db:6379/0", "contact": "mailto:ops@example.test", "git": "ssh://git@example.test:22/a",
	} {
		if Holds(name, value) {
			t.Errorf("%s is withheld", name)
		}
	}
}
