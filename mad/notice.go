package mad

import (
	"encoding/json"
	"fmt"

	"github.com/go-infiniband/ib/internal/enum"
	"github.com/go-infiniband/ib/umad"
)

// Notice is an event: the payload of a trap, or of the SA's report of one.
// Several classes have it, so [Request.Class] must name one.
//
// An SMP has room for its first 64 bytes only, so IssuerGID means nothing there.
//
//mad:attribute id=0x0002 size=80
type Notice struct {
	// IsGeneric is false for a vendor's notice, where ProducerType holds the
	// vendor's OUI and TrapNumber a device id.
	IsGeneric bool       `mad:"0,1"`
	Type      NoticeType `mad:"1,7"`
	// ProducerType is a [umad.NodeType], or 4 for a class manager.
	ProducerType uint32   `mad:"8,24"`
	TrapNumber   uint16   `mad:"32,16"`
	IssuerLID    umad.LID `mad:"48,16"`
	// NoticeToggle and NoticeCount serve a queue of notices, and are zero in a trap.
	NoticeToggle bool   `mad:"64,1"`
	NoticeCount  uint16 `mad:"65,15"`
	// DataDetails has a layout for each TrapNumber.
	DataDetails [54]byte `mad:"80,432"`
	IssuerGID   umad.GID `mad:"512,128"`
}

// plainNotice is a Notice without its methods.
type plainNotice Notice

// shown returns n without the key in the details of a trap about a bad M_Key.
// That key was wrong for one port, and may be right for another.
func (n Notice) shown() plainNotice {
	const badMKey, keyOffset, keySize = 256, 14, 8
	if n.IsGeneric && n.TrapNumber == badMKey {
		clear(n.DataDetails[keyOffset:][:keySize])
	}
	return plainNotice(n)
}

// Format prints the fields, with zeros for an M_Key among the details.
func (n Notice) Format(f fmt.State, verb rune) { fmt.Fprintf(f, fmt.FormatString(f, verb), n.shown()) }

// MarshalJSON gives the fields, with zeros for an M_Key among the details.
func (n Notice) MarshalJSON() ([]byte, error) { return json.Marshal(n.shown()) }

// A NoticeType is the severity or kind of a [Notice].
//
//ib:text enum notice type
type NoticeType uint8

// The types of notice.
const (
	NoticeFatal NoticeType = iota
	NoticeUrgent
	NoticeSecurity
	NoticeSubnetManagement
	NoticeInformational
)

// String returns the type's name, or "unknown(N)".
func (t NoticeType) String() string {
	return enum.Name(t, "Fatal", "Urgent", "Security", "SubnetManagement", "Informational")
}

// InformInfo starts or ends a subscription to notices, by default at the SA.
//
//mad:attribute class=ClassSA id=0x0003 size=36
type InformInfo struct {
	// GID selects the port whose notices are wanted. If it is zero the LID range
	// does, and a LIDRangeBegin of 0xffff selects every port.
	GID           umad.GID `mad:"0,128"`
	LIDRangeBegin umad.LID `mad:"128,16"`
	LIDRangeEnd   umad.LID `mad:"144,16"`
	IsGeneric     bool     `mad:"176,8"`
	// Subscribe is false to end the subscription.
	Subscribe bool `mad:"184,8"`
	// Type, TrapNumber and ProducerType match those of a [Notice]; all ones match any.
	Type       uint16 `mad:"192,16"`
	TrapNumber uint16 `mad:"208,16"`
	// QPN is the queue pair that receives the reports.
	QPN uint32 `mad:"224,24"`
	// RespTimeValue is n in a longest time to acknowledge of 4.096 µs × 2ⁿ.
	RespTimeValue uint8  `mad:"251,5"`
	ProducerType  uint32 `mad:"264,24"`
}
