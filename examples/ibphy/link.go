package main

import (
	"cmp"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

// A link has the ends that were read, which are one or two.
type link struct {
	Ends []end
	// Idle marks a cable that has no link, and is not expected to.
	Idle bool `json:",omitzero"`

	// The rest holds the worse of the ends, for sorting.
	faults              int
	ber, effective, raw float64
}

type end struct {
	Name string
	GUID umad.GUID
	LID  umad.LID
	*mlx.Link
	Faults []string `json:",omitempty"`

	plane uint8 // as stated, or else as inferred
}

func newLink(app *cli.App, limits health.BERLimits, readings ...*health.LinkReading) (l link) {
	l.Idle = true
	for _, r := range readings {
		if r == nil {
			continue
		}
		e := end{Name: app.NodeName(r.Node), GUID: r.Node.GUID, Link: r.Link, plane: r.Link.Plane}
		for _, f := range r.Faults(limits) {
			e.Faults = append(e.Faults, f.Detail)
		}
		for p := range r.Node.Endpoints() {
			e.LID = p.LID()
		}
		if r.Port != nil && !r.Node.Planarized() {
			e.LID = r.Port.LID()
		}
		if r.Port != nil && !e.Management {
			e.plane = cmp.Or(e.plane, r.Port.Plane())
		}
		l.Ends = append(l.Ends, e)
		l.Idle = l.Idle && r.IsIdle() && len(e.Faults) == 0
		l.faults += len(e.Faults)
		l.ber, l.effective, l.raw = max(l.ber, e.BER().Rate), max(l.effective, e.EffectiveBER.Rate), max(l.raw, e.RawBER.Rate)
	}
	return l
}

func worstFirst(a, b link) int {
	return cmp.Or(
		cmp.Compare(min(b.faults, 1), min(a.faults, 1)), cmp.Compare(b.ber, a.ber), cmp.Compare(b.faults, a.faults),
		cmp.Compare(b.effective, a.effective), cmp.Compare(b.raw, a.raw))
}
