package sa

import (
	"fmt"
	"strconv"

	"github.com/go-infiniband/ib/internal/enum"
)

// A Rate is the code for the rate of a path or a multicast group. The codes are
// not in order of speed: compare rates by [Rate.Gbps].
//
//ib:text enum rate
type Rate uint8

// The rates, in Gb/s. Up to FDR they count the signalling rate.
const (
	Rate2_5  Rate = 2
	Rate5    Rate = 5
	Rate10   Rate = 3
	Rate14   Rate = 11
	Rate20   Rate = 6
	Rate25   Rate = 15
	Rate28   Rate = 19
	Rate30   Rate = 4
	Rate40   Rate = 7
	Rate50   Rate = 20
	Rate56   Rate = 12
	Rate60   Rate = 8
	Rate80   Rate = 9
	Rate100  Rate = 16
	Rate112  Rate = 13
	Rate120  Rate = 10
	Rate168  Rate = 14
	Rate200  Rate = 17
	Rate300  Rate = 18
	Rate400  Rate = 21
	Rate600  Rate = 22
	Rate800  Rate = 23
	Rate1200 Rate = 24
)

var gbps = [...]float64{
	Rate2_5: 2.5, Rate5: 5, Rate10: 10, Rate14: 14, Rate20: 20, Rate25: 25, Rate28: 28, Rate30: 30,
	Rate40: 40, Rate50: 50, Rate56: 56, Rate60: 60, Rate80: 80, Rate100: 100, Rate112: 112, Rate120: 120,
	Rate168: 168, Rate200: 200, Rate300: 300, Rate400: 400, Rate600: 600, Rate800: 800, Rate1200: 1200,
}

// Gbps returns r in Gb/s, or 0 for an unknown code.
func (r Rate) Gbps() float64 {
	if int(r) >= len(gbps) {
		return 0
	}
	return gbps[r]
}

// String returns a form such as "800 Gb/s", or "unknown(N)".
func (r Rate) String() string {
	if r.Gbps() == 0 {
		return fmt.Sprintf("unknown(%d)", uint8(r))
	}
	return strconv.FormatFloat(r.Gbps(), 'f', -1, 64) + " Gb/s"
}

// A Selector says how a query's MTU, rate or packet lifetime is to be compared.
// A query that sets the value and not its selector means [Exactly].
//
//ib:text enum selector
type Selector uint8

// The selectors.
const (
	GreaterThan Selector = 0
	LessThan    Selector = 1
	Exactly     Selector = 2
	// Best asks for the largest MTU or rate, or the smallest packet lifetime.
	Best Selector = 3
)

// String returns the selector's name, or "unknown(N)".
func (s Selector) String() string {
	return enum.Name(s, "GreaterThan", "LessThan", "Exactly", "Best")
}
