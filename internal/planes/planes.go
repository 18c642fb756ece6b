// Package planes holds the rule that tells the planes of one logical port from
// separate ports.
package planes

import "github.com/go-infiniband/ib/speed"

// Evidence gathers what the ports of one adapter show. The zero value has none.
//
// Planes share their addresses, which are port GUIDs or LIDs, whichever the
// caller can see. Where there are no two to compare, a plane shows by its rate:
// XDR on fewer than four lanes.
type Evidence[Address comparable] struct {
	first, last    Address
	addresses      int
	shared, narrow bool
}

// Add takes in a port. Its address and its rate are zero if they are not known.
func (e *Evidence[Address]) Add(address Address, rate speed.Rate) {
	if rate.Speed == speed.XDR && (rate.Width == speed.X1 || rate.Width == speed.X2) {
		e.narrow = true
	}
	var unknown Address
	switch address {
	case unknown:
		return
	case e.first, e.last:
		e.shared = true
	}
	if e.addresses == 0 {
		e.first = address
	}
	e.last = address
	e.addresses++
}

// Certain reports whether the addresses prove that the ports are planes.
func (e *Evidence[Address]) Certain() bool { return e.shared }

// Likely reports whether the ports are to be taken for planes.
func (e *Evidence[Address]) Likely() bool { return e.shared || e.narrow && e.addresses < 2 }
