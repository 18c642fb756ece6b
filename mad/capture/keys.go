package capture

import (
	"cmp"
	"encoding/binary"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

// An Attribute tells where its keys are, as every generated attribute does.
type Attribute interface {
	Spec() mad.Spec
	Layout() []mad.Field
}

// The classes whose headers have a key.
const (
	classSubn        = 0x01
	classSA          = 0x03
	classPerf        = 0x04
	classBaseboard   = 0x05
	classVendor      = 0x0a
	classAggregation = 0x0b
	classNodeToNode  = 0x0c
	classCC          = 0x21
	classDirected    = 0x81
)

// A secret is the place of a key in an attribute. It is part of the stored form.
type secret struct {
	Class uint8      `json:"class"`
	Attr  mad.AttrID `json:"attr"`
	// Start and Size locate the attribute in a MAD, and From and To the key in
	// the attribute. All count bytes.
	Start uint16 `json:"start"`
	Size  uint16 `json:"size"`
	From  uint16 `json:"from"`
	To    uint16 `json:"to"`
}

func secretsOf(attrs ...Attribute) (all []secret) {
	for _, a := range attrs {
		spec := a.Spec()
		for _, f := range a.Layout() {
			if f.Secret {
				all = append(all, secret{
					Class: spec.Class.ID(), Attr: spec.ID,
					Start: uint16(cmp.Or(spec.Offset, spec.Class.DataOffset())), Size: uint16(spec.Size),
					From: uint16(f.Offset / 8), To: uint16((f.Offset + f.Width*max(f.Count, 1) + 7) / 8),
				})
			}
		}
	}
	return all
}

// A blanker replaces the keys in a message by zeros.
type blanker []secret

// newBlanker returns a blanker that also knows the keys of a program's own attributes.
func newBlanker(own []secret) blanker {
	typed := secretsOf(new(mad.PortInfo), new(mad.SMInfo), new(cc.CongestionKeyInfo),
		new(sa.PortInfoRecord), new(sa.SMInfoRecord), new(sa.ServiceRecord))
	untyped := []secret{
		{Class: classSA, Attr: 0x003b, Start: 56, Size: 80, To: 16},        // ServiceAssociationRecord
		{Class: classBaseboard, Attr: 0x0010, Start: 64, Size: 16, To: 8},  // BKeyInfo
		{Class: classVendor, Attr: 0x000f, Start: 32, Size: 16, To: 8},     // the VS key's info
		{Class: classNodeToNode, Attr: 0x000f, Start: 32, Size: 16, To: 8}, // the node-to-node key's info
	}
	return append(append(typed, untyped...), own...)
}

// blank changes m, which may have any length.
func (b blanker) blank(m mad.Message) {
	h := m.Header()
	class := m.Class().ID()
	switch class {
	case classSA:
		zero(m, 36, 44)
	case classPerf:
		zero(m, mad.HeaderSize, 64) // no open source says where in these bytes the key lies
	case classSubn, classBaseboard, classVendor, classAggregation, classNodeToNode, classCC:
		zero(m, mad.HeaderSize, mad.HeaderSize+8)
	}
	if h.AttrID == new(mad.Notice).Spec().ID {
		blankNotice(m)
	}
	for _, s := range b {
		// An attribute that several classes share has class 0.
		if s.Attr == h.AttrID && (s.Class == class || s.Class == 0) {
			s.blank(m)
		}
	}
}

// blank clears the key in each record of m.
func (s secret) blank(m mad.Message) {
	start := int(s.Start)
	if s.Class == 0 && start == mad.HeaderSize {
		start = m.Class().DataOffset()
	}
	if s.Class != classSA {
		zero(m, start+int(s.From), start+int(s.To))
		return
	}
	stride := max(m.RecordSize(), (int(s.Size)+7)&^7, 8)
	// A program that does its own RMPP sees segments, which start within a record.
	passed := 0
	if len(m) == umad.MADSize && m[rmppFlags]&(rmppActive|rmppFirst) == rmppActive {
		segment := max(binary.BigEndian.Uint32(m[rmppSegment:]), 1)
		passed = int(uint64(segment-1) * uint64(umad.MADSize-m.Class().DataOffset()) % uint64(stride))
	}
	for at := start - passed; at < len(m); at += stride {
		zero(m, max(at+int(s.From), start), at+int(s.To))
	}
}

// blankNotice clears the key that a notice of a violation quotes. Where the
// layout of such a notice is not known, it clears all the details.
func blankNotice(m mad.Message) {
	const details = 10 // where they start in a notice
	var n mad.Notice
	start := m.Class().DataOffset()
	switch m.Class().ID() {
	case classSubn, classSA:
	case classPerf, classBaseboard, classCC:
		zero(m, start+details, len(m))
		return
	case classVendor, classAggregation, classNodeToNode:
		zero(m, mad.HeaderSize+8+details, len(m))
		return
	default:
		return
	}
	data := make([]byte, n.Spec().Size)
	copy(data, m.Data())
	n.Decode(data)
	start += details
	switch t := trap.Parse(&n).(type) {
	case *trap.BadMKey:
		for _, f := range t.Layout() {
			if f.Secret {
				zero(m, start+f.Offset/8, start+(f.Offset+f.Width)/8)
			}
		}
	case *trap.Other:
		if n.Type == mad.NoticeSecurity {
			zero(m, start, start+len(n.DataDetails))
		}
	}
}

// zero clears as much of b[from:to] as there is.
func zero(b []byte, from, to int) {
	to = min(to, len(b))
	if from < to {
		clear(b[from:to])
	}
}
