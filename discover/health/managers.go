package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/group"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// A Manager is a subnet manager that has answered.
type Manager struct {
	// Port is nil for a master that lies beyond what the scan saw.
	Port     *discover.Port `json:",omitempty"`
	LID      umad.LID
	State    mad.SMState
	Priority uint8
	// Activity rises while the manager works.
	Activity uint32
}

// Managers asks every port of f that says that a subnet manager runs behind it.
// The error is a [*PartialError] that names those which gave no answer, or says
// that no master was found and f may lack it.
func Managers(ctx context.Context, c *smp.Client, f *discover.Fabric) ([]Manager, error) {
	managers, holes := readManagers(ctx, c, f)
	return managers, umad.Partial("the list of subnet managers", holes...)
}

// A candidate is a port that says that a subnet manager runs behind it.
type candidate struct {
	port *discover.Port
	info mad.SMInfo
	err  error
	// unreached says that err is about the port, so that the manager was not asked.
	unreached bool
}

// readManagers gives a hole for the master if none answered and there may yet be one.
func readManagers(ctx context.Context, c *smp.Client, f *discover.Fabric) ([]Manager, []discover.Hole) {
	managers := []Manager{}
	var holes []discover.Hole
	var doubt error // why there may be a master that has not answered
	for _, m := range askManagers(ctx, c, f) {
		if m.err == nil {
			managers = append(managers, Manager{m.port, m.port.LID(), m.info.SMState, m.info.Priority, m.info.ActCount})
			continue
		}
		holes = append(holes, hole(m.port, "subnet manager", m.err))
		if m.unreached || !errors.Is(m.err, mad.ErrTimeout) {
			doubt = errMasterUnseen
		}
	}
	if slices.ContainsFunc(managers, isMaster) {
		return managers, holes
	}
	// The master may lie in a part of the fabric that the scan missed.
	if lid := c.PortPair().Local().SMLID; doubt == nil && lid.IsUnicast() && !hasPortInfo(f.PortByLID(lid)) {
		if info, err := c.SMInfo(ctx, mad.ToLID(lid)); err == nil && info.SMState == mad.SMMaster {
			return append(managers, Manager{nil, lid, info.SMState, info.Priority, info.ActCount}), holes
		}
	}
	if mayLackPorts(f) {
		doubt = errMasterUnseen
	}
	if err := cmp.Or(ctx.Err(), doubt); err != nil {
		holes = append(holes, discover.Hole{What: whatMaster, Err: err})
	}
	return managers, holes
}

const whatMaster = "master subnet manager"

func isMaster(m Manager) bool { return m.State == mad.SMMaster }

func judgeManagers(e *Evidence) ([]Finding, Coverage) {
	var masters []Manager
	var others []*discover.Port
	for _, m := range e.Managers {
		if isMaster(m) {
			masters = append(masters, m)
		} else if m.Port != nil {
			others = append(others, m.Port)
		}
	}
	unsure := slices.ContainsFunc(e.Coverage[TopicManagers].Holes, func(h discover.Hole) bool { return h.What == whatMaster })
	switch {
	case len(masters) == 0 && !unsure:
		return []Finding{{Kind: NoMasterSM, Others: others}}, Coverage{}
	case len(masters) > 1:
		several := Finding{Kind: SeveralMasterSMs}
		for _, m := range masters {
			if m.Port != nil && several.Port == nil {
				several = at(SeveralMasterSMs, m.Port)
			} else if m.Port != nil {
				several.Others = append(several.Others, m.Port)
			}
		}
		return []Finding{several}, Coverage{}
	case len(masters) == 1:
		return wrongManagers(e.Fabric, masters[0]), Coverage{}
	}
	return nil, Coverage{}
}

// wrongManagers returns a finding for each other LID that ports have for the master.
func wrongManagers(f *discover.Fabric, master Manager) (found []Finding) {
	lids := []umad.LID{master.LID}
	if master.Port != nil {
		lids = slices.Collect(master.Port.LIDs())
	}
	var wrong []*discover.Port
	for n := range f.Nodes() {
		for p := range n.Endpoints() {
			if hasPortInfo(p) && p.LID() != 0 && !isStuck(p) && !slices.Contains(lids, p.Info.MasterSMLID) {
				wrong = append(wrong, p)
			}
		}
	}
	for _, ports := range group.By(wrong, func(p *discover.Port) umad.LID { return p.Info.MasterSMLID }) {
		finding := at(WrongSM, ports[0])
		finding.LIDs, finding.Others = []umad.LID{ports[0].Info.MasterSMLID}, ports[1:]
		finding.Detail = fmt.Sprintf("has LID %v for its subnet manager, and the master is at LID %v", finding.LIDs[0], master.LID)
		if len(ports) > 1 {
			finding.Detail += "; likewise"
		}
		found = append(found, finding)
	}
	return found
}

var errMasterUnseen = errors.New("none answers in the part of the fabric that was seen")

func hasPortInfo(p *discover.Port) bool { return p != nil && p.Known.Has(discover.KnownPortInfo) }

// askManagers reads the SMInfo of every endpoint that has the IsSM capability.
func askManagers(ctx context.Context, c *smp.Client, f *discover.Fabric) []*candidate {
	var managers, asked []*candidate
	var jobs []bulk.Job
	for p := range f.Ports() {
		if !p.IsEndPort() || !hasPortInfo(p) || !p.Info.CapabilityMask.Has(umad.CapIsSM) || p.Number != 0 && !p.IsUp() {
			continue
		}
		if slices.ContainsFunc(managers, func(m *candidate) bool { return sameEndpoint(p, m.port) }) {
			continue
		}
		m := &candidate{port: p}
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
