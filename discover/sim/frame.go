package sim

import (
	"encoding/binary"
	"slices"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A frame is a MAD on its way.
type frame struct {
	data       []byte // at least a MAD, unless whole
	whole      bool   // data is all of an RMPP transfer
	slid, dlid umad.LID
	sqp, dqp   uint32
	sl         uint8
	pkey       umad.PKey
	grh        umad.GRH // with the destination's GID
	sgid       umad.GID

	asked   mad.Method // in a response: the method that it answers
	raised  bool       // a trap of a simulated node
	local   bool       // an SMP of no hops, which never reaches a link
	dropped bool       // by a rule, in transit
	// tamper changes a response as it arrives, so that the damage cannot
	// decide whether it does.
	tamper func(mad.Message)
}

// A fate is what the sender of a request can expect once it has been carried
// as far as it goes at once.
type fate uint8

const (
	settled  fate = iota // answered or lost: nothing more will come of it
	held                 // a program or a delay has it, and may yet answer
	ignored              // an SMP of no hops that nobody handles
	rejected             // an SMP of no hops with a wrong M_Key, which fails its write
)

// newFrame addresses a copy of data as the port from would.
func newFrame(from *Port, to umad.Address, data []byte, whole bool) *frame {
	end := from.end()
	fr := &frame{
		whole: whole,
		slid:  end.info.LID | umad.LID(to.PathBits)&(1<<end.info.LMC-1), dlid: to.LID,
		dqp: to.QP, sl: to.SL & 15, grh: to.GRH,
	}
	if whole {
		fr.data = slices.Clone(data)
	} else {
		fr.data = make([]byte, umad.MADSize)
		copy(fr.data, data)
	}
	if keys := end.pkeys(); int(to.PKeyIndex) < len(keys) {
		fr.pkey = keys[to.PKeyIndex]
	}
	if !fr.isSMP() {
		fr.sqp = 1
	}
	if fr.hasGRH() {
		fr.sgid = umad.NewGID(end.info.GIDPrefix, end.guidAt(int(to.GRH.GIDIndex)))
	}
	fr.asked = fr.method() &^ wire.ResponseBit
	fr.local = fr.isDirected() && fr.data[wire.HopCountOffset] == 0 && fr.startsDirected()
	return fr
}

func (fr *frame) clone() *frame {
	c := *fr
	c.data = slices.Clone(fr.data)
	return &c
}

func (fr *frame) class() uint8       { return fr.data[wire.ClassOffset] }
func (fr *frame) method() mad.Method { return mad.Method(fr.data[wire.MethodOffset]) }
func (fr *frame) tid() uint64        { return binary.BigEndian.Uint64(fr.data[wire.TIDOffset:]) }
func (fr *frame) isDirected() bool   { return fr.class() == wire.ClassDirected }
func (fr *frame) isSMP() bool        { return wire.IsSMP(fr.class()) }
func (fr *frame) hasGRH() bool       { return fr.grh != umad.GRH{} }
func (fr *frame) returning() bool    { return fr.data[wire.StatusOffset]&(wire.DirectionBit>>8) != 0 }

func (fr *frame) isResponse() bool { return wire.IsResponse(fr.data) }

// drLIDs returns the DrSLID and DrDLID of a directed SMP in the order of its
// travel. Each is permissive unless that end is LID-routed.
func (fr *frame) drLIDs() (from, to umad.LID) {
	from = umad.LID(binary.BigEndian.Uint16(fr.data[wire.DrSLIDOffset:]))
	to = umad.LID(binary.BigEndian.Uint16(fr.data[wire.DrDLIDOffset:]))
	if fr.returning() {
		return to, from
	}
	return from, to
}

func (fr *frame) startsDirected() bool {
	from, _ := fr.drLIDs()
	return from == umad.PermissiveLID
}

// isLIDRoutedSMP reports whether fr is an SMP that goes any part of its way by LID.
func (fr *frame) isLIDRoutedSMP() bool {
	if !fr.isDirected() {
		return fr.isSMP()
	}
	from, to := fr.drLIDs()
	return from != umad.PermissiveLID || to != umad.PermissiveLID
}

// isFor reports whether the GRH of fr, if it has one, names the port at. The
// subnet administrator's well-known GUID stays with the port that last had one.
func (fr *frame) isFor(at *Port) bool {
	const saGUID = 0x0200000000000002
	end, guid := at.end(), fr.grh.GID.GUID()
	if !fr.hasGRH() || guid == saGUID && end.owns(end.info.MasterSMLID) {
		return true
	}
	_, ok := end.guidIndex(guid)
	return ok
}

// guidIndex finds a GUID in the table of an end port.
func (p *Port) guidIndex(guid umad.GUID) (uint8, bool) {
	for i := range p.info.GUIDCap {
		if guid != 0 && p.guidAt(int(i)) == guid {
			return i, true
		}
	}
	return 0, guid == p.guid
}

// source returns the sender of fr as a program on the port at sees it, and
// false if the P_Key keeps fr out.
func (fr *frame) source(at *Port) (umad.Address, bool) {
	end := at.end()
	from := umad.Address{LID: fr.slid, QP: fr.sqp, SL: fr.sl}
	if fr.dlid != umad.PermissiveLID {
		from.PathBits = uint8(fr.dlid & (1<<end.info.LMC - 1))
	}
	if fr.hasGRH() {
		from.GRH = fr.grh
		from.GRH.GID = fr.sgid
		from.GRH.GIDIndex, _ = end.guidIndex(fr.grh.GID.GUID())
	}
	if fr.isSMP() {
		return from, true
	}
	from.QKey = wire.GSIQKey
	for i, key := range end.pkeys() {
		sameMember := key == fr.pkey && end.owns(fr.slid)
		if key.Partition() != 0 && key.Partition() == fr.pkey.Partition() && (key.IsFull() || fr.pkey.IsFull() || sameMember) {
			from.PKeyIndex = uint16(i)
			return from, true
		}
	}
	return from, false
}

// turn makes a request that arrived at a port into its response, whose data the
// caller has put in place.
func (fr *frame) turn(at *Port, from umad.Address, asked mad.Method) {
	fr.slid, fr.dlid = fr.dlid, fr.slid
	fr.sqp, fr.dqp = fr.dqp, fr.sqp
	fr.sgid, fr.grh.GID = fr.grh.GID, fr.sgid
	fr.asked = asked
	if keys := at.end().pkeys(); int(from.PKeyIndex) < len(keys) {
		fr.pkey = keys[from.PKeyIndex]
	}
}

// setStatus makes the data of a request that of its response.
func (fr *frame) setStatus(status mad.Status) {
	fr.data[wire.MethodOffset] = byte(fr.method().Response())
	if fr.isDirected() {
		status |= wire.DirectionBit
	}
	binary.BigEndian.PutUint16(fr.data[wire.StatusOffset:], uint16(status))
}
