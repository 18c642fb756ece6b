package health

import (
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/enum"
	"github.com/go-infiniband/ib/umad"
)

// A Report is the verdict on a fabric.
type Report struct {
	Evidence *Evidence
	// Findings has one entry for each cause, the worst first.
	Findings []Finding
	// Outcomes has one entry for each topic.
	Outcomes []Outcome
}

// An Outcome is the verdict on one topic.
type Outcome struct {
	Topic  Topic
	Status Status
	// Faults counts the errors and warnings, but for those that were folded into
	// others. Silenced counts the findings that [CheckOptions.Silence] left out.
	Faults   int
	Silenced int `json:",omitzero"`
	// Coverage says what was not checked, and why.
	Coverage
}

// A Status says how a topic came out.
//
//ib:text enum status
type Status uint8

// The statuses.
const (
	NotChecked Status = iota // there was nothing to judge by
	Passed                   // no fault was found; see the Unchecked for the limits of that
	Incomplete               // no fault was found, and the fabric or the topic has holes
	Found                    // there are faults, and perhaps holes too
)

// String returns "not checked", "passed", "incomplete" or "found".
func (s Status) String() string { return enum.Name(s, "not checked", "passed", "incomplete", "found") }

// Faults returns the findings that are errors or warnings.
func (r *Report) Faults() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Kind.Severity() == Note })
}

// Holes returns those of the fabric, and then those of every topic.
func (r *Report) Holes() []discover.Hole {
	holes := slices.Clone(r.Evidence.Fabric.Holes)
	for _, o := range r.Outcomes {
		for _, h := range o.Holes {
			if o.Topic != TopicSensors || h.What != whatChassis { // the firmware has those too
				holes = append(holes, h)
			}
		}
	}
	return holes
}

// Err returns a [*PartialError] with the holes, or nil if the check is complete.
func (r *Report) Err() error {
	if stopped := r.Evidence.Fabric.Stopped; stopped != nil {
		return &PartialError{Result: "check", Holes: r.Holes(), Stopped: stopped}
	}
	return umad.Partial("check", r.Holes()...)
}
