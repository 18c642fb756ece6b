package perf

import (
	"encoding/binary"
	"fmt"

	"github.com/go-infiniband/ib/mad"
)

// ResetMask returns the mask for [Client.ResetAttribute] that selects every
// counter of attr on a node with these capabilities.
func (c Capabilities) ResetMask(attr mad.Attribute) uint64 {
	switch spec := attr.Spec(); spec.ID {
	case idCounters:
		return narrowMask(c.narrow())
	case idCountersExtended:
		return extendedMask(c.Extended())
	default:
		return 1<<selectWidth(spec) - 1
	}
}

// narrowMask returns the select bits of PortCounters: twelve errors, four
// traffic counters, then XmitWait and QP1Dropped in CounterSelect2.
func narrowMask(s Set) uint64 {
	return uint64(s&basicErrors | (s&basicTraffic)>>XmitBytes<<12 | (s&ErrorCounters)>>XmitWait<<16)
}

// extendedMask returns the select bits of PortCountersExtended: the traffic
// counters, then the errors in CounterSelect2.
func extendedMask(s Set) uint64 {
	return uint64((s&TrafficCounters)>>XmitBytes | (s&ErrorCounters)<<16)
}

// The attributes whose select bits differ from the usual 16.
const (
	idSamplesControl   mad.AttrID = 0x10
	idSamplesResult    mad.AttrID = 0x11
	idCounters         mad.AttrID = 0x12
	idCountersExtended mad.AttrID = 0x1d
	idExtendedSpeeds   mad.AttrID = 0x1f
)

// selectWidth returns how many select bits an attribute has.
func selectWidth(spec mad.Spec) int {
	if spec.Class != mad.ClassPerf {
		return 0
	}
	switch spec.ID {
	case idSamplesControl, idSamplesResult:
		return 0
	case idCounters:
		return 16 + 8
	case idCountersExtended:
		return 16 + 32
	case idExtendedSpeeds:
		return 64
	}
	return 16
}

// A selection is an attribute whose request holds only a port and select bits,
// whatever an earlier reply left in its fields.
type selection struct {
	mad.Attribute
	port  uint8
	mask  uint64
	agent *Agent // nil if nothing is known of the node
}

// CheckReply refuses a reply for another port.
func (s *selection) CheckReply(data []byte) error {
	if spec := s.Spec(); spec.ID == idSamplesResult || spec.ID < idSamplesControl || len(data) < 2 {
		return nil // these name no port
	}
	answered := data[1]
	if answered == s.port || s.agent != nil && s.agent.mayAnswer(s.port, answered) {
		return nil
	}
	return &otherPortError{asked: s.port, answered: answered}
}

// mayAnswer reports whether the node can mean the port that was asked for when
// its reply names another.
func (a Agent) mayAnswer(asked, answered uint8) bool {
	switch {
	case a.Switch || a.Capabilities.Has(CapAllPortSelect) || asked == AllPorts || answered == AllPorts:
		return false
	case asked == 0:
		return true // on an adapter, 0 stands for the port that was addressed
	}
	// Linux's mlx5 driver answers in place of the adapter, as for a virtual
	// function. It claims this one capability, and leaves PortSelect zero.
	return answered == 0 && a.Capabilities == CapExtendedWidth
}

type otherPortError struct{ asked, answered uint8 }

func (e *otherPortError) Error() string {
	return fmt.Sprintf("it is for port %d, not port %d", e.answered, e.asked)
}

func (s *selection) Encode(b []byte) {
	b[1] = s.port
	if s.mask == 0 {
		return
	}
	switch s.Spec().ID {
	case idExtendedSpeeds:
		binary.BigEndian.PutUint64(b[8:], s.mask)
		return
	case idCounters:
		b[18] = byte(s.mask >> 16)
	case idCountersExtended:
		binary.BigEndian.PutUint32(b[4:], uint32(s.mask>>16))
	}
	binary.BigEndian.PutUint16(b[2:], uint16(s.mask))
}
