package health

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/go-infiniband/ib/discover"
)

// ErrNotRead is why a topic is not checked if the evidence has nothing on it.
var ErrNotRead = errors.New("it was not read")

// The other reasons for which a topic, or a part of one, is not checked.
var (
	errNoPlan   = errors.New("no plan was given")
	errNoPlanes = errors.New("the fabric has none")
	errNotHeld  = errors.New("the fabric's source does not hold them")
	errNoLIDs   = errors.New("no port has a LID")
	errNoneSet  = errors.New("no link has been set up by a subnet manager")
	errBehind   = errors.New("they may be in the part of the fabric that was not seen")
)

// Judge returns the verdict on the evidence. It does no I/O, and judges only what the
// evidence holds. Its time grows with switches times LIDs. opts may be nil.
//
// Planes that switches state in Links win over inference. The report then has a copy of e.
func (e *Evidence) Judge(opts *CheckOptions) *Report {
	opts = cmp.Or(opts, &CheckOptions{})
	e = e.withStatedPlanes()
	tiers, labels := newTiers(e.Fabric), e.labels()
	r := &Report{Evidence: e, Findings: inspect(e.Fabric, tiers)}
	for t := TopicLinks; t <= TopicRoutes; t++ {
		o := Outcome{Topic: t, Coverage: e.Coverage[t]}
		r.Findings = append(r.Findings, e.judge(&o, opts, labels)...)
		// A SHARP node is checked with its switch.
		o.Unchecked = slices.DeleteFunc(slices.Clone(o.Unchecked), func(h discover.Hole) bool { return errors.Is(h.Err, errAggregation) })
		if o.Status == Passed && (len(o.Holes) > 0 || e.Fabric.Err() != nil) {
			o.Status = Incomplete
		}
		r.Outcomes = append(r.Outcomes, o)
	}
	// These stand ahead of the findings that they explain.
	r.Findings = slices.Concat(darkPlanes(r.Findings, e.Fabric), lostPlanes(r.Findings, e.Fabric), r.Findings)
	r.Findings = slices.DeleteFunc(sortFindings(r.Findings), func(f Finding) bool {
		o, silenced := &r.Outcomes[f.Kind.Topic()-TopicLinks], slices.Contains(opts.Silence, f.Kind)
		if silenced {
			o.Silenced++
		} else if f.Kind.Severity() > Note {
			o.Status = Found
		}
		return silenced
	})
	label(r.Findings, labels)
	r.Findings = fold(r.Findings, tiers)
	for _, f := range r.Faults() {
		r.Outcomes[f.Kind.Topic()-TopicLinks].Faults++
	}
	return r
}

// judge sets the status of a topic to Passed if there is anything to judge it by, and
// says what there is not. It returns the findings that need more than the graph.
func (e *Evidence) judge(o *Outcome, opts *CheckOptions, labels map[PortID]string) []Finding {
	f := e.Fabric
	checked := func(found []Finding, c Coverage) []Finding {
		o.Status, o.Coverage = Passed, o.join(c)
		return found
	}
	unchecked := func(why error) []Finding {
		if len(o.Holes)+len(o.Unchecked) == 0 {
			o.pass(o.Topic.String(), why)
		}
		return nil
	}
	switch t := o.Topic; {
	case t != TopicLinks && errors.Is(f.Err(), discover.ErrLocalLinkDown):
		return unchecked(discover.ErrLocalLinkDown)
	case t == TopicPlanes && len(f.Planes()) == 0:
		return unchecked(errNoPlanes)
	case t == TopicSettings && !anyPort(f, hasPortInfo):
		return unchecked(errNotHeld)
	case t == TopicSettings && !anyPort(f, func(p *discover.Port) bool { return p.Peer != nil && isConfigured(p) }):
		return unchecked(errNoneSet)
	case t == TopicRoutes && len(e.Tables) > 0 && !anyPort(f, hasLID):
		return unchecked(errNoLIDs)
	case t == TopicPlan && opts.Expect == nil:
		return unchecked(errNoPlan)
	case t == TopicPlan:
		return checked(judgePlan(f, opts.Expect, labels))
	case t == TopicManagers && e.Managers != nil:
		return checked(judgeManagers(e))
	case t == TopicCounters && len(e.Counters) > 0:
		return checked(judgeCounters(e, opts))
	case t == TopicFirmware && slices.ContainsFunc(e.Chassis, hasFirmware):
		return checked(judgeFirmware(e.Chassis), Coverage{})
	case t == TopicSensors && slices.ContainsFunc(e.Chassis, hasSensors):
		return checked(judgeSensors(e.Chassis), Coverage{})
	case t == TopicPhysical && len(e.Links) > 0:
		return checked(judgeLinks(e.Links, opts.BER), Coverage{})
	case t == TopicRoutes && len(e.Tables) > 0:
		return checked(judgeRoutes(e))
	case t == TopicLinks || t == TopicPlanes || t == TopicCabling || t == TopicAddresses || t == TopicSettings:
		return checked(nil, graphLimits(f, t))
	}
	return unchecked(ErrNotRead)
}

// graphLimits says what [Inspect] cannot tell of a topic.
func graphLimits(f *discover.Fabric, t Topic) (c Coverage) {
	switch {
	case t == TopicLinks && !anyPort(f, hasPortInfo):
		c.pass("states and supported rates", errNotHeld)
	case t == TopicAddresses && !anyPort(f, hasLID):
		c.pass("LIDs", errNoLIDs)
	case t == TopicCabling && lacksUnknownPart(f):
		c.pass("missing uplinks and adapters", errBehind)
	case t == TopicCabling && len(unsurePlanes(f)) > 0:
		c.pass("missing adapters", errBehind)
	}
	return c
}

func hasLID(p *discover.Port) bool { return p.LID() != 0 }

func anyPort(f *discover.Fabric, is func(*discover.Port) bool) bool {
	for p := range f.Ports() {
		if is(p) {
			return true
		}
	}
	return false
}

// labels returns the places of all ports on their front panels that are known.
func (e *Evidence) labels() map[PortID]string {
	labels := make(map[PortID]string, len(e.Links))
	maps.Copy(labels, e.Labels)
	for i := range e.Links {
		if r := &e.Links[i]; r.Link.Label != "" {
			labels[r.ID()] = r.Link.Label
		}
	}
	return labels
}

// label gives findings the labels of their ports.
func label(found []Finding, labels map[PortID]string) {
	for i, f := range found {
		if f.Port != nil {
			found[i].Label = labels[f.Port.ID()]
		}
		if f.Peer != nil {
			found[i].PeerLabel = labels[f.Peer.ID()]
		}
	}
}
