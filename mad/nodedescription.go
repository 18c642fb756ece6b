package mad

import (
	"bytes"

	"github.com/go-infiniband/ib/internal/text"
)

// NodeDescription is the name that a node gives itself. It is meant to be
// UTF-8, padded with NULs, but a node may send any 64 bytes and many nodes may
// send the same ones.
//
//ib:text escaped node description
type NodeDescription [64]byte

// NewNodeDescription returns the description whose text is the first 64 bytes of s.
func NewNodeDescription(s string) NodeDescription {
	var d NodeDescription
	copy(d[:], s)
	return d
}

// Text returns the bytes before the first NUL, or all 64, as they are. Use
// [NodeDescription.String] for display.
func (d NodeDescription) Text() string {
	before, _, _ := bytes.Cut(d[:], []byte{0})
	return string(before)
}

// String returns the text in a form that is safe for a terminal or a log: each
// byte that is not part of a visible character or a space is written as \xNN.
// So is a backslash that would read as the start of such an escape.
func (d NodeDescription) String() string { return text.Escape(d.Text()) }

// Spec describes the attribute.
func (*NodeDescription) Spec() Spec {
	return Spec{Class: ClassSubn, ID: 0x0010, Name: "NodeDescription", Size: 64}
}

// Encode copies the description to b.
func (d *NodeDescription) Encode(b []byte) { copy(b[:len(d)], d[:]) }

// Decode sets the description from b.
func (d *NodeDescription) Decode(b []byte) { *d = NodeDescription(b) }

// Layout lists the one field.
func (*NodeDescription) Layout() []Field { return []Field{{Name: "NodeString", Width: 512}} }
