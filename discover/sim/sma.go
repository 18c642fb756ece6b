package sim

import (
	"encoding/binary"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
)

// The attributes of subnet management.
const (
	attrNodeDescription  mad.AttrID = 0x0010
	attrNodeInfo         mad.AttrID = 0x0011
	attrSwitchInfo       mad.AttrID = 0x0012
	attrGUIDInfo         mad.AttrID = 0x0014
	attrPortInfo         mad.AttrID = 0x0015
	attrPKeyTable        mad.AttrID = 0x0016
	attrSLToVLTable      mad.AttrID = 0x0017
	attrVLArbitration    mad.AttrID = 0x0018
	attrLFT              mad.AttrID = 0x0019
	attrMFT              mad.AttrID = 0x001b
	attrSMInfo           mad.AttrID = 0x0020
	attrPortInfoExtended mad.AttrID = 0x0033
	attrPortStateTable   mad.AttrID = 0x0034
	attrMlnxExtPortInfo  mad.AttrID = 0xff90
)

// A verdict is what the subnet management agent does with an SMP.
type verdict uint8

const (
	answered verdict = iota
	refused          // for want of an answer
	wrongKey         // refused for its M_Key
	passed           // on to the programs of the node
)

// An smpRequest is a Get or a Set. The agent answers in place.
type smpRequest struct {
	at       *Port // the port of arrival
	set      bool
	modifier uint32
	data     []byte
	hideKey  bool
	unknown  bool // the simulator was not told the answer, so it gives none
}

// blank returns the data, zeroed for the answer.
func (r *smpRequest) blank() []byte {
	clear(r.data)
	return r.data
}

// port returns the port that a modifier names, or nil. On an adapter, 0 names
// the port of arrival.
func (r *smpRequest) port(number uint32) *Port {
	if uint8(number) == 0 && r.at.node.sw == nil {
		return r.at
	}
	return r.at.node.port(uint8(number))
}

// serveSMP is the subnet management agent, for a request that arrived at p.
func (p *Port) serveSMP(fr *frame) (mad.Status, verdict) {
	method := fr.method()
	switch {
	case method == mad.MethodTrap:
		return 0, passed
	case fr.data[wire.VersionOffset] != 1:
		return mad.StatusBadVersion, answered
	case method != mad.MethodGet && method != mad.MethodSet:
		return mad.StatusUnsupportedMethod, answered
	}
	r := smpRequest{
		at:       p,
		set:      method == mad.MethodSet,
		modifier: binary.BigEndian.Uint32(fr.data[wire.ModifierOffset:]),
		data:     fr.data[wire.SMPDataOffset:][:wire.SMPDataSize],
	}
	if !p.end().checkMKey(fr, &r) {
		return 0, wrongKey
	}
	id := mad.AttrID(binary.BigEndian.Uint16(fr.data[wire.AttrOffset:]))
	if id == attrSMInfo && p.manager() == nil {
		return 0, passed
	}
	status := r.serve(id)
	if r.unknown {
		return 0, refused
	}
	return status, answered
}

// get reads an attribute as a Get that arrived at p with the right M_Key would,
// and reports whether the node has it.
func (p *Port) get(attr mad.Attribute, modifier uint32) bool {
	r := smpRequest{at: p, modifier: modifier, data: make([]byte, wire.SMPDataSize)}
	if r.serve(attr.Spec().ID) != 0 || r.unknown {
		return false
	}
	attr.Decode(r.data)
	return true
}

func (r *smpRequest) serve(id mad.AttrID) mad.Status {
	n := r.at.node
	switch id {
	case attrNodeInfo:
		if !r.set {
			info := r.at.nodeInfo()
			info.Encode(r.blank())
			return 0
		}
	case attrNodeDescription:
		if r.set && !r.at.end().info.CapabilityMask2.Has(mad.Cap2SetNodeDescription) {
			break
		}
		if r.set {
			n.desc.Decode(r.data)
		}
		n.desc.Encode(r.data)
		return 0
	case attrPortInfo:
		return r.portInfo()
	case attrPortInfoExtended:
		return r.portInfoExtended()
	case attrMlnxExtPortInfo:
		return r.mlnxExtPortInfo()
	case attrGUIDInfo:
		return r.guidInfo()
	case attrPKeyTable:
		return r.pkeyTable()
	case attrSLToVLTable:
		return r.slToVLTable()
	case attrVLArbitration:
		return r.vlArbitrationTable()
	case attrSMInfo:
		if sm := r.at.manager(); sm != nil {
			return sm.serve(r)
		}
	}
	if n.sw != nil {
		switch id {
		case attrSwitchInfo:
			return r.switchInfo()
		case attrPortStateTable:
			return r.portStateTable()
		case attrLFT:
			return r.linearForwardingTable()
		case attrMFT:
			return r.multicastForwardingTable()
		}
	}
	return r.vendorSMP(id)
}
