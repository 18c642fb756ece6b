package health

import (
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

// PhysicalOptions adjust [Sweeper.Links] and [Sweeper.Chassis].
type PhysicalOptions struct {
	// Ports chooses the ports to read, and with them their nodes; nil is all.
	Ports func(PortID) bool
	// SLs is that of [SweepOptions].
	SLs map[umad.LID]uint8
	// Progress counts nodes. It is called on the goroutine that began the sweep.
	Progress func(done, total int)
}

const (
	errOtherVendor passedOver = "not a Mellanox or NVIDIA device"
	errAggregation passedOver = "a SHARP node, which is a part of its switch"
	errLacking     passedOver = "the device lacks the register"
	errByRoute     passedOver = "it was read by direct route, as its LID is missing or does not answer"
	errNoSuchPort  passedOver = "the registers do not cover this port"
)

// checkVendor returns why n is not asked for the vendor's attributes, or nil.
func checkVendor(n *discover.Node) error {
	switch {
	case n.IsAggregation():
		return errAggregation
	case n.Known.Has(discover.KnownIDs) && !mlx.IsVendor(&n.Info):
		return errOtherVendor
	}
	return nil
}

// chosen returns the numbers of the ports that o chooses, of those behind the
// address of end. For a planarized host they include the planes that were not seen.
func (o *PhysicalOptions) chosen(end *discover.Port) []uint8 {
	var numbers []uint8
	switch n := end.Node; {
	case n.IsSwitch():
		for p := range n.Ports() {
			if p.Number != 0 && (p.Peer == nil || !p.Peer.Node.IsAggregation()) {
				numbers = append(numbers, p.Number)
			}
		}
	case n.Planarized():
		for i := range n.Info.NumPorts {
			numbers = append(numbers, i+1)
		}
	default:
		numbers = []uint8{end.Number}
	}
	return slices.DeleteFunc(numbers, func(number uint8) bool {
		return o.Ports != nil && !o.Ports(PortID{Node: end.Node.GUID, Number: number})
	})
}

// counter returns a function that counts one of total nodes as done.
func (o *PhysicalOptions) counter(total int) func() {
	done := 0
	return func() {
		done++
		if o.Progress != nil {
			o.Progress(min(done, total), total)
		}
	}
}
