// Package reg has the layouts of the registers of Mellanox and NVIDIA devices,
// with their values as they travel. Package mlx reads them, and converts the
// values to common units.
//
// A register is read by sending it with its index fields filled in, such as a
// port or a sensor. Those come first in each struct. No struct has a bit that
// clears or writes anything.
//
// Any other register is a tagged struct, for which the madgen command writes the
// methods of [Register]:
//
//	//mad:register id=0x902a size=12
//	type MSCI struct {
//		Index   uint8  `mad:"28,4"`
//		Version uint32 `mad:"32,32"`
//	}
package reg

import "github.com/go-infiniband/ib/mad"

//go:generate go run github.com/go-infiniband/ib/internal/cmd/madgen

// An ID is the number of a register.
type ID uint16

// A Spec says what a register is.
type Spec struct {
	ID ID
	// Name is the register's name in errors.
	Name string
	// Size is the length of the whole register in bytes.
	Size int
	// Used is the length up to the end of the struct's last field. The rest need
	// not be read.
	Used int
}

// A Register is the layout of a register, or of one of its pages.
//
// Encode and Decode are given at least Spec().Used bytes and must not keep them.
type Register interface {
	Spec() Spec
	// Encode writes the fields and the number of the page into b, and leaves other
	// bits alone.
	Encode(b []byte)
	// Decode sets the fields from b, whatever b holds.
	Decode(b []byte)
	// Layout lists the fields in wire order.
	Layout() []mad.Field
}

// A Numbering says what the Port field beside it counts. A register that has no
// Numbering takes local numbers. An adapter's port is 1 either way.
type Numbering uint8

// The ways to number a port.
const (
	// LocalNumber is the chip's own numbering. [PLIB] translates it.
	LocalNumber Numbering = 0
	// IBNumber is the numbering of PortInfo. Not every firmware may accept it.
	IBNumber Numbering = 1
)
