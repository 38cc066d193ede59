package secret

import (
	"encoding/json"
	"maps"
	"slices"
)

// Holds reports whether a setting has a secret in it: a value under a name such as password, at any depth, or one
// inside a text. It is for withholding settings, where a wrong guess does more harm than in [Masked], so a name
// such as tokenizer does not count.
func Holds(name string, value any) bool { return holds(plain(map[string]any{name: value}), false) }

func holds(v any, isSecret bool) bool {
	switch v := v.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Keys(v)), func(name string) bool {
			return holds(v[name], isSecret || secretName.MatchString(name) || secretSetting.MatchString(name))
		})
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return holds(item, isSecret) })
	case json.Number:
		return isSecret
	case string:
		hasOneInside := false
		maskInside(v, func(string) { hasOneInside = true })
		return isSecret && v != "" || hasOneInside
	}
	return false
}
