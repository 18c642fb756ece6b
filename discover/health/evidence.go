package health

import (
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// Evidence is what has been read of a fabric. [Gather] reads it from a live one and
// topofile.ReadEvidence from a file, and a daemon can fill it from its own sweeps.
// Only Fabric is required: [Evidence.Judge] calls what is nil not checked.
type Evidence struct {
	Fabric *discover.Fabric

	// Managers is empty, and not nil, if they were looked for and none answered.
	Managers []Manager
	// Counters holds a reading of each port, and Earlier one from before.
	Counters, Earlier Counters
	// Links and Chassis are as from [Sweeper.Links] and [Sweeper.Chassis].
	Links   []LinkReading
	Chassis []ChassisReading
	// Labels holds the places of ports on their front panels, beside those in Links.
	Labels map[PortID]string
	// Tables holds the forwarding tables, by the node GUID of their switch.
	Tables map[umad.GUID]smp.LFT

	// Coverage says, for each topic, what is missing from the above. The holes of
	// the fabric are not repeated here.
	Coverage map[Topic]Coverage

	// Only Gather reads these, which say how far the tables tell the truth.
	routing map[umad.GUID]mlx.Routing
	lanes   lanes
}

// Counters holds one reading of the ports of a fabric.
type Counters map[PortID]perf.Counters

// cover adds to what is missing for a topic.
func (e *Evidence) cover(t Topic, c Coverage) {
	if e.Coverage == nil {
		e.Coverage = map[Topic]Coverage{}
	}
	e.Coverage[t] = e.Coverage[t].join(c)
}

// withStatedPlanes returns e, or a copy on a fabric with the planes that the switches
// state in Links, if those differ from what was inferred.
func (e *Evidence) withStatedPlanes() *Evidence {
	stated := (&LinkResult{Readings: e.Links}).Planes()
	differs := func(r LinkReading) bool {
		plane, ok := stated[r.ID()]
		return ok && r.Port != nil && plane != r.Port.Plane() && (r.Port.Peer != nil || r.Node.Plane() == 0 && !r.IsIdle())
	}
	if !slices.ContainsFunc(e.Links, differs) {
		return e
	}
	moved := *e
	moved.Fabric, moved.Links, moved.Managers = e.Fabric.WithPlanes(stated), slices.Clone(e.Links), slices.Clone(e.Managers)
	for i, r := range moved.Links {
		n := moved.Fabric.Node(r.Node.GUID)
		moved.Links[i].Node, moved.Links[i].Port = n, n.Port(r.Link.Number)
	}
	for i, m := range moved.Managers {
		if m.Port != nil {
			moved.Managers[i].Port = moved.Fabric.Node(m.Port.Node.GUID).Port(m.Port.Number)
		}
	}
	return &moved
}
