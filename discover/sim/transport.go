package sim

import (
	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// send carries a frame that a program or an agent on the port from has written.
func (f *Fabric) send(from *Port, fr *frame) fate {
	if fr.isResponse() {
		if len(f.rules) > 0 {
			return f.sendFaulty(from, fr)
		}
	} else {
		f.counts.add(fr)
	}
	return f.transmit(from, fr)
}

// transmit carries a frame to its destination, which may answer in turn.
func (f *Fabric) transmit(from *Port, fr *frame) fate {
	if from.node.silent() || fr.dqp != fr.sqp {
		return settled
	}
	if from.node.planarized && fr.isLIDRoutedSMP() && !fr.raised {
		return settled
	}
	var at *Port
	if fr.isDirected() {
		at = f.followDirected(from, fr)
	} else {
		at = f.followLID(from, fr)
	}
	if at == nil {
		return settled
	}
	return f.deliver(at, fr)
}

// followLID returns the port at which a LID-routed frame arrives, or nil. An
// aggregated port uses the first plane that gets it there.
func (f *Fabric) followLID(from *Port, fr *frame) *Port {
	if from.node.sw != nil {
		if from.owns(fr.dlid) {
			return from.end()
		}
		return f.forward(from.end(), fr)
	}
	if !fr.isSMP() || fr.raised {
		from = from.end()
	}
	for link := range from.links() {
		var at *Port
		switch {
		case !link.carries(fr):
		case link.owns(fr.dlid):
			at = link
		default:
			at = f.forward(link.pass(fr), fr)
		}
		if at != nil || fr.dropped {
			return at
		}
	}
	return nil
}

// forward takes a frame that has entered a port on through the forwarding tables.
func (f *Fabric) forward(in *Port, fr *frame) *Port {
	for range 4 * mad.MaxHops { // bounds a loop, as the packet lifetime does
		switch {
		case in == nil:
			return nil
		case fr.dlid == umad.PermissiveLID && fr.isSMP():
			return in
		case in.node.sw == nil:
			if !in.owns(fr.dlid) {
				return nil
			}
			return in
		}
		number := in.forwards(fr.dlid)
		if number == 0 && in.owns(fr.dlid) {
			return in
		}
		out := in.node.port(number)
		if number == smp.NoPort || number == 0 || out == nil || f.dropsInTransit(in.node, fr) {
			return nil
		}
		in = out.pass(fr)
	}
	return nil
}

func (p *Port) carries(fr *frame) bool {
	if fr.isSMP() {
		return p.info.PortState.IsUp()
	}
	return p.info.PortState >= umad.StateActive
}

// pass returns the port at which a frame sent on p arrives, or nil.
func (p *Port) pass(fr *frame) *Port {
	q := p.across()
	if q == nil || !p.carries(fr) || !fr.isSMP() && q.info.PortState < umad.StateArmed {
		return nil
	}
	return q
}

// followDirected returns the port at which a directed SMP arrives, or nil. It
// fills in the return path, and moves the hop pointer from 0 to one past the
// hop count, or back.
func (f *Fabric) followDirected(at *Port, fr *frame) *Port {
	count := int(fr.data[wire.HopCountOffset])
	ptr, step, path := 0, 1, fr.data[wire.PathOffset:]
	if fr.returning() {
		ptr, step, path = count+1, -1, fr.data[wire.ReturnPathOffset:]
	}
	if count > mad.MaxHops || int(fr.data[wire.HopPtrOffset]) != ptr {
		return nil
	}
	first, last := fr.drLIDs()
	if first != umad.PermissiveLID {
		at = f.followLID(at, fr)
		if at == nil || at.node.sw == nil && count > 0 {
			return nil
		}
	} else if count > 0 && fr.dlid != umad.PermissiveLID {
		return nil
	}
	for hop := range count {
		ptr += step
		out := at.node.port(path[ptr])
		if out == nil || at.node.sw == nil && (hop > 0 || out != at) || hop > 0 && f.dropsInTransit(at.node, fr) {
			return nil
		}
		at = out.pass(fr)
		if at == nil {
			return nil
		}
		if step > 0 {
			fr.data[wire.ReturnPathOffset+ptr] = at.number
		}
	}
	fr.data[wire.HopPtrOffset] = uint8(ptr + step)
	if last == umad.PermissiveLID {
		fr.slid, fr.dlid = last, last
		return at
	}
	if at.node.sw == nil {
		return nil
	}
	fr.slid, fr.dlid = at.end().info.LID, last
	return f.followLID(at, fr)
}
