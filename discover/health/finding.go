package health

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A Finding is one fault of a fabric, or a note on it; see [Kind.Severity].
type Finding struct {
	Kind Kind

	// Node, Port, the Peer at the other end of the link, and Plane say where.
	// Each is nil or zero where it does not apply.
	Node  *discover.Node `json:",omitempty"`
	Port  *discover.Port `json:",omitempty"`
	Peer  *discover.Port `json:",omitempty"`
	Plane uint8          `json:",omitzero"`
	// Label and PeerLabel are the places of Port and Peer on a switch's front
	// panel, as in [mlx.Port], if the switch has told them.
	Label     string `json:",omitempty"`
	PeerLabel string `json:",omitempty"`

	// Detail tells the fault in words that are safe to print, where the other fields
	// do not. [Finding.Describe] puts the place before it, and Others or Counts after.
	Detail string `json:"-"`

	// The rest depend on the Kind.
	Rate      speed.Rate       `json:",omitzero"`
	Best      speed.Rate       `json:",omitzero"`
	GUID      umad.GUID        `json:",omitzero"`
	LIDs      []umad.LID       `json:",omitempty"`
	VL        uint8            `json:",omitzero"`
	Others    []*discover.Port `json:",omitempty"`
	Excess    *Excess          `json:",omitempty"`
	Have      int              `json:",omitzero"`
	Want      int              `json:",omitzero"`
	Counts    []Count          `json:",omitempty"`
	Elapsed   time.Duration    `json:",omitzero"`
	Alarms    []mlx.Alarm      `json:",omitempty"`
	Diagnosis *mlx.Reason      `json:",omitempty"`
	Firmware  []Firmware       `json:",omitempty"`
	// Planned is the node or the far end that a [Plan] has here, in its own words, and
	// Lines holds its rows that say so.
	Planned string `json:",omitempty"`
	Lines   []int  `json:",omitempty"`

	// Also holds the findings that a [Report] has folded into this one, because
	// they have the same cause.
	Also []Finding `json:",omitempty"`
}

// An Excess is a counter above its limit, or saturated.
type Excess struct {
	Counter perf.Counter
	Value   perf.Value
	Limit   uint64
}

// A Count is how often something happened at a port. Lists of them start with the highest.
type Count struct {
	// Port is any plane of a host whose counters cover all its planes.
	Port *discover.Port
	// Name is that of a [perf.Counter], or of another count such as "PKeyViolations".
	Name  string
	Count uint64
}

// A Firmware is a version, and the nodes that run it.
type Firmware struct {
	Version mlx.Version
	PSID    mlx.PSID
	Nodes   []*discover.Node
}

// at returns a finding placed at p.
func at(kind Kind, p *discover.Port) Finding {
	f := Finding{Kind: kind, Node: p.Node, Port: p, Peer: p.Peer, Plane: p.Plane()}
	if f.Plane == 0 && p.Peer != nil {
		f.Plane = p.Peer.Plane()
	}
	return f
}

// atWhole is [at] for something that covers all planes if p is a plane of a host.
func atWhole(kind Kind, p *discover.Port) Finding {
	if p.Node.Planarized() {
		return Finding{Kind: kind, Node: p.Node}
	}
	return at(kind, p)
}

// sortCounts puts the highest first.
func sortCounts(counts []Count) []Count {
	slices.SortStableFunc(counts, func(a, b Count) int { return cmp.Compare(b.Count, a.Count) })
	return counts
}

// sortFindings orders findings by kind, and keeps the order within one.
func sortFindings(found []Finding) []Finding {
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Kind.rank(), b.Kind.rank()) })
	return found
}

// MarshalJSON gives the fields of f, its Severity, and its text as Message.
func (f Finding) MarshalJSON() ([]byte, error) {
	type fields Finding
	return json.Marshal(struct {
		fields
		Severity Severity
		Message  string
	}{fields(f), f.Kind.Severity(), f.String()})
}

// UnmarshalJSON fails with [errors.ErrUnsupported], since a finding points into
// a fabric. To read one, declare a struct with the members that you need.
func (*Finding) UnmarshalJSON([]byte) error {
	return fmt.Errorf("%w: a health.Finding cannot be unmarshalled, since it points into a fabric", errors.ErrUnsupported)
}
