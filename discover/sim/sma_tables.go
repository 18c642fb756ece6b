package sim

import (
	"slices"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// portTables holds what has been written to a port's tables.
type portTables struct {
	pkeys       []umad.PKey               // without the empty slots at the end
	guids       map[int]umad.GUID         // by index, from 1
	slToVL      map[uint8]mad.SLToVLTable // by input port
	arbitration map[uint32]mad.VLArbitrationTable
	fecDisabled [4]uint16 // from FDR to NDR
}

func (p *Port) ownTables() *portTables {
	if p.tables == nil {
		p.tables = &portTables{
			pkeys:       []umad.PKey{umad.DefaultPKey},
			guids:       map[int]umad.GUID{},
			slToVL:      map[uint8]mad.SLToVLTable{},
			arbitration: map[uint32]mad.VLArbitrationTable{},
		}
	}
	return p.tables
}

// pkeyPort returns the port that holds the P_Keys of p.
func (p *Port) pkeyPort() *Port {
	if p.node.planarized {
		return p.end()
	}
	return p
}

// pkeys returns the start of the P_Key table, not to be changed. The rest is empty.
func (p *Port) pkeys() []umad.PKey {
	if t := p.pkeyPort().tables; t != nil {
		return t.pkeys
	}
	return p.node.fab.defaultPKeys[:]
}

func (p *Port) pkeyCap() int {
	if p.isEnd() {
		return int(p.node.info.PartitionCap)
	}
	return int(p.node.sw.info.PartitionEnforcementCap)
}

// guidAt returns an entry of an end port's GUID table, or zero.
func (p *Port) guidAt(index int) umad.GUID {
	switch {
	case index == 0:
		return p.guid
	case p.tables == nil:
		return 0
	}
	return p.tables.guids[index]
}

func (r *smpRequest) guidInfo() mad.Status {
	var block mad.GUIDInfo
	end := r.at.end()
	size := int(end.info.GUIDCap)
	if int64(r.modifier)*int64(len(block.GUIDs)) >= int64(size) {
		return mad.StatusInvalidValue
	}
	block.Decode(r.data)
	for i, guid := range block.GUIDs {
		index := int(r.modifier)*len(block.GUIDs) + i
		if r.set && index > 0 && index < size {
			end.ownTables().guids[index] = guid
		}
		block.GUIDs[i] = end.guidAt(index)
	}
	block.Encode(r.data)
	return 0
}

// tablePort returns the port whose table is meant. An adapter ignores the number.
func (r *smpRequest) tablePort(number uint32) *Port {
	if r.at.node.sw == nil {
		return r.at
	}
	return r.port(number)
}

func (r *smpRequest) pkeyTable() mad.Status {
	var block mad.PKeyTable
	p, first := r.tablePort(r.modifier>>16), int(r.modifier&0xffff)*len(block.PKeys)
	if p == nil || first >= p.pkeyCap() {
		return mad.StatusInvalidValue
	}
	if r.set {
		block.Decode(r.data)
		t, end := p.pkeyPort().ownTables(), min(first+len(block.PKeys), p.pkeyCap())
		t.pkeys = append(t.pkeys, make([]umad.PKey, max(0, end-len(t.pkeys)))...)
		copy(t.pkeys[first:end], block.PKeys[:])
		block = mad.PKeyTable{}
	}
	keys := p.pkeys()
	copy(block.PKeys[:], keys[min(first, len(keys)):])
	block.Encode(r.data)
	return 0
}

func (r *smpRequest) slToVLTable() mad.Status {
	in, out := r.tablePort(r.modifier>>8), r.tablePort(r.modifier)
	if in == nil || out == nil {
		return mad.StatusInvalidValue
	}
	var table mad.SLToVLTable
	if r.set {
		table.Decode(r.data)
		out.ownTables().slToVL[in.number] = table
	}
	written := false
	if out.tables != nil {
		table, written = out.tables.slToVL[in.number]
	}
	if !written {
		for sl := range table.VLs {
			table.VLs[sl] = uint8(sl % max(1, out.info.OperationalVLs.Count()))
		}
	}
	table.Encode(r.blank())
	return 0
}

func (r *smpRequest) vlArbitrationTable() mad.Status {
	var table mad.VLArbitrationTable
	p, block := r.tablePort(r.modifier), r.modifier>>16
	if p == nil || block < 1 || block > 4 {
		return mad.StatusInvalidValue
	}
	low, size := block <= 2, int(p.info.VLArbitrationHighCap)
	if low {
		size = int(p.info.VLArbitrationLowCap)
	}
	if block%2 == 0 {
		size -= len(table.Entries)
	}
	size = min(size, len(table.Entries))
	if size <= 0 {
		return mad.StatusInvalidValue
	}
	if r.set {
		table.Decode(r.data)
		clear(table.Entries[size:])
		p.ownTables().arbitration[block] = table
	}
	written := false
	if p.tables != nil {
		table, written = p.tables.arbitration[block]
	}
	if !written {
		// Lane 0 has the high priority, and the others share the low.
		for i := range size {
			table.Entries[i].VL = uint8(i % 15)
			if low == (i > 0) {
				table.Entries[i].Weight = 4
			}
		}
	}
	table.Encode(r.blank())
	return 0
}

func (r *smpRequest) switchInfo() mad.Status {
	have := &r.at.node.sw.info
	var status mad.Status
	var want mad.SwitchInfo
	want.Decode(r.data)
	switch {
	case !r.set:
	case uint16(want.LinearFDBTop) >= have.LinearFDBCap && want.LinearFDBTop != have.LinearFDBTop:
		status = mad.StatusInvalidValue
	default:
		have.LinearFDBTop, have.MulticastFDBTop = want.LinearFDBTop, want.MulticastFDBTop
		have.DefaultPort, have.LifeTimeValue = want.DefaultPort, want.LifeTimeValue
		have.DefaultMulticastPrimaryPort = want.DefaultMulticastPrimaryPort
		have.DefaultMulticastNotPrimaryPort = want.DefaultMulticastNotPrimaryPort
		have.PortStateChange = have.PortStateChange && !want.PortStateChange
	}
	have.Encode(r.blank())
	return status
}

func (r *smpRequest) linearForwardingTable() mad.Status {
	n := r.at.node
	first := int64(r.modifier) * wire.SMPDataSize
	if first >= int64(n.sw.info.LinearFDBCap) {
		return mad.StatusInvalidValue
	}
	if r.set {
		copy(n.ownLFT(umad.LID(first + wire.SMPDataSize - 1))[first:], r.data)
		clear(n.sw.unreadFrom(int(first), wire.SMPDataSize))
	}
	r.unknown = slices.Contains(n.sw.unreadFrom(int(first), wire.SMPDataSize), true)
	for i := range r.data {
		r.data[i] = n.entry(umad.LID(int(first) + i))
	}
	return 0
}

func (r *smpRequest) multicastForwardingTable() mad.Status {
	var block mad.MulticastForwardingTable
	n := r.at.node
	position, first := int(r.modifier>>28), int(r.modifier&0x1ff)*len(block.PortMasks)
	if 16*position >= len(n.ports) || first >= int(n.sw.info.MulticastFDBCap) {
		return mad.StatusInvalidValue
	}
	present := uint16(1<<min(16, len(n.ports)-16*position) - 1)
	block.Decode(r.data)
	for i, want := range block.PortMasks {
		mlid := umad.MinMulticastLID + umad.LID(first+i)
		if r.set && (want != 0 || n.sw.mft[mlid] != nil) {
			n.sw.mask(mlid)[position] = want & present
		}
		block.PortMasks[i] = 0
		if mask := n.sw.mft[mlid]; mask != nil {
			block.PortMasks[i] = mask[position]
		}
	}
	block.Encode(r.data)
	return 0
}
