package mad

import (
	"encoding/json"

	"github.com/go-infiniband/ib/internal/text"
)

type planeStateJSON struct {
	Plane uint8
	Info  PortInfo
	Err   string `json:",omitempty"`
}

// MarshalJSON returns s's fields, with the text of its error.
func (s PlaneState) MarshalJSON() ([]byte, error) {
	return json.Marshal(planeStateJSON{s.Plane, s.Info, text.OfError(s.Err)})
}

// UnmarshalJSON undoes [PlaneState.MarshalJSON]. Of an error, the text comes back.
func (s *PlaneState) UnmarshalJSON(data []byte) error {
	var in planeStateJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	*s = PlaneState{Plane: in.Plane, Info: in.Info, Err: text.AsError(in.Err)}
	return nil
}

type opErrorFields OpError

type opErrorJSON struct {
	opErrorFields
	Err string
}

// MarshalJSON returns e's fields, with the text of its cause.
func (e OpError) MarshalJSON() ([]byte, error) {
	return json.Marshal(opErrorJSON{opErrorFields(e), text.OfError(e.Err)})
}

// UnmarshalJSON undoes [OpError.MarshalJSON]. Of the cause, the text comes back.
func (e *OpError) UnmarshalJSON(data []byte) error {
	var in opErrorJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	*e = OpError(in.opErrorFields)
	e.Err = text.AsError(in.Err)
	return nil
}

type routeErrorFields RouteError

type routeErrorJSON struct {
	routeErrorFields
	Err string
}

// MarshalJSON returns e's fields, with the text of its cause.
func (e RouteError) MarshalJSON() ([]byte, error) {
	return json.Marshal(routeErrorJSON{routeErrorFields(e), text.OfError(e.Err)})
}

// UnmarshalJSON undoes [RouteError.MarshalJSON]. Of the cause, the text comes back.
func (e *RouteError) UnmarshalJSON(data []byte) error {
	var in routeErrorJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	*e = RouteError(in.routeErrorFields)
	e.Err = text.AsError(in.Err)
	return nil
}
