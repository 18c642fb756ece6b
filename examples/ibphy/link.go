package main

import (
	"cmp"
	"fmt"
	"slices"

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

func newLink(app *cli.App, maxBER float64, readings ...*health.LinkReading) (l link) {
	l.Idle = true
	for _, r := range readings {
		if r == nil {
			continue
		}
		e := end{Name: app.NodeName(r.Node), GUID: r.Node.GUID, Link: r.Link, Faults: faults(r, maxBER), plane: r.Link.Plane}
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
		l.Idle = l.Idle && isIdle(r) && len(e.Faults) == 0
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

// isIdle reports whether a port has no link, and shows no sign that it should: it
// is disabled or was taken down on purpose, or it has never had a link, sees no
// light, and has a sound module. The spare port of a twin transceiver is idle.
func isIdle(r *health.LinkReading) bool {
	const firstModuleFault = 1025
	switch l := r.Link; {
	case l.IsUp() || r.Port != nil && r.Port.IsUp() && l.State == 0:
		return false
	case l.State == umad.PhysDisabled || l.LastDown != nil && l.LastDown.Intended:
		return true
	case r.Node.Planarized() || l.LastDown != nil || l.Events != nil && l.Events.Downs > 0:
		return false
	case l.Diagnosis != nil && l.Diagnosis.Code >= firstModuleFault:
		return false
	case l.Module == nil:
		return true
	default:
		rx := l.Module.RxDBm
		return len(rx.Values) == 0 || rx.Low == rx.High || slices.Max(rx.Values) < rx.Low
	}
}

// faults says what is wrong at one end.
func faults(r *health.LinkReading, maxBER float64) (found []string) {
	l, idle := r.Link, isIdle(r)
	switch {
	case idle:
	case !l.IsUp() && (l.State != 0 || r.Port == nil || !r.Port.IsUp()):
		found = append(found, "the link is down"+whyDown(l))
	case l.HasFault():
		found = append(found, "the firmware says: "+diagnosis(l))
	}
	if ber := l.BER(); ber.Rate > maxBER {
		found = append(found, fmt.Sprintf("errors reach packets at a rate of %v, above %v", ber, maxBER))
	}
	module := l.Module
	if module != nil && l.State != 0 && !l.IsUp() {
		module = new(*module)
		module.RxDBm = mlx.Gauge{} // the darkness is no second fault
	}
	for _, alarm := range module.Alarms() {
		if !idle || !alarm.Low {
			found = append(found, "the module's "+alarm.String())
		}
	}
	return found
}

func whyDown(l *mlx.Link) (why string) {
	if l.HasFault() {
		why = ": " + diagnosis(l)
	}
	if l.LastDown != nil {
		why += "; the cause: " + lastDown(l)
	}
	return why
}
