package discover

import (
	"context"
	"maps"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/umad"
)

// A survey tells which parts of a scanned fabric still hold. It learns nothing
// new: what it doubts, [rescan] reads.
//
// It goes outwards from the local port one link at a time, and only over links
// that it has not found to be down. So a pulled cable costs no timeout.
type survey struct {
	fabric *Fabric

	// holds has the switches that the survey came to. The value is false for one
	// that was silent, or another node, and then missed is set.
	holds  map[*Node]bool
	missed bool
	// stale holds the ports to be read again, with their links. Port 0 stands for
	// a switch's own attributes. down holds those among them that have gone down.
	stale, down map[*Port]bool

	sent int // requests
}

// A stop is a switch on a survey's way.
type stop struct {
	entry *Port // by which path arrives
	path  mad.Path
}

// surveyFabric follows l through f, which was scanned through pp. It reports false
// if nothing of f can be relied on: the local port is silent, or has a new LID or
// subnet manager, which may have configured every port anew.
func surveyFabric(ctx context.Context, pp *mad.PortPair, f *Fabric, l leads) (v *survey, ok bool) {
	v = &survey{fabric: f, holds: map[*Node]bool{}, stale: map[*Port]bool{}, down: map[*Port]bool{}}
	maps.Copy(v.stale, l.ports)
	level, ok := v.start(ctx, pp)
	for len(level) > 0 {
		var jobs []bulk.Job
		var asked []*Node
		for _, at := range level {
			if _, named := l.switches[at.entry.Node]; named || l.all {
				jobs, asked = append(jobs, v.job(at)), append(asked, at.entry.Node)
			}
		}
		if bulk.Read(ctx, pp, jobs) != nil {
			v.missed = true
			for i, n := range asked {
				v.holds[n] = isWhole(&jobs[i])
			}
		}
		var next []stop
		for _, at := range level {
			for p := range at.entry.Node.Ports() {
				if v.holds[p.Node] {
					next = v.cross(next, at.path, p)
				}
			}
		}
		level = next
	}
	v.doubtUnexplained(l)
	if ok && l.all && l.managers && !v.missed && len(v.stale) == 0 { // so that every route holds
		v.compareManagers(ctx, pp)
	}
	return v, ok
}

// compareManagers doubts the ports at which a subnet manager has stopped, or the
// master has started again. The trap that says so needs a master to pass it on.
func (v *survey) compareManagers(ctx context.Context, pp *mad.PortPair) {
	master := v.fabric.Origin.EndPort().Info.MasterSMLID
	isSM := func(info *mad.PortInfo) bool { return info.CapabilityMask.Has(umad.CapIsSM) }
	b := pp.Batch(ctx)
	for n := range v.fabric.Nodes() {
		for p := range n.Endpoints() {
			if !isSM(&p.Info) && (!master.IsUnicast() || p.LID() != master) {
				continue
			}
			path, routed := p.Path()
			if !routed {
				continue
			}
			info := new(mad.PortInfo)
			v.sent++
			b.Go(mad.Request{To: mad.ToPath(path).WithGUID(p.GUID), Attr: info, Modifier: uint32(p.Number)}, func(err error) {
				if err != nil || isSM(info) != isSM(&p.Info) {
					v.doubtEndpoint(p)
				}
			})
		}
	}
	b.Wait()
}

// doubtEndpoint doubts p, and the other planes of a host, which share its capabilities.
func (v *survey) doubtEndpoint(p *Port) {
	v.stale[p] = true
	for plane := range p.Node.Ports() {
		if p.Node.Planarized() {
			v.stale[plane] = true
		}
	}
}

func isWhole(j *bulk.Job) bool {
	for part := range j.Parts {
		if j.Missed(part) != nil {
			return false
		}
	}
	return j.Err() == nil
}

// start reads the local ports, and returns the first switches.
func (v *survey) start(ctx context.Context, pp *mad.PortPair) (level []stop, ok bool) {
	planes, err := pp.ProbePlanes(ctx)
	v.sent += len(planes)
	if err != nil {
		return nil, false
	}
	local := v.fabric.Origin.Node
	for _, plane := range planes {
		p, now := local.Port(plane.Plane), &plane.Info
		if plane.Err != nil || p == nil || now.LID != p.Info.LID || now.MasterSMLID != p.Info.MasterSMLID {
			return nil, false
		}
		if local.IsSwitch() {
			v.holds[local] = true
			return []stop{{entry: p}}, true
		}
		v.compareInfo(p, now)
		level = v.cross(level, mad.Path{}, p)
	}
	return level, true
}

