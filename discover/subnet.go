package discover

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Subnet is the local port pairs that lead into one subnet.
type Subnet struct {
	// Pairs starts with the one that sees the most of it. Send everything through
	// that one, and its windows are the limit for the whole subnet.
	Pairs []*mad.PortPair
	// Fabric is the scan from the first pair. It is nil after [Subnets].
	Fabric *Fabric
}

// Subnets tells which of the pairs share a subnet, for one request to the subnet
// administrator from each. The subnets are in the order of the pairs.
//
// Separate fabrics repeat each other's LIDs and subnet prefix, so it goes by the
// port GUID of the manager that answers. A subnet that has two masters therefore
// counts as two; [ScanSubnets] needs no manager.
//
// A pair whose link is down, or whose manager does not answer, is in no subnet. It
// is a hole in the [*umad.PartialError] that comes with the others.
func Subnets(ctx context.Context, pairs []*mad.PortPair) ([]Subnet, error) {
	ways := waysIn(ctx, pairs)
	forEach(ways, func(w *wayIn) { w.manager, w.err = w.askManager(ctx) })
	var subnets subnetList
	for _, w := range ways {
		if w.err == nil && !subnets.join(w, func(s *foundSubnet) bool { return s.ways[0].manager == w.manager }) {
			subnets = append(subnets, newSubnet(w, nil))
		}
	}
	return subnets.result(ctx, ways)
}

// ScanSubnets scans each subnet that the pairs lead into, and tells which of them
// share it. The subnets are in the order of the pairs.
//
// A pair that a scan has met needs no scan of its own, so a subnet is scanned once,
// with or without a manager. The scans run one after the other, since only a
// finished one shows that the next is of another subnet. A pair that sends no SMPs,
// such as a virtual function, belongs to the scan that has its port or its manager.
//
// The [*umad.PartialError] has a hole for each pair that is in no subnet, as one whose
// link is down, and for each partial scan, whose own holes are in [Fabric.Err]. A
// pair that such a hole hides is scanned from too. If the two scans meet, or the
// pairs have one manager, the larger scan is kept. Otherwise the pair seems to
// have a subnet of its own.
func ScanSubnets(ctx context.Context, pairs []*mad.PortPair) ([]Subnet, error) {
	ways := waysIn(ctx, pairs)
	var subnets subnetList
	joinScanWith := func(w *wayIn, port umad.GUID) bool {
		return subnets.join(w, func(s *foundSubnet) bool { return s.has(port) })
	}
	var unscanned []*wayIn
	for _, w := range ways {
		if joinScanWith(w, w.port.GUID) {
			continue
		}
		f, err := w.scan(ctx)
		if f == nil {
			w.err = err
			unscanned = append(unscanned, w)
			continue
		}
		subnets = subnets.add(newSubnet(w, f))
	}

	unscanned = slices.DeleteFunc(unscanned, func(w *wayIn) bool { return joinScanWith(w, w.port.GUID) })
	return subnets.joinByManager(ctx, unscanned).result(ctx, ways)
}

// A foundSubnet is a [Subnet] in the making. Its fabric was scanned from its first way.
type foundSubnet struct {
	ways   []*wayIn
	fabric *Fabric
}

func newSubnet(w *wayIn, f *Fabric) *foundSubnet { return &foundSubnet{[]*wayIn{w}, f} }

// has reports whether the scan met a port in the subnet. A node's GUID would not
// do, since the two ports of an adapter can be in different subnets.
func (s *foundSubnet) has(port umad.GUID) bool {
	p := s.fabric.PortByGUID(port)
	return p != nil && (p.Peer != nil || p.Node.IsSwitch())
}

// is reports whether two scans are of one subnet: they have met, or their pairs
// have one manager.
func (s *foundSubnet) is(other *foundSubnet) bool {
	if m := s.ways[0].manager; m != 0 && m == other.ways[0].manager {
		return true
	}
	for p := range s.fabric.Ports() {
		if s.has(p.GUID) && other.has(p.GUID) {
			return true
		}
	}
	return false
}

type subnetList []*foundSubnet

// add adds a scanned subnet. Of those that are one, the larger or else the earlier
// takes in the ways of the other.
func (l subnetList) add(s *foundSubnet) subnetList {
	i := slices.IndexFunc(l, s.is)
	if i < 0 {
		return append(l, s)
	}
	kept, dropped := l[i], s
	if dropped.fabric.Len() > kept.fabric.Len() {
		kept, dropped = dropped, kept
	}
	kept.ways = append(kept.ways, dropped.ways...)
	return slices.Delete(l, i, i+1).add(kept)
}

// joinByManager settles what the scans have left open: whether partial ones are of
// one subnet, and where the pairs belong that could not scan.
func (l subnetList) joinByManager(ctx context.Context, unscanned []*wayIn) (joined subnetList) {
	if len(l) == 0 {
		return l
	}
	doubtful := slices.Clone(unscanned)
	for _, s := range l {
		if s.fabric.Err() != nil && len(l)+len(unscanned) > 1 {
			doubtful = append(doubtful, s.ways[0])
		}
	}
	forEach(doubtful, func(w *wayIn) { w.manager, _ = w.askManager(ctx) }) // each has a hole that says more
	for _, s := range l {
		joined = joined.add(s)
	}
	for _, w := range unscanned {
		if w.manager != 0 {
			joined.join(w, func(s *foundSubnet) bool { return s.has(w.manager) || s.ways[0].manager == w.manager })
		}
	}
	return joined
}

// join adds w to the first subnet that fits, and reports whether there is one.
func (l subnetList) join(w *wayIn, fits func(*foundSubnet) bool) bool {
	i := slices.IndexFunc(l, fits)
	if i >= 0 {
		l[i].ways = append(l[i].ways, w)
		w.err = nil
	}
	return i >= 0
}

// result returns the subnets and the holes, both in the order of the caller's pairs.
func (l subnetList) result(ctx context.Context, ways []*wayIn) ([]Subnet, error) {
	slices.SortFunc(ways, func(a, b *wayIn) int { return cmp.Compare(a.index, b.index) })
	var subnets []Subnet
	var holes []umad.Hole
	for _, w := range ways {
		if w.err != nil {
			holes = append(holes, umad.Hole{What: fmt.Sprint("subnet of ", w.port), Err: w.err})
		}
		i := slices.IndexFunc(l, func(s *foundSubnet) bool { return slices.Contains(s.ways, w) })
		if i < 0 {
			continue
		}
		found := l[i]
		l = slices.Delete(l, i, i+1)
		subnet := Subnet{Fabric: found.fabric}
		for _, member := range found.ways {
			subnet.Pairs = append(subnet.Pairs, member.pair)
		}
		subnets = append(subnets, subnet)
		if f := found.fabric; f != nil && f.Err() != nil {
			holes = append(holes, umad.Hole{What: fmt.Sprint("fabric behind ", found.ways[0].port), Err: f.Err()})
		}
	}
	if len(holes) == 0 {
		return subnets, nil
	}
	return subnets, &umad.PartialError{Result: "list of subnets", Holes: holes, Stopped: ctx.Err()}
}
