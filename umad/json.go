package umad

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
)

// MarshalJSON returns an object that holds each error's text.
func (a Absent) MarshalJSON() ([]byte, error) {
	reasons := make(map[File]string, len(a))
	for f, err := range a {
		if err != nil {
			reasons[f] = err.Error()
		}
	}
	return json.Marshal(reasons)
}

// UnmarshalJSON undoes [Absent.MarshalJSON]. Of each error, the text comes back.
func (a *Absent) UnmarshalJSON(data []byte) error {
	var reasons map[File]string
	if err := json.Unmarshal(data, &reasons); err != nil {
		return err
	}
	*a = nil
	for f, reason := range reasons {
		a.add(f, text.AsError(cmp.Or(reason, "absent")))
	}
	return nil
}

// marshalKnown returns the fields of v, with null for each whose sysfs tag names
// an absent file.
func marshalKnown[T Device | Port](v T, absent Absent) ([]byte, error) {
	var members []string
	for field, value := range reflect.ValueOf(v).Fields() {
		if field.Tag.Get("json") == ",omitzero" && value.IsZero() {
			continue
		}
		data, err := json.Marshal(value.Interface())
		if file, ok := field.Tag.Lookup("sysfs"); ok && absent[File(file)] != nil {
			data = []byte("null")
		} else if err != nil {
			return nil, err
		}
		members = append(members, fmt.Sprintf("%q:%s", field.Name, data))
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// MarshalJSON returns d's fields, with null for the absent ones.
func (d Device) MarshalJSON() ([]byte, error) {
	d.Ports = append([]Port{}, d.Ports...) // null would say that they are unknown
	d.NetDevices = append([]string{}, d.NetDevices...)
	return marshalKnown(d, d.Absent)
}

// MarshalJSON returns p's fields, with null for the absent ones. It has
// ReportedRate only where that is not the Rate.
func (p Port) MarshalJSON() ([]byte, error) {
	if p.ReportedRate == p.Rate {
		p.ReportedRate = Rate{}
	}
	return marshalKnown(p, p.Absent)
}

// UnmarshalJSON undoes [Port.MarshalJSON].
func (p *Port) UnmarshalJSON(data []byte) error {
	type fields Port
	if err := json.Unmarshal(data, (*fields)(p)); err != nil {
		return err
	}
	p.ReportedRate = cmp.Or(p.ReportedRate, p.Rate)
	return nil
}

type counterJSON struct {
	Count     *uint64
	Saturated bool   `json:",omitempty"`
	Absent    string `json:",omitempty"`
}

// MarshalJSON returns c's Count and Saturated, or a null Count and the reason.
func (c Counter) MarshalJSON() ([]byte, error) {
	if !c.Present {
		return json.Marshal(counterJSON{Absent: text.OfError(c.Err)})
	}
	return json.Marshal(counterJSON{Count: &c.Count, Saturated: c.Saturated})
}

// UnmarshalJSON undoes [Counter.MarshalJSON]. Of an error, the text comes back.
func (c *Counter) UnmarshalJSON(data []byte) error {
	var in counterJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	if in.Count == nil {
		*c = Counter{Err: text.AsError(in.Absent)}
	} else {
		*c = Counter{Count: *in.Count, Present: true, Saturated: in.Saturated}
	}
	return nil
}
