// Package trap gives types to the events of subnet management.
//
// On the wire every event is a [mad.Notice], whose details depend on its trap
// number. [Parse] and [Notice] convert between the two. A port sends a trap to
// the subnet manager with smp.Client.SendTrap, and a program hears of traps
// through sa.Client.Subscribe.
package trap

//go:generate go run github.com/go-infiniband/ib/internal/cmd/madgen

import (
	"fmt"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Trap is a pointer to one of this package's structs.
type Trap interface {
	Number() Number
	// Encode and Decode convert to and from the DataDetails of a notice.
	Encode(details []byte)
	Decode(details []byte)
}

// A Number identifies a generic trap.
type Number uint16

// The numbers of the traps that have a type.
const (
	NumPortUp                Number = 64
	NumPortDown              Number = 65
	NumGroupCreated          Number = 66
	NumGroupDeleted          Number = 67
	NumLinkStateChange       Number = 128
	NumLinkIntegrity         Number = 129
	NumBufferOverrun         Number = 130
	NumFlowControlTimeout    Number = 131
	NumLocalChange           Number = 144
	NumSystemImageGUIDChange Number = 145
	NumBadMKey               Number = 256
	NumBadPKey               Number = 257
	NumBadQKey               Number = 258

	// NumAny stands for every number in a subscription.
	NumAny Number = 0xffff
)

// A kind is what the specification fixes about a trap number.
type kind struct {
	meaning  string
	severity mad.NoticeType
	empty    Trap
}

// kind returns a nil empty for a number that has no type.
func (n Number) kind() kind {
	for _, k := range [...]kind{
		{"port up", mad.NoticeSubnetManagement, new(PortUp)},
		{"port down", mad.NoticeSubnetManagement, new(PortDown)},
		{"multicast group created", mad.NoticeSubnetManagement, new(GroupCreated)},
		{"multicast group deleted", mad.NoticeSubnetManagement, new(GroupDeleted)},
		{"link state change", mad.NoticeUrgent, new(LinkStateChange)},
		{"local link integrity", mad.NoticeUrgent, new(LinkIntegrity)},
		{"excessive buffer overrun", mad.NoticeUrgent, new(BufferOverrun)},
		{"flow control timeout", mad.NoticeUrgent, new(FlowControlTimeout)},
		{"local change", mad.NoticeInformational, new(LocalChange)},
		{"system image GUID change", mad.NoticeInformational, new(SystemImageGUIDChange)},
		{"bad M_Key", mad.NoticeSecurity, new(BadMKey)},
		{"bad P_Key", mad.NoticeSecurity, new(BadPKey)},
		{"bad Q_Key", mad.NoticeSecurity, new(BadQKey)},
	} {
		if k.empty.Number() == n {
			return k
		}
	}
	return kind{meaning: "unknown"}
}

// String returns a form such as "trap 64 (port up)".
func (n Number) String() string { return fmt.Sprintf("trap %d (%s)", uint16(n), n.kind().meaning) }

// Parse returns the trap that a notice reports. A vendor's notice, or one whose
// number has no type, gives an [*Other].
func Parse(n *mad.Notice) Trap {
	t := Number(n.TrapNumber).kind().empty
	if !n.IsGeneric || t == nil {
		return &Other{Notice: *n}
	}
	t.Decode(n.DataDetails[:])
	return t
}

// Notice returns the notice with which a port of the given kind of node reports
// t. The producer of a trap that only a subnet manager issues is the manager,
// whatever its node.
//
// Like Encode, it keeps the low bits of a value that is too large for its field.
// Every trap of this package is a [mad.Validator], which finds such values.
func Notice(t Trap, issuer umad.LID, node umad.NodeType) mad.Notice {
	if other, ok := t.(*Other); ok {
		n := other.Notice
		n.IssuerLID = issuer
		return n
	}
	n := mad.Notice{
		IsGeneric: true, Type: t.Number().kind().severity, ProducerType: uint32(node),
		TrapNumber: uint16(t.Number()), IssuerLID: issuer,
	}
	if n.Type == mad.NoticeSubnetManagement {
		const classManager = 4
		n.ProducerType = classManager
	}
	t.Encode(n.DataDetails[:])
	return n
}

// Other is a trap that has no type of its own.
type Other struct {
	Notice mad.Notice
}

// Number returns the notice's trap number, which in a vendor's notice is a
// device id.
func (t *Other) Number() Number { return Number(t.Notice.TrapNumber) }

// Validate reports the first field of the notice whose value does not fit its bits.
func (t *Other) Validate() error { return t.Notice.Validate() }

// Encode copies the notice's details to details.
func (t *Other) Encode(details []byte) { copy(details, t.Notice.DataDetails[:]) }

// Decode copies details to the notice's.
func (t *Other) Decode(details []byte) { copy(t.Notice.DataDetails[:], details) }
