package perf

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"
)

type countersJSON struct {
	Time      time.Time `json:",omitzero"`
	Counts    map[Counter]*uint64
	Saturated []Counter          `json:",omitempty"`
	Invalid   map[Counter]uint64 `json:",omitempty"`
	Forms     formsJSON          `json:",omitzero"`
}

// formsJSON holds what Since needs beyond the counts.
type formsJSON struct {
	// Extended and Both are the bits of the Sets of those names in Counters.
	Extended, Both uint32 `json:",omitempty"`
	// Lesser holds the smaller form of a counter whose forms differ.
	Lesser map[Counter]uint64 `json:",omitempty"`
	// Words holds the data counters whose bytes do not fit in 64 bits.
	Words map[Counter]uint64 `json:",omitempty"`
}

// MarshalJSON gives an object with the Time, the Counts by name, the names of the
// Saturated counters, and what the node gave for the Invalid ones. An absent or
// invalid count is null. The member Forms is for [Counters.UnmarshalJSON] alone.
func (r Counters) MarshalJSON() ([]byte, error) {
	out := countersJSON{Time: r.Time, Counts: map[Counter]*uint64{}}
	out.Forms.Extended, out.Forms.Both = uint32(r.extended), uint32(r.both)
	for c := range AllCounters.All() {
		v := r.Get(c)
		out.Counts[c] = nil
		if v.Present {
			out.Counts[c] = &v.Count
		}
		if v.Saturated {
			out.Saturated = append(out.Saturated, c)
		}
		if v.Invalid {
			put(&out.Invalid, c, r.raw[c])
		}
		if r.both.Has(c) && r.lesser[c] != r.raw[c] {
			put(&out.Forms.Lesser, c, r.lesser[c])
		}
		if dataCounters.Has(c) && v.Count == math.MaxUint64 {
			put(&out.Forms.Words, c, r.raw[c])
		}
	}
	return json.Marshal(out)
}

func put(m *map[Counter]uint64, c Counter, n uint64) {
	if *m == nil {
		*m = map[Counter]uint64{}
	}
	(*m)[c] = n
}

// UnmarshalJSON undoes [Counters.MarshalJSON]. After an error r is unchanged.
func (r *Counters) UnmarshalJSON(data []byte) error {
	var in *countersJSON
	if err := json.Unmarshal(data, &in); err != nil || in == nil {
		return err
	}
	if in.Counts == nil {
		return errors.New("invalid counters: the member Counts is missing")
	}
	out := Counters{
		Time: in.Time, saturated: SetOf(in.Saturated...), extended: Set(in.Forms.Extended), both: Set(in.Forms.Both),
	}
	for c, count := range in.Counts {
		if count == nil {
			continue
		}
		if err := out.restore(c, *count, &in.Forms); err != nil {
			return err
		}
	}
	for c, n := range in.Invalid {
		out.invalid |= 1 << c
		out.raw[c] = n
	}
	if out.invalid&out.present != 0 || out.saturated&^out.present != 0 ||
		out.both&^(out.present&twoForms) != 0 || out.extended&^(out.present|out.invalid) != 0 {
		return errors.New("invalid counters: Saturated, Invalid or Forms contradicts Counts")
	}
	*r = out
	return nil
}

// restore gives r a counter from its count in JSON.
func (r *Counters) restore(c Counter, count uint64, forms *formsJSON) error {
	r.present |= 1 << c
	r.raw[c] = count
	switch {
	case (r.both & twoForms).Has(c):
		r.lesser[c] = count
		if n, differs := forms.Lesser[c]; differs {
			r.lesser[c] = n
		}
	case !dataCounters.Has(c):
	case count == math.MaxUint64:
		r.raw[c] = max(forms.Words[c], math.MaxUint64/wordSize+1)
		if r.raw[c] < math.MaxUint64 {
			r.saturated &^= 1 << c // its bytes are, but not its words
		}
	case count%wordSize != 0:
		return fmt.Errorf("invalid counters: %v is %d, which is not a whole number of 4-byte words", c, count)
	default:
		r.raw[c] = count / wordSize
	}
	return nil
}

type deltaJSON struct {
	Elapsed  time.Duration
	Reset    Set
	Increase Counters
}

// MarshalJSON gives an object with Elapsed, Reset, and the Increase of each
// counter in the form of [Counters.MarshalJSON].
func (d Delta) MarshalJSON() ([]byte, error) {
	return json.Marshal(deltaJSON{d.Elapsed, d.Reset, d.increase})
}

// UnmarshalJSON undoes [Delta.MarshalJSON].
func (d *Delta) UnmarshalJSON(data []byte) error {
	var in *deltaJSON
	if err := json.Unmarshal(data, &in); err != nil || in == nil {
		return err
	}
	*d = Delta{Elapsed: in.Elapsed, Reset: in.Reset, increase: in.Increase}
	return nil
}

const totalsHaveNoJSON = "perf.Totals has no JSON form: use the result of its Counters method"

// MarshalJSON refuses. Marshal the result of [Totals.Counters] instead.
func (Totals) MarshalJSON() ([]byte, error) { return nil, errors.New(totalsHaveNoJSON) }

// UnmarshalJSON refuses, as [Totals.MarshalJSON] does.
func (*Totals) UnmarshalJSON([]byte) error { return errors.New(totalsHaveNoJSON) }
