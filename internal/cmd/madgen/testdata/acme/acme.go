// Package acme is a vendor's package with every kind of field.
package acme

import (
	"time"

	"acme/part"

	ib "github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// Until madgen has run, the package does not compile.
var _ ib.Attribute = (*Sensor)(nil)

const lanes = 3

type Switched bool

type Secret = ib.Key

//mad:layout size=3
type Lane struct {
	Errors uint16 `mad:"3,11"`
	Up     bool   `mad:"15,1"`
}

//mad:attribute class=ib.VendorClass(0x30, 1, 0x00abcd) id=0x10 + 1 name=Acme Sensor size=112 offset=48
type Sensor struct {
	Key      Secret      `mad:"0,64"`
	On       Switched    `mad:"64,1"`
	Odd      uint64      `mad:"67,57"`
	Straddle uint8       `mad:"126,5"`
	Flags    [3]bool     `mad:"131,1,3"`
	Levels   [3]uint16   `mad:"134,10,3"`
	Skewed   [2]uint8    `mad:"164,8,2"`
	Wide     uint64      `mad:"184,40"`
	Lanes    [lanes]Lane `mad:"224,24,3"`
	GIDs     [2]umad.GID `mad:"304,128,2"`
	Node     ib.NodeInfo `mad:"560,320"`
	umad.LID `mad:"880,16"`

	Seen  time.Time `mad:"-"`
	cache int
}

//mad:layout size=20
type Rack struct {
	PIN     Secret   `mad:"0,12"`
	Fan     part.Fan `mad:"16,8"`
	Shelves [2]Shelf `mad:"32,48,2"`
}

//mad:layout size=6
type Shelf struct {
	Lanes [2]Lane `mad:"0,24,2"`
}

type Celsius int16

//mad:register id=0x9000 + 1 size=32 page=2,3,5
type Probe struct {
	Now    Celsius `mad:"8,16"`
	Offset int8    `mad:"29,5"`
	Trims  [2]int8 `mad:"34,3,2"`
	Drift  int64   `mad:"40,40"`
	Step   int8    `mad:"80,8"`
}
