// Package paymodel computes what examples/payments must put out, with sorting and loops and no part of Gale.
package paymodel

import (
	"slices"
	"time"
)

// A Payment is a record of the input.
type Payment struct {
	ID, Card, Customer, Merchant string
	Cents                        int64
	At                           time.Time
}

// An Alert is for a payment that ends 10 minutes in which its card made Count payments, more than 5.
type Alert struct {
	Card, Country, Payment string
	Count                  int
}

// A Customer with no row in the table has no country.
type Customer struct{ ID, Country string }

// A Session is what a customer has spent with no pause of 30 minutes. It ends that long after its last payment.
type Session struct {
	Key        Customer
	Value      int64
	Start, End time.Time
}

// Revenue is what a merchant has taken in an hour.
type Revenue struct {
	Merchant string
	Hour     time.Time
	Cents    int64
}

// Results are in no order.
type Results struct {
	Alerts   []Alert
	Sessions []Session
	Revenue  []Revenue
}

// Compute takes the payments in order of arrival, and the customers' countries by their ids.
func Compute(payments []Payment, countries map[string]string) Results {
	unique := withoutRepeats(payments)
	slices.SortFunc(unique, func(a, b Payment) int { return a.At.Compare(b.At) })
	return Results{alerts(unique, countries), sessions(unique, countries), revenue(unique)}
}

func withoutRepeats(payments []Payment) (unique []Payment) {
	counted := map[string]time.Time{}
	for _, p := range payments {
		if first, isKnown := counted[p.ID]; !isKnown || p.At.Sub(first) >= 24*time.Hour {
			counted[p.ID] = p.At
			unique = append(unique, p)
		}
	}
	return unique
}

func alerts(payments []Payment, countries map[string]string) (alerts []Alert) {
	timesByCard := map[string][]time.Time{}
	for _, p := range payments {
		timesByCard[p.Card] = append(timesByCard[p.Card], p.At)
	}
	for _, p := range payments {
		count := 0
		for _, at := range timesByCard[p.Card] {
			if age := p.At.Sub(at); age >= 0 && age < 10*time.Minute {
				count++
			}
		}
		if count > 5 {
			alerts = append(alerts, Alert{p.Card, countries[p.Customer], p.ID, count})
		}
	}
	return alerts
}

func sessions(inOrder []Payment, countries map[string]string) (sessions []Session) {
	latest := map[string]int{}
	for _, p := range inOrder {
		i, isKnown := latest[p.Customer]
		if !isKnown || !p.At.Before(sessions[i].End) {
			i = len(sessions)
			latest[p.Customer] = i
			sessions = append(sessions, Session{Key: Customer{p.Customer, countries[p.Customer]}, Start: p.At})
		}
		sessions[i].Value += p.Cents
		sessions[i].End = p.At.Add(30 * time.Minute)
	}
	return sessions
}

func revenue(payments []Payment) (rows []Revenue) {
	totals := map[Revenue]int64{}
	for _, p := range payments {
		totals[Revenue{Merchant: p.Merchant, Hour: p.At.Truncate(time.Hour)}] += p.Cents
	}
	for row, cents := range totals {
		rows = append(rows, Revenue{row.Merchant, row.Hour, cents})
	}
	return rows
}
