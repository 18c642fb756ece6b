package sim

import (
	"encoding/binary"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// headerSize returns how much of a MAD the kernel takes for headers.
func headerSize(class uint8) int {
	if wire.HasRMPP(class) {
		return mad.NewClass(class, 1).DataOffset()
	}
	return mad.HeaderSize
}

// stampFirstSegment gives a whole transfer the RMPP header of its first
// segment. The payload length counts the class's header once for each segment.
func stampFirstSegment(data []byte) {
	header := headerSize(data[wire.ClassOffset])
	size, room := len(data)-header, umad.MADSize-header
	segments := max(1, (size+room-1)/room)
	flags := uint8(wire.RMPPFirst)
	if segments == 1 {
		flags |= wire.RMPPLast
	}
	wire.MarkRMPP(data, flags, 1, size+segments*(header-wire.RMPPEnd))
}

// asReceived returns what an agent reads of a frame, or nil. One without RMPP
// acknowledges nothing, and so gets a transfer's first segment alone.
func (fr *frame) asReceived(rmpp bool) []byte {
	data := fr.data
	switch {
	case fr.whole:
		stampFirstSegment(data)
		if !rmpp {
			data = make([]byte, umad.MADSize)
			copy(data, fr.data)
		}
	case rmpp && wire.IsRMPP(data):
		// Of transfers that a program segments itself, only those of one segment arrive.
		const only = wire.RMPPFirst | wire.RMPPLast
		if data[wire.RMPPTypeOffset] != wire.RMPPData || data[wire.RMPPFlagsOffset]&only != only {
			return nil
		}
		size := wire.RMPPEnd + int64(binary.BigEndian.Uint32(data[wire.RMPPLengthOffset:]))
		if size >= int64(headerSize(fr.class())) && size < umad.MADSize {
			data = data[:size]
		}
	}
	return data
}
