package perf

import (
	"fmt"
	"iter"
	"math"
	"math/bits"
	"strings"
	"time"
)

// wordSize is the number of bytes in the unit of the data counters on the wire.
const wordSize = 4

// A Value is the state of one counter. The zero Value is an absent counter.
type Value struct {
	// Count is the counter's value. Data is in bytes.
	Count uint64
	// Present is false if the node lacks the counter, it was not read, or it is Invalid.
	Present bool
	// Saturated says that the counter has stopped at its maximum, so that the
	// true count is Count or more. It stays there until someone resets it.
	Saturated bool
	// Invalid says that the node gave a value that is no count; see [Counters.Invalid].
	Invalid bool `json:",omitempty"`
}

// String returns the count, the count and "+" when saturated, "invalid" or "absent".
func (v Value) String() string {
	switch {
	case v.Invalid:
		return "invalid"
	case !v.Present:
		return "absent"
	case v.Saturated:
		return fmt.Sprintf("%d+", v.Count)
	}
	return fmt.Sprint(v.Count)
}

// Counters is one reading of a port. In the zero Counters, every counter is absent.
type Counters struct {
	// Time is when the reading arrived.
	Time time.Time

	// raw keeps data in words, as the wire does, so that the difference of two
	// readings is exact even when their bytes no longer fit in 64 bits.
	raw       [numCounters]uint64 // zero unless present or invalid
	present   Set
	invalid   Set // never present
	saturated Set // always present
	extended  Set // those whose raw value came from PortCountersExtended

	// Of a counter that was read in both forms, raw holds the larger and lesser
	// the other. The two are reset apart, so an increase needs both.
	both   Set
	lesser [numErrors]uint64
}

// Get returns the state of one counter.
func (r Counters) Get(c Counter) Value {
	if !r.present.Has(c) {
		return Value{Invalid: r.invalid.Has(c)}
	}
	v := Value{Count: r.raw[c], Present: true, Saturated: r.saturated.Has(c)}
	if dataCounters.Has(c) {
		if v.Count > math.MaxUint64/wordSize {
			return Value{Count: math.MaxUint64, Present: true, Saturated: true}
		}
		v.Count *= wordSize
	}
	return v
}

// Words returns XmitBytes or RcvBytes in 4-byte words, as the port counts them.
// For any other counter it returns the count.
func (r Counters) Words(c Counter) uint64 {
	if !r.present.Has(c) {
		return 0
	}
	return r.raw[c]
}

// All yields the counters that are present, in order.
func (r Counters) All() iter.Seq2[Counter, Value] {
	return func(yield func(Counter, Value) bool) {
		for c := range r.present.All() {
			if !yield(c, r.Get(c)) {
				return
			}
		}
	}
}

// Extended returns the counters that the port keeps in 64 bits.
func (r Counters) Extended() Set { return (r.extended | r.both) & r.present }

// Invalid returns the counters that the node has but gave no count for. Real
// adapters can show a 64-bit counter just below zero, such as 2^64 − 40, with its
// narrow form saturated. Such a counter is not present, and hides any errors
// until it is reset or passes zero.
func (r Counters) Invalid() Set { return r.invalid }

// Sum adds up readings, such as those of a switch's ports. The sum has the
// counters that every reading has and the latest of their times, and a counter
// that is saturated or invalid in one reading is so in it.
func Sum(readings ...Counters) Counters {
	if len(readings) == 0 {
		return Counters{}
	}
	var sum Counters
	shared, extended := AllCounters, AllCounters
	for i := range readings {
		r := &readings[i]
		shared &= r.present | r.invalid
		extended &= r.Extended() | r.invalid
		sum.invalid |= r.invalid
		sum.saturated |= r.saturated
		if r.Time.After(sum.Time) {
			sum.Time = r.Time
		}
	}
	for c := range shared.All() {
		for i := range readings {
			sum.add(c, readings[i].raw[c])
		}
	}
	sum.invalid &= shared
	sum.present = shared &^ sum.invalid
	sum.saturated &= sum.present
	sum.extended = extended & shared
	return sum
}

func (r *Counters) add(c Counter, n uint64) {
	var carry uint64
	r.raw[c], carry = bits.Add64(r.raw[c], n, 0)
	if carry != 0 {
		r.raw[c] = math.MaxUint64
		r.saturated |= SetOf(c)
	}
}

// String lists the counters that are present or invalid, as name=value.
func (r Counters) String() string {
	var parts []string
	for c := range (r.present | r.invalid).All() {
		parts = append(parts, c.String()+"="+r.Get(c).String())
	}
	return strings.Join(parts, " ")
}
