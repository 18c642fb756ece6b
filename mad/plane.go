package mad

import (
	"context"
	"slices"
)

// Planes returns the local ports that SMPs can leave by: each open plane of a
// planarized pair, or the one port of a classic pair. It is empty if the pair
// has no SMI device.
func (pp *PortPair) Planes() []uint8 {
	planes := make([]uint8, len(pp.smi))
	for i, l := range pp.smi {
		planes[i] = l.port.Number
	}
	return planes
}

// Plane returns the one of [PortPair.Planes] that an address uses unless it
// names another: the first whose link was up when they were last probed. The
// first request that needs to know probes them; until then it is the first plane.
func (pp *PortPair) Plane() uint8 { return uint8(pp.plane.Load()) }

// A PlaneState is the true state of one local plane.
//
//ib:json errors
type PlaneState struct {
	Plane uint8
	Info  PortInfo
	// Err says why Info could not be read.
	Err error `json:",omitempty"`
}

// IsUp reports whether the plane's link carries SMPs.
func (s *PlaneState) IsUp() bool { return s.Err == nil && s.Info.PortState.IsUp() }

// ProbePlanes asks each of [PortPair.Planes] for its PortInfo, without touching
// the fabric. Sysfs cannot tell this: there every plane repeats the state of the
// whole port. The first plane whose link is up becomes the default.
//
// The error is for a pair that cannot send SMPs at all.
func (pp *PortPair) ProbePlanes(ctx context.Context) ([]PlaneState, error) {
	if pp.smiErr != nil {
		return nil, pp.smiErr
	}
	var states []PlaneState
	b := pp.Batch(ctx)
	b.probePlanes(func(probed []PlaneState) { states = probed })
	b.Wait()
	return states, nil
}

func (b *Batch) probePlanes(done func([]PlaneState)) {
	pp := b.pp
	states := make([]PlaneState, len(pp.smi))
	waiting := len(states)
	for i, plane := range pp.Planes() {
		s := &states[i]
		s.Plane = plane
		b.share(Request{To: ToPath(Path{}).OnPlane(plane), Attr: &s.Info, Modifier: uint32(plane)}, func(err error) {
			s.Err = err
			waiting--
			if waiting > 0 {
				return
			}
			if up := slices.IndexFunc(states, func(s PlaneState) bool { return s.IsUp() }); up >= 0 {
				pp.plane.Store(uint32(states[up].Plane))
			}
			if b.ctx.Err() == nil {
				pp.probed.Store(true)
			}
			done(states)
		})
	}
}

// knowsPlane reports whether the default plane has been chosen.
func (pp *PortPair) knowsPlane() bool { return len(pp.smi) < 2 || pp.probed.Load() }

// withPlane calls then once the default plane has been chosen.
func (b *Batch) withPlane(then func()) {
	if b.pp.knowsPlane() {
		then()
	} else {
		b.probePlanes(func([]PlaneState) { then() })
	}
}
