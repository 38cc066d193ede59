//go:build linux && pipelines

package payments

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/galestream/gale/internal/testenv/paymodel"
)

const (
	partitions = 6
	// span is longer than the job remembers an id.
	span = 30 * time.Hour
	// disorder is all that the job allows.
	disorder = time.Minute
)

var start = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)

// A history is the job's input, as Kafka's records and as the model takes it.
type history struct {
	customerRecords, paymentRecords []*kgo.Record

	countries map[string]string
	payments  []paymodel.Payment
	// unreadable counts the payments' records that are not JSON.
	unreadable int
}

// newHistory makes up that many records of payments. Its times are whole seconds, so that many are equal, or exactly a
// window's length apart.
func newHistory(events int) *history {
	random, customers := rand.New(rand.NewPCG(17, 1)), events/20
	h := &history{countries: map[string]string{}}
	h.addCustomers(random, customers)

	// The firsts are the payments that brought a new id.
	var firsts []paymodel.Payment
	homes := map[string]int32{}
	firstWithin := func(d time.Duration) paymodel.Payment {
		reach := min(len(firsts), 1+int(float64(events)*d.Seconds()/span.Seconds()))
		return firsts[len(firsts)-1-random.IntN(reach)]
	}
	for i := range events {
		now := start.Add(span / time.Duration(events) * time.Duration(i)).Truncate(time.Second)
		customer := random.IntN(customers)
		p := paymodel.Payment{
			ID: fmt.Sprint("p", i), Card: fmt.Sprint("card", customer, "-", random.IntN(2)), Customer: fmt.Sprint("c", customer),
			Merchant: fmt.Sprint("m", random.IntN(1+random.IntN(100))), Cents: 1 + random.Int64N(20_000),
			At: now.Add(-time.Duration(random.IntN(int(disorder.Seconds())+1)) * time.Second),
		}
		partition := random.Int32N(1 + random.Int32N(partitions))
		switch dice := random.IntN(1000); {
		case i > 0 && dice < 1:
			h.paymentRecords = append(h.paymentRecords, &kgo.Record{Topic: "payments", Partition: partition, Value: []byte(`{"ID": "p`)})
			h.unreadable++
			continue
		case i > 0 && dice < 30: // a copy that follows closely, in any partition
			p = firstWithin(time.Minute)
		case i > 0 && dice < 50: // a copy that is hours late
			p = firstWithin(12 * time.Hour)
		case i > 0 && dice < 70: // an old id on a new payment, which counts if a day has passed; one partition keeps the two in order
			p.ID = firstWithin(span).ID
			partition = homes[p.ID]
		case i > 0 && dice < 600: // a card that has just been used
			recent := firstWithin(5 * time.Minute)
			p.Card, p.Customer = recent.Card, recent.Customer
			fallthrough
		default:
			firsts, homes[p.ID] = append(firsts, p), partition
		}
		h.payments = append(h.payments, p)
		h.paymentRecords = append(h.paymentRecords, recordOf("payments", partition, p))
	}
	return h
}

// addCustomers leaves some out, and changes or deletes others.
func (h *history) addCustomers(random *rand.Rand, customers int) {
	countries := []string{"DE", "FR", "JP", "NG", "NZ", "SE"}
	for range 3 * customers {
		number := random.IntN(customers)
		row := paymodel.Customer{ID: fmt.Sprint("c", number), Country: countries[random.IntN(len(countries))]}
		record := recordOf("customers", int32(number%partitions), row)
		record.Key, h.countries[row.ID] = []byte(row.ID), row.Country
		if random.IntN(50) == 0 {
			record.Value = nil
			delete(h.countries, row.ID)
		}
		h.customerRecords = append(h.customerRecords, record)
	}
}

// closingRecord moves the watermark past every window of a history. Its own windows stay open.
func closingRecord() *kgo.Record {
	return recordOf("payments", 0, paymodel.Payment{ID: "last", At: start.Add(span + 2*time.Hour)})
}

func recordOf(topic string, partition int32, row any) *kgo.Record {
	value, _ := json.Marshal(row) // it has only text, numbers and times
	return &kgo.Record{Topic: topic, Partition: partition, Value: value}
}
