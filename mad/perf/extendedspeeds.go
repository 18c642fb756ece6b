package perf

import (
	"context"
	"errors"

	"github.com/go-infiniband/ib/mad"
)

// PortExtendedSpeedsCounters counts the physical errors of a link at FDR or
// above, by physical lane. Where [Capabilities.RSFECActive] holds, the same bytes
// are a [PortExtendedSpeedsCountersRSFEC]; [Client.ExtendedSpeeds] chooses.
//
//mad:attribute class=mad.ClassPerf id=idExtendedSpeeds size=140
type PortExtendedSpeedsCounters struct {
	PortSelect                       uint8      `mad:"8,8"`
	CounterSelect                    uint64     `mad:"64,64"`
	SyncHeaderErrorCounter           uint16     `mad:"128,16"`
	UnknownBlockCounter              uint16     `mad:"144,16"`
	ErrorDetectionCounterLane        [12]uint16 `mad:"160,16,12"`
	FECCorrectableBlockCounterLane   [12]uint32 `mad:"352,32,12"`
	FECUncorrectableBlockCounterLane [12]uint32 `mad:"736,32,12"`
}

// PortExtendedSpeedsCountersRSFEC is [PortExtendedSpeedsCounters] on a link with
// Reed-Solomon forward error correction.
//
//mad:attribute class=mad.ClassPerf id=idExtendedSpeeds name=PortExtendedSpeedsCounters size=152
type PortExtendedSpeedsCountersRSFEC struct {
	PortSelect                       uint8      `mad:"8,8"`
	CounterSelect                    uint64     `mad:"64,64"`
	SyncHeaderErrorCounter           uint16     `mad:"128,16"`
	UnknownBlockCounter              uint16     `mad:"144,16"`
	FECCorrectableSymbolCounterLane  [12]uint32 `mad:"352,32,12"`
	PortFECCorrectableBlockCounter   uint32     `mad:"1120,32"`
	PortFECUncorrectableBlockCounter uint32     `mad:"1152,32"`
	PortFECCorrectedSymbolCounter    uint32     `mad:"1184,32"`
}

// A FECReader reads the error correction of a port. An *smp.Client is one. Its
// error matches [errors.ErrUnsupported] for a node without PortInfoExtended.
type FECReader interface {
	FEC(ctx context.Context, to mad.Addr, port uint8) (mad.PortInfoExtended, error)
}

// ExtendedSpeeds holds a port's physical errors. Exactly one field is set.
type ExtendedSpeeds struct {
	Plain *PortExtendedSpeedsCounters      `json:",omitempty"`
	RSFEC *PortExtendedSpeedsCountersRSFEC `json:",omitempty"`
}

// ExtendedSpeeds reads a port's physical errors in the layout that its link
// uses. Only an SMP can tell which that is, so it asks fec if the node has
// [CapRSFECCounters]. The sum of [AllPorts] is read as the plain layout.
func (c *Client) ExtendedSpeeds(ctx context.Context, agent Agent, port uint8, fec FECReader) (ExtendedSpeeds, error) {
	result := ExtendedSpeeds{Plain: new(PortExtendedSpeedsCounters)}
	var attr mad.Attribute = result.Plain
	if agent.Capabilities.Has(CapRSFECCounters) && port != AllPorts {
		info, err := fec.FEC(ctx, agent.Addr, port)
		if err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, mad.StatusUnsupportedAttribute) {
			return ExtendedSpeeds{}, err
		}
		if agent.Capabilities.RSFECActive(&info) {
			result = ExtendedSpeeds{RSFEC: new(PortExtendedSpeedsCountersRSFEC)}
			attr = result.RSFEC
		}
	}
	if err := c.Get(ctx, agent.Addr, port, attr); err != nil {
		return ExtendedSpeeds{}, err
	}
	return result, nil
}
