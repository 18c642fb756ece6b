package regmad

import (
	"fmt"

	"github.com/go-infiniband/ib/mad"
)

// A Status is the outcome of a register's access, as a [TLV] reports it. Any but
// zero is an error.
type Status uint8

// The statuses that need telling apart.
const (
	StatusBusy         Status = 1
	StatusUnknownTLV   Status = 3
	StatusNoRegister   Status = 4
	StatusBadClass     Status = 5
	StatusBadMethod    Status = 6
	StatusBadParameter Status = 7 // such as a port that does not exist
	StatusAcknowledged Status = 9 // to be sent again, like StatusBusy
	StatusSecondary    Status = 0x0e
	StatusTooShort     Status = 0x24
)

// The statuses of a MAD that carries a [Block], beside [mad.StatusBusy].
const (
	BlockNoRegister   mad.Status = 0x14
	BlockBadMethod               = mad.StatusUnsupportedAttribute
	BlockBadParameter            = mad.StatusInvalidValue
)

// Error returns the status as a number, with its meaning.
func (s Status) Error() string {
	meaning := map[Status]string{
		StatusBusy: "busy", 2: "bad version", StatusUnknownTLV: "unknown TLV", StatusNoRegister: "no such register",
		StatusBadClass: "bad class", StatusBadMethod: "bad method", StatusBadParameter: "bad parameter", 8: "no resources",
		StatusAcknowledged: "not yet done", StatusSecondary: "not on a secondary chip", 0x20: "bad configuration",
		0x21: "erase limit reached", 0x22: "corrupt configuration", StatusTooShort: "too short", 0x70: "internal error",
	}[s]
	if meaning != "" {
		meaning = ": " + meaning
	}
	return fmt.Sprintf("register status %#02x%s", uint8(s), meaning)
}
