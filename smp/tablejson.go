package smp

import (
	"encoding/json"
	"fmt"

	"github.com/go-infiniband/ib/umad"
)

type lftJSON struct {
	Unread []LIDRange `json:",omitempty"`
	Ports  []*uint8
}

// MarshalJSON gives the ports as numbers, and null for an entry that is not known.
func (t LFT) MarshalJSON() ([]byte, error) {
	out := lftJSON{Ports: make([]*uint8, len(t.Ports)), Unread: t.Unread}
	for lid := range t.Ports {
		if _, known := t.Port(umad.LID(lid)); known {
			out.Ports[lid] = &t.Ports[lid]
		}
	}
	return json.Marshal(out)
}

// UnmarshalJSON undoes [LFT.MarshalJSON]. A null entry is unread, whether or not
// the JSON lists it as such.
func (t *LFT) UnmarshalJSON(data []byte) error {
	var in lftJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	if len(in.Ports) > int(umad.MaxUnicastLID)+1 {
		return fmt.Errorf("a forwarding table of %d entries goes past the last unicast LID", len(in.Ports))
	}
	*t = LFT{Ports: make([]uint8, len(in.Ports)), Unread: in.Unread}
	for i, port := range in.Ports {
		if port != nil {
			t.Ports[i] = *port
			continue
		}
		t.Ports[i] = NoPort
		switch lid, last := umad.LID(i), len(t.Unread)-1; {
		case anyContains(in.Unread, lid):
		case last >= len(in.Unread) && t.Unread[last].Last == lid-1:
			t.Unread[last].Last = lid
		default:
			t.Unread = append(t.Unread, LIDRange{lid, lid})
		}
	}
	return nil
}

// MarshalJSON gives the ports as numbers, which encoding/json does not do for
// bytes. It reads them back by itself.
func (t MFT) MarshalJSON() ([]byte, error) {
	groups := make(map[umad.LID][]int, len(t.Groups))
	for lid, ports := range t.Groups {
		groups[lid] = make([]int, len(ports))
		for i, port := range ports {
			groups[lid][i] = int(port)
		}
	}
	type fields MFT
	return json.Marshal(struct {
		fields
		Groups map[umad.LID][]int
		Unread []LIDRange `json:",omitempty"`
	}{fields(t), groups, t.Unread})
}
