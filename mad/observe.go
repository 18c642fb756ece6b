package mad

import "time"

// An Exchange describes one finished request to [Config.Observer]. It holds no
// key and no data.
type Exchange struct {
	// Device is the local device that the request left by, or would have.
	Device string
	// Plane is that of an SMP on a planarized pair, and otherwise zero.
	Plane    uint8
	Class    Class
	Method   Method
	Attr     string // the attribute's name
	Modifier uint32
	To       Addr
	// Attempts counts the MADs that were sent. It is zero for a refused request.
	Attempts int
	// RoundTrip is the time from the first attempt to the reply or the failure,
	// without the wait for a slot in the window.
	RoundTrip time.Duration
	// Err is nil, or the request's [*OpError].
	Err error
}

func (c *call) exchange(err error) Exchange {
	x := Exchange{
		Device: c.device(), Class: c.Class, Method: c.Method, Attr: c.attrName(), Modifier: c.Modifier,
		To: c.To, Attempts: c.sent, Err: err,
	}
	if c.sent > 0 {
		x.RoundTrip = c.ended.Sub(c.began)
	}
	if c.lane != nil && c.Class.isSMP() && c.batch.pp.pair.Planarized() {
		x.Plane = c.lane.port.Number
	}
	return x
}
