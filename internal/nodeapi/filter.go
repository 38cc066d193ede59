package nodeapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// The limits of a [Filter].
const (
	maxConditions     = 8
	maxConditionBytes = 1024
)

// A Filter picks the tuples whose values meet all its conditions.
type Filter []condition

type condition struct {
	// field may go on, after dots, into a record. It is "" for a search of all the values.
	field, operator, operand string
}

var conditionForm = regexp.MustCompile(`(?s)^\s*([^=!~<>]*?)\s*(!=|>=|<=|==|=|~|<|>)\s*(.*)$`)

// ParseFilter reads conditions of the forms FIELD=VALUE, FIELD!=VALUE, FIELD~TEXT, FIELD>NUMBER and the like, and TEXT.
func ParseFilter(texts []string) (filter Filter, _ error) {
	if len(texts) > maxConditions {
		return nil, fmt.Errorf("a tap takes at most %d conditions", maxConditions)
	}
	for _, text := range texts {
		if len(text) > maxConditionBytes {
			return nil, fmt.Errorf("a condition has at most %d bytes", maxConditionBytes)
		}
		c := condition{operator: "~", operand: text}
		if parts := conditionForm.FindStringSubmatch(text); parts != nil {
			c = condition{parts[1], parts[2], parts[3]}
		}
		if c.field == "" && c.operator != "~" {
			return nil, fmt.Errorf("the condition %q names no field: write FIELD%sVALUE, or ~TEXT to search all the values", text, c.operator)
		}
		if strings.ContainsAny(c.operator, "<>") && numberOf(c.operand) == nil {
			return nil, fmt.Errorf("the condition %q needs a number after %s", text, c.operator)
		}
		filter = append(filter, c)
	}
	return filter, nil
}

// Fields returns the names that the conditions start with.
func (f Filter) Fields() (fields []string) {
	for _, c := range f {
		if c.field != "" {
			fields = append(fields, c.field)
		}
	}
	return fields
}

// Matches takes a [Tuple]'s Values.
func (f Filter) Matches(values json.RawMessage) bool {
	if len(f) == 0 {
		return true
	}
	decoded := decodeExactly(values)
	for _, c := range f {
		if !c.holdsFor(decoded) {
			return false
		}
	}
	return true
}

// decodeExactly keeps numbers as they are written. It returns nil for what is not JSON.
func decodeExactly(text []byte) (decoded any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&decoded) != nil {
		return nil
	}
	return decoded
}

func (c condition) holdsFor(values any) bool {
	v, exists := lookUp(values, c.field)
	if !exists {
		return false
	}
	if c.operator == "~" {
		return contains(v, c.operand)
	}
	text := textOf(v)
	isEqual, order, isOrdered := text == c.operand, 0, false
	if _, isNumber := v.(json.Number); isNumber || strings.ContainsAny(c.operator, "<>") {
		if a, b := numberOf(text), numberOf(c.operand); a != nil && b != nil {
			order, isOrdered = a.Cmp(b), true
			isEqual = order == 0
		}
	}
	switch c.operator {
	case "!=":
		return !isEqual
	case "<":
		return isOrdered && order < 0
	case "<=":
		return isOrdered && order <= 0
	case ">":
		return isOrdered && order > 0
	case ">=":
		return isOrdered && order >= 0
	}
	return isEqual
}

// lookUp follows a path of names with dots between them. It goes into a text that is JSON too, as a Kafka record often is.
func lookUp(v any, path string) (found any, exists bool) {
	if path == "" {
		return v, true
	}
	if text, isText := v.(string); isText {
		v = decodeExactly([]byte(text))
	}
	object, _ := v.(map[string]any)
	if found, exists = object[path]; exists {
		return found, true
	}
	name, rest, _ := strings.Cut(path, ".")
	if inner, exists := object[name]; exists {
		return lookUp(inner, rest)
	}
	return nil, false
}

// contains searches values, and not the names of their fields.
func contains(v any, part string) bool {
	switch v := v.(type) {
	case map[string]any:
		for _, inner := range v {
			if contains(inner, part) {
				return true
			}
		}
		return false
	case []any:
		for _, inner := range v {
			if contains(inner, part) {
				return true
			}
		}
		return false
	}
	return strings.Contains(textOf(v), part)
}

func textOf(v any) string {
	if text, isText := v.(string); isText {
		return text
	}
	text, _ := json.Marshal(v) // it was decoded from JSON
	return string(text)
}

var numberForm = regexp.MustCompile(`^[-+]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})([eE][-+]?\d{1,3})?$`)

// numberOf returns nil for a text that is no number. It is exact, so that large ids stay apart.
func numberOf(text string) *big.Rat {
	if !numberForm.MatchString(text) {
		return nil
	}
	number, _ := new(big.Rat).SetString(text)
	return number
}
