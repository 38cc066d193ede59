//go:build go1.27

package sql

import (
	"reflect"
	"testing"
	"uuid"
)

func TestTheStandardLibrarysUUIDIsAColumnOfText(t *testing.T) {
	type row struct {
		ID     uuid.UUID
		Parent *uuid.UUID
	}
	if _, err := fieldsOf(reflect.TypeFor[row](), scannerType); err != nil {
		t.Error(err)
	}
	fields, err := fieldsOf(reflect.TypeFor[row](), valuerType)
	if err != nil {
		t.Fatal(err)
	}
	id := uuid.New()
	record := reflect.ValueOf(&row{id, &id}).Elem()
	for _, f := range fields {
		value, err := f.valueIn(record)
		if err != nil || value != id.String() {
			t.Errorf("the column %s gets %v, %v; want %q", f.column, value, err, id)
		}
	}
}