// cross adds the switch behind p to level, unless the survey has been there. The
// path leads to p's node.
func (v *survey) cross(level []stop, path mad.Path, p *Port) []stop {
	if p.Peer == nil || !p.Peer.Node.IsSwitch() || v.down[p] || path.Len() == mad.MaxHops {
		return level
	}
	if _, met := v.holds[p.Peer.Node]; met {
		return level
	}
	v.holds[p.Peer.Node] = true
	return append(level, stop{p.Peer, path.Append(p.Number)})
}

// job returns what to ask of a switch: who it is, and the states of its ports.
// Its parts are the ports whose states no table has given.
func (v *survey) job(at stop) bulk.Job {
	n := at.entry.Node
	get := func(b *mad.Batch, j *bulk.Job, attr mad.Attribute, modifier int, done func(error)) {
		v.sent++
		b.Go(mad.Request{To: j.To, Attr: attr, Modifier: uint32(modifier)}, done)
	}
	// The ports are taken from the top, so that those still unread are 1 to j.Parts.
	var readTable func(b *mad.Batch, j *bulk.Job, done func(error))
	readTable = func(b *mad.Batch, j *bulk.Job, done func(error)) {
		if j.Parts == 0 || !n.hasStateTable() {
			done(nil)
			return
		}
		table := new(mad.SwitchPortStateTable)
		size := len(table.States)
		block := j.Parts / size
		get(b, j, table, block, func(err error) {
			if err != nil {
				done(nil) // the ports are asked one by one
				return
			}
			for ; j.Parts >= max(block*size, 1); j.Parts-- {
				v.compare(n.ports[j.Parts], table.States[j.Parts%size])
			}
			readTable(b, j, done)
		})
	}
	return bulk.Job{
		To: mad.ToPath(at.path).WithGUID(n.ports[0].GUID), Class: mad.ClassSubn, Parts: int(n.Info.NumPorts),
		Trusted: true, // Open confirms it, and nothing that is read here is kept
		Open: func(b *mad.Batch, j *bulk.Job, done func(error)) {
			info := new(mad.NodeInfo)
			get(b, j, info, 0, func(err error) {
				switch {
				case err != nil:
					done(err)
				case info.NodeGUID != n.GUID || !n.matches(info) || at.path.Len() > 0 && info.LocalPortNum != at.entry.Number:
					done(ErrChanged)
				default:
					readTable(b, j, done)
				}
			})
		},
		Read: func(b *mad.Batch, j *bulk.Job, part int, done func(error)) {
			info := new(mad.PortInfo)
			get(b, j, info, part+1, func(err error) {
				if err == nil {
					v.compareInfo(n.ports[part+1], info)
				} else if refused(err) {
					v.stale[n.ports[part+1]], err = true, nil
				}
				done(err)
			})
		},
	}
}

func (n *Node) hasStateTable() bool {
	info := &n.ports[0].Info
	return info.CapabilityMask.Has(umad.CapCapabilityMask2) && info.CapabilityMask2.Has(mad.Cap2SwitchPortStateTable)
}

// compare notes the state that p has now.
func (v *survey) compare(p *Port, state umad.PortState) {
	if state != p.Info.PortState {
		v.stale[p], v.stale[p.EndPort()] = true, true
		v.down[p] = !state.IsUp()
	}
}

// compareInfo is compare for a whole PortInfo, which also shows a link that has
// trained again at another rate.
func (v *survey) compareInfo(p *Port, info *mad.PortInfo) {
	v.compare(p, info.PortState)
	now := *p
	now.Info = *info
	if now.Rate() != p.Rate() {
		v.stale[p] = true
	}
}

// doubts reports whether p or the far end of its link is stale.
func (v *survey) doubts(p *Port) bool { return v.stale[p] || v.stale[p.Peer] }

// doubtUnexplained doubts every link of a switch that has raised a trap and shows
// no difference. One of them went down and came up again, perhaps to another node.
func (v *survey) doubtUnexplained(l leads) {
	var unexplained []*Node
	for n, trapped := range l.switches {
		if trapped && !slices.ContainsFunc(n.ports[1:], v.doubts) {
			unexplained = append(unexplained, n)
		}
	}
	for _, n := range unexplained {
		for p := range n.Ports() {
			v.stale[p] = true
		}
	}
}
