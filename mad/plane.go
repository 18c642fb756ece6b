package mad

import "context"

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
// names another: the first whose link was up when they were last probed.
func (pp *PortPair) Plane() uint8 { return uint8(pp.plane.Load()) }

// A PlaneState is the true state of one local plane.
type PlaneState struct {
	Plane uint8
	Info  PortInfo
	// Err says why Info could not be read.
	Err error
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
	states := make([]PlaneState, len(pp.smi))
	b := pp.Batch(ctx)
	for i, plane := range pp.Planes() {
		s := &states[i]
		s.Plane = plane
		req := Request{To: ToPath(Path{}).OnPlane(plane), Attr: &s.Info, Modifier: uint32(plane)}
		b.Go(req, func(err error) { s.Err = err })
	}
	b.Wait()
	for i := range states {
		if states[i].IsUp() {
			pp.plane.Store(uint32(states[i].Plane))
			break
		}
	}
	return states, nil
}
