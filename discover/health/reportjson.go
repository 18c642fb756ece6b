package health

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// reportVersion is that of a report's JSON, which [ReadCounters] reads back.
const reportVersion = 1

// MaxReportSize is the length of the longest file that [ReadCounters] accepts.
const MaxReportSize = 1 << 30

type portCounters struct {
	Node     umad.GUID
	Number   uint8
	Counters perf.Counters
}

// MarshalJSON gives the whole report, with a Version, and last the Counters, so that
// a later check can compare its own with them; see [ReadCounters].
func (r *Report) MarshalJSON() ([]byte, error) {
	e := r.Evidence
	out := struct {
		Version      int
		Time         time.Time `json:",omitzero"`
		Nodes, Links int
		Complete     bool
		Findings     []Finding
		Holes        []discover.Hole
		Outcomes     []Outcome
		Managers     []Manager      `json:",omitzero"`
		Counters     []portCounters `json:",omitempty"`
	}{
		Version: reportVersion, Time: e.Fabric.Time, Nodes: e.Fabric.Len(), Complete: r.Err() == nil,
		Findings: append([]Finding{}, r.Findings...), Holes: append([]discover.Hole{}, r.Holes()...),
		Outcomes: r.Outcomes, Managers: e.Managers,
	}
	for range e.Fabric.Links() {
		out.Links++
	}
	for _, id := range slices.SortedFunc(maps.Keys(e.Counters), PortID.Compare) {
		out.Counters = append(out.Counters, portCounters{id.Node, id.Number, e.Counters[id]})
	}
	return json.Marshal(out)
}

// UnmarshalJSON fails with [errors.ErrUnsupported], since a report points into a fabric.
func (*Report) UnmarshalJSON([]byte) error {
	return fmt.Errorf("%w: a health.Report cannot be unmarshalled; health.ReadCounters reads its counters", errors.ErrUnsupported)
}

// ReadCounters reads the counters from the JSON of a [Report], for [CheckOptions.Since].
func ReadCounters(r io.Reader) (Counters, error) {
	data, err := io.ReadAll(text.Limit(r, MaxReportSize))
	if err != nil {
		return nil, err
	}
	var in struct {
		Version  int
		Counters []portCounters
	}
	err = json.Unmarshal(data, &in)
	switch {
	case in.Version > reportVersion && in.Counters != nil:
		return nil, fmt.Errorf("the report has version %d, and this program reads up to %d", in.Version, reportVersion)
	case err != nil:
		return nil, fmt.Errorf("not the JSON of one health report: %w", err)
	case len(in.Counters) == 0:
		return nil, errors.New("the file holds no counters: it must be the JSON of a health report that read them")
	}
	counters := make(Counters, len(in.Counters))
	for _, p := range in.Counters {
		counters[PortID{Node: p.Node, Number: p.Number}] = p.Counters
	}
	return counters, nil
}
