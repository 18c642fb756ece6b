package sa

import (
	"encoding/binary"

	"github.com/go-infiniband/ib/internal/samask"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A SwitchInfoRecord describes a switch.
type SwitchInfoRecord struct {
	LID        umad.LID
	SwitchInfo mad.SwitchInfo
}

// The record holds only the start of the attribute, where all its fields are.
// madgen nests whole attributes, so this codec is written out.
const (
	switchInfoStart      = 4
	switchInfoRecordSize = 24
	switchInfoSize       = 64
)

// Spec describes the attribute.
func (*SwitchInfoRecord) Spec() mad.Spec {
	return mad.Spec{Class: mad.ClassSA, ID: samask.SwitchInfo, Name: "SwitchInfoRecord", Size: switchInfoRecordSize}
}

// Encode writes the fields of r into b, and leaves other bits alone.
func (r *SwitchInfoRecord) Encode(b []byte) {
	var whole [switchInfoSize]byte
	part := b[switchInfoStart:switchInfoRecordSize]
	copy(whole[:], part)
	r.SwitchInfo.Encode(whole[:])
	copy(part, whole[:])
	binary.BigEndian.PutUint16(b, uint16(r.LID))
}

// Decode sets the fields of r from b.
func (r *SwitchInfoRecord) Decode(b []byte) {
	var whole [switchInfoSize]byte
	copy(whole[:], b[switchInfoStart:switchInfoRecordSize])
	r.SwitchInfo.Decode(whole[:])
	r.LID = umad.LID(binary.BigEndian.Uint16(b))
}

// Validate reports the first field whose value does not fit its bits.
func (r *SwitchInfoRecord) Validate() error { return r.SwitchInfo.Validate() }

// Layout locates the fields.
func (r *SwitchInfoRecord) Layout() []mad.Field {
	fields := []mad.Field{{Name: "LID", Width: 16}}
	for _, f := range r.SwitchInfo.Layout() {
		f.Name, f.Offset = "SwitchInfo."+f.Name, f.Offset+8*switchInfoStart
		fields = append(fields, f)
	}
	return fields
}
