package zkstate

import (
	"testing"

	"github.com/galestream/gale/internal/testenv"
)

func TestVersion1ZnodesOpenWhole(t *testing.T) {
	for name, record := range map[string]any{
		"topology": new(Topology), "assignment": new(Assignment), "heartbeat": new(pulse), "error": new(errorRecord),
		"supervisor": new(Supervisor), "nimbus": new(Nimbus), "replica": new(Holder), "transactional": new(journalRecord),
	} {
		sample := "v1/records/" + name + ".json"
		must(t, decode(testenv.Sample(t, sample), record))
		testenv.OpenedWhole(t, sample, record)
	}
	var unpacked Nimbus
	must(t, decode(testenv.Sample(t, "v1/records/nimbus.json.gz"), &unpacked))
	testenv.OpenedWhole(t, "v1/records/nimbus.json", unpacked)
}

func TestEachReleasesZnodesOpenWhole(t *testing.T) {
	testenv.PinRecord[Topology](t, "topology")
	testenv.PinRecord[Assignment](t, "assignment")
	testenv.PinRecord[pulse](t, "heartbeat")
	testenv.PinRecord[errorRecord](t, "error")
	testenv.PinRecord[Supervisor](t, "supervisor")
	testenv.PinRecord[Nimbus](t, "nimbus")
	testenv.PinRecord[Holder](t, "replica")
	testenv.PinRecord[journalRecord](t, "transactional")
	testenv.PinRecord[StateRecord](t, "state")
	testenv.PinRecord[Blob](t, "blob")
	testenv.PinRecord[drainsRecord](t, "drains")
	testenv.PinRecord[rollRecord](t, "roll")
	testenv.PinRecord[historyRecord](t, "history")
}
