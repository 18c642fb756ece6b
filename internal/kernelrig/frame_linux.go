package kernelrig

import (
	"encoding/binary"
	"unsafe"

	"github.com/go-infiniband/ib/umad"
)

// The types of this file mirror guest/ibrig.h.

const driverPath = "/dev/ibrig"

type frameKind uint8

const (
	kindCreate frameKind = iota
	kindChanged
	kindPacket
	kindQuery
	kindLocal
	kindIsSM
)

type frame struct {
	kind                                 frameKind
	failed                               bool
	port, qp                             uint8
	tag                                  uint32
	remoteQP, flowLabel                  uint32
	lid                                  umad.LID
	pkeyIndex                            uint16
	sl, pathBits, hopLimit, trafficClass uint8
	gid                                  umad.GID
	data                                 [umad.MADSize]byte
}

const frameSize = int(unsafe.Sizeof(frame{}))

func frameBytes(frames []frame) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&frames[0])), len(frames)*frameSize)
}

func packetFrame(port, qp uint8, from umad.Address, mad []byte) frame {
	f := frame{
		kind: kindPacket, port: port, qp: qp,
		remoteQP: from.QP, lid: from.LID, pkeyIndex: from.PKeyIndex, sl: from.SL, pathBits: from.PathBits,
		gid: from.GRH.GID, flowLabel: from.GRH.FlowLabel, hopLimit: from.GRH.HopLimit, trafficClass: from.GRH.TrafficClass,
	}
	copy(f.data[:], mad)
	return f
}

func (f *frame) address() umad.Address {
	return umad.Address{
		QP: f.remoteQP, LID: f.lid, PKeyIndex: f.pkeyIndex, SL: f.sl, PathBits: f.pathBits,
		GRH: umad.GRH{GID: f.gid, FlowLabel: f.flowLabel, HopLimit: f.hopLimit, TrafficClass: f.trafficClass},
	}
}

type identity struct {
	nodeGUID, systemGUID           [8]byte
	name, smiName, model, firmware [16]byte
	description                    [64]byte
	ports, planes                  uint8
	virtual                        bool
}

func wireGUID(g umad.GUID) [8]byte { return [8]byte(binary.BigEndian.AppendUint64(nil, uint64(g))) }

type portState struct {
	gid          umad.GID
	capabilities umad.CapabilityMask
	lid, smLID   umad.LID
	speed        uint16 // enum ib_port_speed
	pkeys        [4]umad.PKey
	state        umad.PortState
	physState    umad.PhysState
	lmc, smSL    uint8
	width        uint8 // enum ib_port_width
}

// store puts v at the start of f's data.
func store[T identity | portState](f *frame, v T) { *(*T)(unsafe.Pointer(&f.data)) = v }
