package mlx

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"

	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// A BER is a bit error rate. The zero BER is one that is not known, which says
// nothing about the link.
//
// In JSON it is a number, 0 if there were no errors, or null if it is not known.
type BER struct {
	// Rate is the share of bits that were wrong. If Known, zero means no errors.
	Rate  float64
	Known bool
}

func newBER(r reg.BER) BER {
	switch {
	case r.Coefficient == 15 && r.Exponent == 255:
		return BER{Known: true}
	case r.Coefficient == 0 || r.Exponent == 0:
		return BER{}
	}
	return BER{Rate: float64(r.Coefficient) / math.Pow10(int(r.Exponent)), Known: true}
}

// String returns a form such as "3e-08", "no errors" or "not known".
func (b BER) String() string {
	switch {
	case !b.Known:
		return "not known"
	case b.Rate == 0:
		return "no errors"
	}
	return strconv.FormatFloat(b.Rate, 'g', 2, 64)
}

// MarshalJSON gives the rate, or null.
func (b BER) MarshalJSON() ([]byte, error) {
	if !b.Known {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, b.Rate, 'g', -1, 64), nil
}

// UnmarshalJSON undoes [BER.MarshalJSON].
func (b *BER) UnmarshalJSON(data []byte) error {
	var rate *float64
	err := json.Unmarshal(data, &rate)
	switch {
	case err != nil:
		return err
	case rate == nil:
		*b = BER{}
	case *rate < 0:
		return fmt.Errorf("invalid bit error rate %v: it is below zero", *rate)
	default:
		*b = BER{Rate: *rate, Known: true}
	}
	return nil
}
