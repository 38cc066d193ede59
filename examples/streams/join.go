package main

import (
	"time"

	"github.com/galestream/gale/connect/file"
	"github.com/galestream/gale/topology"
	"github.com/galestream/gale/topology/stream"
	"github.com/galestream/gale/topology/window"
)

type joinParams struct {
	Orders  string `help:"CSV with the columns id, item and at." default:"examples/streams/data/orders.csv"`
	Parcels string `help:"CSV with the columns order, carrier and at." default:"examples/streams/data/parcels.csv"`
}

type order struct {
	ID, Item string
	At       time.Time
}

type parcel struct {
	Order, Carrier string
	At             time.Time
}

type shipment struct {
	Order, Item, Carrier string
	Wait                 time.Duration
}

// join pairs each order with the parcels that were sent for it within a day.
var join = topology.Define("join", func(b *topology.Builder, p joinParams) error {
	orders := stream.From(b, "orders", file.Read(p.Orders, file.CSV[order]())).
		Timed(func(o order) time.Time { return o.At }, time.Minute, window.LateTo("late"))
	parcels := stream.From(b, "parcels", file.Read(p.Parcels, file.CSV[parcel]())).
		Timed(func(p parcel) time.Time { return p.At }, time.Minute, window.LateTo("late"))
	stream.Late(b, "late").Print("too-late")

	ordersByID := stream.KeyBy(orders, func(o order) string { return o.ID })
	parcelsByOrder := stream.KeyBy(parcels, func(p parcel) string { return p.Order })
	stream.IntervalJoin(ordersByID, parcelsByOrder, "match", 0, 24*time.Hour, func(o order, p parcel) shipment {
		return shipment{o.ID, o.Item, p.Carrier, p.At.Sub(o.At)}
	}).Parallelism(2).Print("shipments")
	return nil
})
