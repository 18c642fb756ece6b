package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

// BERLimits holds the highest bit error rates that pass. A zero is the default.
type BERLimits struct {
	// Packets is for the errors that reach packets, which [mlx.Link.BER] gives: the
	// symbol rate from HDR on, and the effective rate before.
	Packets float64
	// Effective is for the errors that correction leaves, on links that send those again.
	Effective float64
}

// The defaults of [BERLimits]. No open source has NVIDIA's own limits.
const (
	DefaultPacketBER    = 1e-12
	DefaultEffectiveBER = 1e-8
)

// IsIdle reports whether the port has no link, and shows no sign that it should: it
// is disabled or was taken down on purpose, or it has never had a link, sees no
// light, and has a sound module. The spare port of a twin transceiver is idle.
func (r *LinkReading) IsIdle() bool {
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

// Faults returns what is wrong at this end of the link, each with a Detail.
func (r *LinkReading) Faults(limits BERLimits) (found []Finding) {
	l, idle := r.Link, r.IsIdle()
	add := func(kind Kind, detail string) *Finding {
		f := Finding{Kind: kind, Node: r.Node, Port: r.Port, Peer: r.peer(), Plane: l.Plane, Detail: detail}
		if r.Port != nil && !l.Management {
			f.Plane = cmp.Or(f.Plane, r.Port.Plane())
		}
		found = append(found, f)
		return &found[len(found)-1]
	}
	switch {
	case idle:
	case !l.IsUp() && (l.State != 0 || r.Port == nil || !r.Port.IsUp()):
		add(LinkDown, "the link is down"+whyDown(l)).Diagnosis = l.Diagnosis
	case l.HasFault():
		add(LinkDiagnosis, "the firmware says: "+l.Diagnosis.String()).Diagnosis = l.Diagnosis
	}

	packets, effective := cmp.Or(limits.Packets, DefaultPacketBER), cmp.Or(limits.Effective, DefaultEffectiveBER)
	switch ber := l.BER(); {
	case ber.Rate > packets:
		add(HighBER, fmt.Sprintf("errors reach packets at a rate of %v, above %v", ber, packets)).Alarms =
			[]mlx.Alarm{{What: "rate of errors that reach packets", Value: ber.Rate, Limit: packets}}
	case l.EffectiveBER.Rate > effective:
		add(HighBER, fmt.Sprintf("correction leaves errors at a rate of %v, above %v", l.EffectiveBER, effective)).Alarms =
			[]mlx.Alarm{{What: "effective bit error rate", Value: l.EffectiveBER.Rate, Limit: effective}}
	}
	// Over months a sound link collects a few such blocks, which its rate then shows.
	if rate, blocks := l.EffectiveBER.Rate, r.uncorrectable(); blocks.Count > 0 && (rate == 0 || rate > packets) {
		add(FECUncorrectable, fmt.Sprintf("%d blocks could not be corrected", blocks.Count)).Counts = []Count{blocks}
	}

	module := l.Module
	if module != nil && l.State != 0 && !l.IsUp() {
		module = new(*module)
		module.RxDBm = mlx.Gauge{} // the darkness is no second fault
	}
	alarms := slices.DeleteFunc(module.Alarms(), func(a mlx.Alarm) bool { return idle && a.Low })
	if len(alarms) > 0 {
		add(ModuleAlarm, "the module's "+joinAlarms(alarms)).Alarms = alarms
	}
	return found
}

// uncorrectable counts the blocks that a link which is up could not correct.
func (r *LinkReading) uncorrectable() Count {
	c := Count{Port: r.Port, Name: "UncorrectableBlocks"}
	if r.Port != nil && r.Link.Events != nil && r.Link.IsUp() {
		c.Count = r.Link.Events.UncorrectableBlocks
	}
	return c
}

func whyDown(l *mlx.Link) (why string) {
	if l.HasFault() {
		why = ": " + l.Diagnosis.String()
	}
	if l.LastDown != nil {
		why += "; the cause: " + l.LastDown.String()
	}
	return why
}

func joinAlarms(alarms []mlx.Alarm) string {
	const most = 3 // a module has several for each of its lanes
	var parts []string
	for _, a := range alarms[:min(most, len(alarms))] {
		parts = append(parts, a.String())
	}
	if len(alarms) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(alarms)-most))
	}
	return strings.Join(parts, "; ")
}

func judgeLinks(readings []LinkReading, limits BERLimits) (found []Finding) {
	var old []Count
	for i := range readings {
		faults := readings[i].Faults(limits)
		found = append(found, faults...)
		isFault := slices.ContainsFunc(faults, func(f Finding) bool { return f.Kind == FECUncorrectable })
		if blocks := readings[i].uncorrectable(); blocks.Count > 0 && !isFault {
			old = append(old, blocks)
		}
	}
	slices.SortStableFunc(found, func(a, b Finding) int {
		if a.Kind == HighBER && b.Kind == HighBER {
			return cmp.Compare(b.Alarms[0].Value/b.Alarms[0].Limit, a.Alarms[0].Value/a.Alarms[0].Limit)
		}
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), highestFirst(a, b))
	})
	if old != nil {
		found = append(found, oldCounts(old))
	}
	return found
}
