package hub

// unserved is a private name that nobody offers.
const unserved = "__"

// ServeQueries is [Hub.Serve] for a function that changes nothing. If the offer ends, or its worker is lost, the server keeps
// the calls for the next. Of several offers, only those of the highest epoch get calls. An epoch is above 0.
func (h *Hub) ServeQueries(function string, epoch int64, handle func(*Call)) (stop func()) {
	return h.serve(offer{function: function, epoch: epoch, handle: handle})
}

// Postpone gives back a call of [Hub.ServeQueries], to be tried again in a moment.
func (c *Call) Postpone() { c.Redirect(unserved) }
