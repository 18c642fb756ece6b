package umad

import (
	"cmp"
	"encoding/json"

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

// known returns v for JSON, which is nil if its file is absent.
func known[T any](a Absent, f File, v T) *T {
	if a[f] != nil {
		return nil
	}
	return &v
}

// MarshalJSON returns d's fields, with null for the absent ones.
func (d Device) MarshalJSON() ([]byte, error) {
	a := d.Absent
	return json.Marshal(struct {
		Name                                            string
		NodeType                                        *NodeType
		NodeGUID, SystemImageGUID                       *GUID
		Description, Firmware, Model, Hardware, BoardID *string
		Ports                                           *[]Port
		Absent                                          Absent `json:",omitempty"`
	}{
		d.Name,
		known(a, FileNodeType, d.NodeType),
		known(a, FileNodeGUID, d.NodeGUID),
		known(a, FileSystemImageGUID, d.SystemImageGUID),
		known(a, FileDescription, d.Description),
		known(a, FileFirmware, d.Firmware),
		known(a, FileModel, d.Model),
		known(a, FileHardware, d.Hardware),
		known(a, FileBoardID, d.BoardID),
		known(a, FilePorts, append([]Port{}, d.Ports...)),
		a,
	})
}

// MarshalJSON returns p's fields, with null for the absent ones. It has
// ReportedRate only where that is not the Rate.
func (p Port) MarshalJSON() ([]byte, error) {
	a, reported := p.Absent, p.ReportedRate
	if reported == p.Rate {
		reported = Rate{}
	}
	return json.Marshal(struct {
		Device         string
		Number         uint8
		UMAD           string `json:",omitempty"`
		NodeType       *NodeType
		NodeGUID, GUID *GUID
		GID            *GID
		LinkLayer      *LinkLayer
		State          *PortState
		PhysState      *PhysState
		LID            *LID
		LMC            *uint8
		SMLID          *LID
		SMSL           *uint8
		CapabilityMask *CapabilityMask
		Rate           *Rate
		ReportedRate   Rate   `json:",omitzero"`
		Absent         Absent `json:",omitempty"`
	}{
		p.Device, p.Number, p.UMAD,
		known(a, FileNodeType, p.NodeType),
		known(a, FileNodeGUID, p.NodeGUID),
		known(a, FileGID, p.GUID),
		known(a, FileGID, p.GID),
		known(a, FileLinkLayer, p.LinkLayer),
		known(a, FileState, p.State),
		known(a, FilePhysState, p.PhysState),
		known(a, FileLID, p.LID),
		known(a, FileLMC, p.LMC),
		known(a, FileSMLID, p.SMLID),
		known(a, FileSMSL, p.SMSL),
		known(a, FileCapabilityMask, p.CapabilityMask),
		known(a, FileRate, p.Rate),
		reported,
		a,
	})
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
