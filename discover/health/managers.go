package health

import (
	"context"
	"errors"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// A manager is a port that says that a subnet manager runs behind it.
type manager struct {
	port *discover.Port
	info mad.SMInfo
	err  error
	// unreached says that err is about the port, so that the manager was not asked.
	unreached bool
}

func checkManagers(ctx context.Context, c *smp.Client, f *discover.Fabric) ([]Finding, []discover.Hole) {
	var masters, others []*discover.Port
	var holes []discover.Hole
	unsure := false // a manager could not even be asked
	for _, m := range askManagers(ctx, c, f) {
		switch {
		case m.err != nil:
			holes = append(holes, hole(m.port, "subnet manager", m.err))
			unsure = unsure || m.unreached || !errors.Is(m.err, mad.ErrTimeout)
		case m.info.SMState == mad.SMMaster:
			masters = append(masters, m.port)
		default:
			others = append(others, m.port)
		}
	}
	if len(masters) > 1 {
		several := at(SeveralMasterSMs, masters[0])
		several.Others = masters[1:]
		return []Finding{several}, holes
	}
	if len(masters) == 1 || unsure {
		return nil, holes
	}
	// The master may lie in a part of the fabric that the scan missed.
	if lid := c.PortPair().Local().SMLID; lid.IsUnicast() && !hasPortInfo(f.PortByLID(lid)) {
		if info, err := c.SMInfo(ctx, mad.ToLID(lid)); err == nil && info.SMState == mad.SMMaster {
			return nil, holes
		}
	}
	if ctx.Err() != nil {
		if len(holes) == 0 && f.Origin != nil {
			holes = append(holes, hole(f.Origin, "subnet manager", ctx.Err()))
		}
		return nil, holes
	}
	if mayLackPorts(f) {
		return nil, append(holes, discover.Hole{What: "master subnet manager", Err: errMasterUnseen})
	}
	return []Finding{{Kind: NoMasterSM, Others: others}}, holes
}

var errMasterUnseen = errors.New("none answers in the part of the fabric that was seen")

func hasPortInfo(p *discover.Port) bool { return p != nil && p.Known.Has(discover.KnownPortInfo) }

// askManagers reads the SMInfo of every endpoint that has the IsSM capability.
func askManagers(ctx context.Context, c *smp.Client, f *discover.Fabric) []*manager {
	var managers, asked []*manager
	var jobs []bulk.Job
	for p := range f.Ports() {
		if !p.IsEndPort() || !hasPortInfo(p) || !p.Info.CapabilityMask.Has(umad.CapIsSM) || p.Number != 0 && !p.IsUp() {
			continue
		}
		if slices.ContainsFunc(managers, func(m *manager) bool { return sameEndpoint(p, m.port) }) {
			continue
		}
		m := &manager{port: p}
		managers = append(managers, m)
		to := p.Addr()
		if _, routed := to.Path(); !routed {
			m.err = errNotScanned
			continue
		}
		jobs = append(jobs, bulk.Get(to, mad.Request{Attr: &m.info}))
		asked = append(asked, m)
	}
	_ = bulk.Read(ctx, c.PortPair(), jobs) // each job holds its outcome
	for i, m := range asked {
		m.err = jobs[i].Missed(0)
		m.unreached = jobs[i].Err() != nil
	}
	return managers
}
