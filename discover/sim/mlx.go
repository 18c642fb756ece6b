package sim

import (
	"context"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/regmad"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// Firmware says how a Mellanox node differs from the default, which has every
// register by every carrier, and routes by its linear forwarding table alone.
type Firmware struct {
	// NoSMP, NoTLV and NoBlocks each take away a carrier of registers: the SMP, and
	// the Set and the Get of the vendor's class. The capabilities say so.
	NoSMP, NoTLV, NoBlocks bool
	// NoIBNumbers refuses a port that is named by [reg.IBNumber].
	NoIBNumbers bool
	// Lacks lists the registers that the node does not have.
	Lacks []reg.ID
	// AdaptiveRouting and PrivateLFTs make a switch say that they are on. They do
	// not change how it forwards.
	AdaptiveRouting, PrivateLFTs bool
}

// SetFirmware replaces what the node's firmware supports and has turned on.
func (n *Node) SetFirmware(firmware Firmware) {
	n.fab.lock()
	defer n.fab.unlock()
	firmware.Lacks = slices.Clone(firmware.Lacks)
	n.ownVendor().Firmware = firmware
}

// mlxState is the vendor agents' part of a [Node].
type mlxState struct {
	Firmware
	edits  []*registerEdit
	space  map[uint32]uint32                 // the words of configuration space that were written
	groups map[uint32]mlx.ConfigCounterGroup // by port

	// These come from evidence, and are zero where it had none.
	version mlx.Version
	psid    mlx.PSID
	sensors []mlx.Sensor
}

// vendor returns the node's state for reading, which takes no memory.
func (n *Node) vendor() mlxState {
	if n.mlx == nil {
		return mlxState{}
	}
	return *n.mlx
}

func (n *Node) ownVendor() *mlxState {
	if n.mlx == nil {
		n.mlx = &mlxState{space: map[uint32]uint32{}, groups: map[uint32]mlx.ConfigCounterGroup{}}
	}
	return n.mlx
}

// hasRegisters reports whether n has registers and the vendor's SMPs.
func (n *Node) hasRegisters() bool {
	return (n.info.VendorID == ouiMellanox || n.info.HasMlnxExtPortInfo()) && !n.isAggregation()
}

func (n *Node) isAggregation() bool {
	return n.sw == nil && (&discover.Node{Type: n.info.NodeType, Description: n.desc.String()}).IsAggregation()
}

// An mlxAgent answers Mellanox's class at a port of arrival.
type mlxAgent Port

func (a *mlxAgent) ServeMAD(_ context.Context, q *mad.Query) (mad.Attribute, error) {
	at, n := (*Port)(a), a.node
	set, firmware := q.Method == mad.MethodSet, n.vendor().Firmware
	switch {
	case !set && q.Method != mad.MethodGet:
		return nil, mad.StatusUnsupportedMethod
	case q.AttrID == regmad.AttrBlock && !set && !firmware.NoBlocks && n.hasRegisters():
		return at.serveBlock(q)
	case q.AttrID == regmad.AttrTLV && set && !firmware.NoTLV && n.hasRegisters():
		var tlv regmad.TLV
		if err := q.Decode(&tlv); err != nil {
			return nil, err
		}
		at.serveTLV(&tlv)
		return &tlv, nil
	case asks[mad.ClassPortInfo](q) && !set:
		return &mad.ClassPortInfo{BaseVersion: 1, ClassVersion: mlx.Class.Version(), RespTimeValue: 18}, nil
	case asks[mlx.GeneralInfo](q) && !set:
		info := &mlx.ExtendedGeneralInfo{Registers: !firmware.NoBlocks && n.hasRegisters()}
		info.GeneralInfo.Decode(at.generalInfo())
		return info, nil
	case asks[mlx.ConfigSpaceAccess](q):
		words := mad.Raw{Attr: new(mlx.ConfigSpaceAccess).Spec()}
		if err := q.Decode(&words); err != nil {
			return nil, err
		}
		if status := n.accessSpace(q.Modifier, set, words.Data); status != 0 {
			return nil, status
		}
		return &words, nil
	case asks[mlx.CounterGroupInfo](q) && !set, asks[mlx.ConfigCounterGroup](q):
		return n.counterGroups(q)
	}
	return nil, mad.StatusUnsupportedAttribute
}

// The vendor's attributes of subnet management, beside [regmad.AttrTLV].
const (
	attrPrivateLFTInfo mad.AttrID = 0xff10
	attrGeneralInfo    mad.AttrID = 0xff17
	attrARInfo         mad.AttrID = 0xff20
	attrConfigSpace    mad.AttrID = 0xff50
)

// vendorSMP serves the attributes that the standard does not define.
func (r *smpRequest) vendorSMP(id mad.AttrID) mad.Status {
	n := r.at.node
	firmware := n.vendor().Firmware
	switch {
	case !n.hasRegisters():
		return mad.StatusUnsupportedAttribute
	case id == regmad.AttrTLV && r.set && !firmware.NoSMP:
		tlv := regmad.TLV{SMP: true}
		tlv.Decode(r.data)
		r.at.serveTLV(&tlv)
		tlv.Encode(r.blank())
	case id == attrConfigSpace:
		const afterKey = 8
		return n.accessSpace(r.modifier, r.set, r.data[afterKey:])
	case id == attrGeneralInfo && !r.set:
		return r.generalInfo()
	case id == attrARInfo && !r.set && n.sw != nil:
		(&mlx.ARInfo{Enabled: firmware.AdaptiveRouting}).Encode(r.blank())
	case id == attrPrivateLFTInfo && !r.set && n.sw != nil:
		var info mlx.PrivateLFTInfo
		if firmware.PrivateLFTs {
			info.ActiveMode = 1
		}
		info.Encode(r.blank())
	default:
		return mad.StatusUnsupportedAttribute
	}
	return 0
}

func (r *smpRequest) generalInfo() mad.Status {
	// The modifiers count the parts of MGIR: hardware, firmware and software.
	starts := [...]int{0, 32, 96, 128}
	n, isSwitch := r.at.node, r.at.node.sw != nil
	switch m := r.modifier; {
	case m < uint32(len(starts)-1):
		copy(r.blank(), r.at.generalInfo()[starts[m]:starts[m+1]])
	case m == mlx.SMPCapabilitiesModifier:
		caps := mlx.SMPCapabilities{Registers: !n.vendor().NoSMP, AdaptiveRouting: isSwitch, AdaptiveRouting1: isSwitch, PrivateLFT: isSwitch}
		caps.Encode(r.blank())
	default:
		return mad.StatusInvalidValue
	}
	return 0
}

// generalInfo returns MGIR, whose layout both forms of GeneralInfo share. They
// have it even where the register is lacking.
func (p *Port) generalInfo() []byte {
	read := registerRead{at: p, id: idMGIR, data: make([]byte, registerSize)}
	read.fill()
	read.edit()
	return read.data
}

func (n *Node) counterGroups(q *mad.Query) (mad.Attribute, error) {
	if q.Modifier >= uint32(len(n.ports)) {
		return nil, mad.StatusInvalidValue
	}
	if asks[mlx.CounterGroupInfo](q) {
		return &mlx.CounterGroupInfo{Groups: 2, Masks: [2]uint32{
			1<<mlx.XmitDataSL0To7 | 1<<mlx.XmitDataSL8To15 | 1<<mlx.RcvDataSL0To7,
			1<<mlx.XmitDataSL8To15 | 1<<mlx.RcvDataSL0To7 | 1<<mlx.RcvDataSL8To15,
		}}, nil
	}
	groups, changed := n.vendor().groups[q.Modifier]
	if !changed {
		groups = mlx.ConfigCounterGroup{Group0: mlx.XmitDataSL0To7, Group1: mlx.XmitDataSL8To15}
	}
	if q.Method == mad.MethodSet {
		err := q.Decode(&groups)
		if err != nil || groups.Check() != nil {
			return nil, mad.StatusInvalidValue
		}
		n.ownVendor().groups[q.Modifier] = groups
	}
	return &groups, nil
}
