package umad

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// A Pair is the ports through which one local endpoint sends management
// traffic.
type Pair struct {
	// GSI carries every class but subnet management.
	GSI Port
	// SMI carries subnet management. It is the GSI port itself on a classic
	// adapter, and one port for each plane, in order, on a planarized one. It
	// is empty on a virtual function, and until a planarized adapter's SMI
	// device is created.
	SMI []Port
}

// Planarized reports whether p is an aggregate of planes. Without its SMI
// device, sysfs shows that only as an XDR port that has no SMI of its own.
func (p Pair) Planarized() bool {
	if len(p.SMI) == 0 {
		return p.GSI.ReportedRate.IsXDR()
	}
	return p.SMI[0].Device != p.GSI.Device
}

// CheckSMI returns nil if p can send subnet management packets, and otherwise
// an [ErrNoSMI] that says what to do.
func (p Pair) CheckSMI() error {
	if len(p.SMI) > 0 {
		return nil
	}
	// The operator may have only iproute2. A name may have 15 characters, and
	// parents differ at their ends.
	parent := p.GSI.Device
	create := fmt.Sprintf(`create its SMI device as root, with this SDK's "ibstat --create-smi %s" or with "rdma dev add smi-%s type SMI parent %[1]s"`,
		parent, parent[max(len(parent)-11, 0):])
	if p.Planarized() {
		return fmt.Errorf("%w on %v: %s", ErrNoSMI, p.GSI, create)
	}
	return fmt.Errorf("%w on %v: if it is a virtual function, use the physical one; if it is planarized, %s", ErrNoSMI, p.GSI, create)
}

// Pairs returns a pair for each InfiniBand port, in the natural order of the
// GSI devices. It leaves out ports of other kinds, and ports without a GUID.
// With a [*PartialError] some ports could not be read, so a pair may be missing,
// or lack planes.
func (h *Host) Pairs() ([]Pair, error) {
	c, err := h.census()
	if err != nil {
		return nil, err
	}
	pairs := h.pair(c.ports)
	return pairs, Partial("list of pairs", slices.Concat(c.holes(Selector{}, nil), pairHoles(pairs))...)
}

func pairHoles(pairs []Pair) (holes []Hole) {
	for _, p := range pairs {
		holes = append(holes, p.GSI.holes()...)
		if p.Planarized() {
			for _, plane := range p.SMI {
				holes = append(holes, plane.holes()...)
			}
		}
	}
	return holes
}

func (h *Host) unfit(p Port) string {
	switch {
	case p.LinkLayer != LinkInfiniBand && p.Absent[FileLinkLayer] == nil:
		return fmt.Sprintf("has link layer %s", p.LinkLayer)
	case p.NodeType > NodeRouter:
		return fmt.Sprintf("has node type %v", p.NodeType)
	case h.isOmniPath(p.Device):
		return "is Omni-Path"
	case p.GUID == 0 && len(p.holes()) == 0:
		return "has no port GUID"
	}
	return ""
}

// pair queries identified ports and groups them. An aggregated port and its
// planes share their GUIDs; names and umad numbers tell nothing.
func (h *Host) pair(identified []Port) []Pair {
	type identity struct{ node, port GUID }
	ports := make([]Port, len(identified))
	withSMI := map[identity][]Port{}
	for i, p := range identified {
		ports[i] = h.query(p)
		if id := (identity{p.NodeGUID, p.GUID}); h.hasSMI(ports[i]) {
			withSMI[id] = append(withSMI[id], ports[i])
		}
	}

	smiOf := map[portID][]Port{}
	isPlane := map[portID]bool{}
	for _, p := range ports {
		if h.hasSMI(p) {
			smiOf[p.id()] = []Port{p}
			continue
		}
		for _, q := range withSMI[identity{p.NodeGUID, p.GUID}] {
			if planes := smiOf[p.id()]; q.Device != p.Device && (planes == nil || planes[0].Device == q.Device) {
				smiOf[p.id()] = append(planes, q)
				isPlane[q.id()] = true
			}
		}
	}

	var pairs []Pair
	for _, p := range ports {
		// Ports of one device that share a GUID are planes, and have no GSI,
		// even when their parent is hidden.
		sibling := func(q Port) bool { return q.Device == p.Device && q.Number != p.Number }
		if !isPlane[p.id()] && !slices.ContainsFunc(withSMI[identity{p.NodeGUID, p.GUID}], sibling) {
			pairs = append(pairs, Pair{GSI: p, SMI: smiOf[p.id()]})
		}
	}
	return pairs
}

// hasSMI reports whether p has queue pair 0. If the capability mask is absent,
// the issm device tells: the kernel creates one only beside a queue pair 0.
func (h *Host) hasSMI(p Port) bool {
	if p.Absent[FileCapabilityMask] == nil {
		return !p.CapabilityMask.Has(CapSMDisabled)
	}
	n, ok := strings.CutPrefix(p.UMAD, "umad")
	return ok && h.exists(path.Join(madClass, "issm"+n))
}
