package value

import "testing"

func TestAPackedRecordMayComeFromAnotherWorker(t *testing.T) {
	whole := append(BeginPacked(nil, 1, 2), "record"...)
	EndPacked(whole)
	if got := Count(whole); got != 1 {
		t.Errorf("got %d values; want 1", got)
	}
	short := whole[:headerSize+packedHeadSize-1]
	EndPacked(short)
	if got := Count(short); got != -1 {
		t.Errorf("got %d values in a record with no room for its head", got)
	}
}
