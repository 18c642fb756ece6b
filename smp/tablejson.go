package smp

import (
	"encoding/json"
	"strconv"

	"github.com/go-infiniband/ib/umad"
)

// MarshalJSON gives the ports as numbers, and null for an entry that is not known.
func (t LFT) MarshalJSON() ([]byte, error) {
	b := []byte(`{"Ports":[`)
	for lid := range t.Ports {
		if lid > 0 {
			b = append(b, ',')
		}
		if port, known := t.Port(umad.LID(lid)); known {
			b = strconv.AppendUint(b, uint64(port), 10)
		} else {
			b = append(b, "null"...)
		}
	}
	return append(b, "]}"...), nil
}

// MarshalJSON gives the ports as numbers, which encoding/json does not do for bytes.
func (t MFT) MarshalJSON() ([]byte, error) {
	groups := make(map[umad.LID][]int, len(t.Groups))
	for lid, ports := range t.Groups {
		for _, port := range ports {
			groups[lid] = append(groups[lid], int(port))
		}
	}
	return json.Marshal(struct {
		LIDs   LIDRange
		Groups map[umad.LID][]int
		Unread []LIDRange `json:",omitempty"`
	}{t.LIDs, groups, t.Unread})
}
