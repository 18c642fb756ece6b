package sa

import (
	"encoding/json"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/trap"
)

// UnmarshalJSON undoes [Event.MarshalJSON].
func (e *Event) UnmarshalJSON(data []byte) error {
	var kind struct {
		Number trap.Number
		Trap   *struct{ Notice *mad.Notice }
	}
	if err := json.Unmarshal(data, &kind); err != nil {
		return err
	}
	type fields Event
	var in fields
	if kind.Trap != nil {
		// Only a trap.Other has a notice, and its number may be any.
		in.Trap = trap.Parse(&mad.Notice{IsGeneric: kind.Trap.Notice == nil, TrapNumber: uint16(kind.Number)})
	}
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	*e = Event(in)
	return nil
}
