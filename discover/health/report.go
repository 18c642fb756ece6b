package health

import (
	"cmp"
	"slices"

	"github.com/go-infiniband/ib/discover"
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
	Topic Topic
	Coverage
}

// Judge returns the verdict on the evidence. It does no I/O, and judges only what
// the evidence holds. opts may be nil.
func (e *Evidence) Judge(opts *CheckOptions) *Report {
	opts = cmp.Or(opts, &CheckOptions{})
	r := &Report{Evidence: e, Findings: Inspect(e.Fabric)}
	add := func(t Topic) func([]Finding, Coverage) {
		return func(found []Finding, c Coverage) {
			r.Findings = append(r.Findings, found...)
			r.Outcomes = append(r.Outcomes, Outcome{t, e.Coverage[t].join(c)})
		}
	}
	if opts.Expect != nil {
		add(TopicPlan)(judgePlan(e.Fabric, opts.Expect))
	}
	if e.Managers != nil {
		add(TopicManagers)(judgeManagers(e))
	}
	if e.Counters != nil {
		add(TopicCounters)(judgeCounters(e, opts.Thresholds))
	}
	if e.Tables != nil {
		add(TopicRoutes)(judgeRoutes(e))
	}
	sortFindings(r.Findings)
	return r
}

// Faults returns the findings that are errors or warnings.
func (r *Report) Faults() []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Kind.Severity() == Note })
}

// Err returns a [*PartialError] with the holes of the fabric and of every topic, or nil.
func (r *Report) Err() error {
	f := r.Evidence.Fabric
	holes := slices.Clone(f.Holes)
	for _, o := range r.Outcomes {
		holes = append(holes, o.Holes...)
	}
	if f.Stopped != nil {
		return &discover.PartialError{Result: "check", Holes: holes, Stopped: f.Stopped}
	}
	return umad.Partial("check", holes...)
}
