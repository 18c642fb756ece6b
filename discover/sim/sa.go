package sim

import (
	"context"
	"slices"

	"github.com/go-infiniband/ib/internal/samask"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

// DefaultSAKey is the SM_Key that the subnet administrator trusts until
// [Fabric.SetSAKey]. It is also OpenSM's default.
const DefaultSAKey mad.Key = 1

// maxTable is the length in bytes beyond which a table is refused.
const maxTable = 256 << 20

// saState is the subnet administrator's part of a [Fabric]. The administrator
// answers from the fabric as it is, like one whose manager sweeps without pause.
type saState struct {
	key    mad.Key  // zero for the default
	owner  *manager // the one that the subscriptions and services were made with
	byGUID map[umad.GUID]*Port
	byLID  map[umad.LID]*Port

	groups        []*group // nil until first needed
	services      []sa.ServiceRecord
	subscriptions []subscription
	awaited       map[uint64]bool // the transaction ids of unacknowledged reports
}

// SetSAKey sets the SM_Key of trusted clients. The subnet administrator ignores
// a request that has another key than this or zero.
func (f *Fabric) SetSAKey(key mad.Key) {
	f.lock()
	defer f.unlock()
	f.sa.key = key
}

// saAgent returns the subnet administrator, for a request that arrived at p.
func (p *Port) saAgent() mad.Handler {
	return mad.HandlerFunc(func(_ context.Context, q *mad.Query) (mad.Attribute, error) {
		f := p.node.fab
		f.saSession()
		key := q.Message.Key()
		if key != 0 && key != f.sa.key && (f.sa.key != 0 || key != DefaultSAKey) {
			return nil, mad.ErrNoReply
		}
		r := &saRequest{Query: q, f: f, mask: q.Message.ComponentMask(), trusted: key != 0}
		return r.serve()
	})
}

// saSession forgets what was registered with an earlier subnet manager.
func (f *Fabric) saSession() {
	if sm := f.master(); sm != nil && sm.manager() != f.sa.owner {
		f.sa.owner, f.sa.subscriptions, f.sa.services = sm.manager(), nil, nil
	}
}

type saRequest struct {
	*mad.Query
	f       *Fabric
	mask    uint64
	trusted bool
}

func (r *saRequest) has(components uint64) bool { return r.mask&components == components }

// selects reports whether the request has both a value and its selector.
func (r *saRequest) selects(value uint64) bool { return r.has(value | value>>1) }

func (r *saRequest) serve() (mad.Attribute, error) {
	const classPortInfo, informInfo = 0x0001, 0x0003
	switch get, set := r.Method == mad.MethodGet, r.Method == mad.MethodSet; {
	case get && r.AttrID == classPortInfo:
		const (
			multicast, matchCapabilities                     = 1 << 9, 1 << 13
			multicastTop, extendedSpeeds, matchCapabilities2 = 1 << 3, 1 << 7, 1 << 10
		)
		return &mad.ClassPortInfo{
			BaseVersion: 1, ClassVersion: mad.ClassSA.Version(), RespTimeValue: 16,
			CapabilityMask: multicast | matchCapabilities, CapabilityMask2: multicastTop | extendedSpeeds | matchCapabilities2,
		}, nil
	case get || r.Method == mad.MethodGetTable:
		return r.query()
	case !set && r.Method != mad.MethodDelete:
		return nil, mad.StatusUnsupportedMethod
	case set && r.AttrID == informInfo:
		return r.subscribe()
	case set && r.AttrID == samask.MCMember:
		return r.join()
	case r.AttrID == samask.MCMember:
		return r.leave()
	case r.AttrID == samask.Service:
		return r.register()
	}
	return nil, mad.StatusUnsupportedAttribute
}

func (r *saRequest) query() (mad.Attribute, error) {
	switch r.AttrID {
	case samask.Node:
		return answerQuery(r, r.nodes)
	case samask.PortInfo:
		return answerQuery(r, r.portInfos)
	case samask.SwitchInfo:
		return answerQuery(r, r.switchInfos)
	case samask.Link:
		return answerQuery(r, r.links)
	case samask.SMInfo:
		return answerQuery(r, r.smInfos)
	case samask.LFT:
		return answerQuery(r, r.linearTables)
	case samask.MFT:
		return answerQuery(r, r.multicastTables)
	case samask.SLToVL:
		return answerQuery(r, r.laneMaps)
	case samask.VLArb:
		return answerQuery(r, r.arbitrationTables)
	case samask.PKey:
		if !r.trusted {
			return nil, sa.StatusInvalidRequest
		}
		return answerQuery(r, r.pkeyTables)
	case samask.GUIDInfo:
		return answerQuery(r, r.guidInfos)
	case samask.Path:
		return answerQuery(r, r.paths)
	case samask.MCMember:
		return answerQuery(r, r.members)
	case samask.Service:
		return answerQuery(r, r.services)
	case samask.InformInfo:
		return answerQuery(r, r.subscriptions)
	}
	return nil, mad.StatusUnsupportedAttribute
}

// saRows collects the records that equal a query in the components of its mask.
type saRows[R any] struct {
	r    *saRequest
	want *R // the query
	// conceal, if set, clears what the client may match but not see.
	conceal func(*R)

	spec        mad.Spec
	stride      int
	compared    []byte // the bits of a record that must equal the query's
	data, spare []byte
	failure     error
}

// handled takes components out of the comparison, since the caller compares them.
// It reports whether the query has any of them.
func (t *saRows[R]) handled(components uint64) bool {
	for i, bits := range samask.Of(t.spec.ID).Bits(components, t.spec.Size) {
		t.compared[i] &^= bits
	}
	return t.r.mask&components != 0
}

func (t *saRows[R]) add(record *R) {
	if len(t.data) > maxTable {
		t.failure = sa.StatusNoResources
		return
	}
	attr, query := any(record).(mad.Attribute), t.r.Message.Data()
	clear(t.spare)
	attr.Encode(t.spare)
	if !samask.Equal(t.spare, query, t.compared) {
		return
	}
	if t.conceal != nil && !t.r.trusted {
		shown := *record
		t.conceal(&shown)
		any(&shown).(mad.Attribute).Encode(t.spare)
	}
	t.data = append(t.data, t.spare...)
}

// answerQuery answers a Get or a GetTable from the records that list adds.
func answerQuery[R sa.Record](r *saRequest, list func(*saRows[R])) (mad.Attribute, error) {
	t := &saRows[R]{r: r, want: new(R)}
	attr := any(t.want).(mad.Attribute)
	if err := r.Decode(attr); err != nil {
		return nil, err
	}
	t.spec = attr.Spec()
	t.stride = (t.spec.Size + 7) &^ 7
	t.compared, t.spare = samask.Of(t.spec.ID).Bits(r.mask, t.spec.Size), make([]byte, t.stride)
	list(t)
	switch get := r.Method == mad.MethodGet; {
	case t.failure != nil:
		return nil, t.failure
	case get && len(t.data) == 0:
		return nil, sa.StatusNoRecords
	case get && len(t.data) > t.stride:
		return nil, sa.StatusTooManyRecords
	}
	t.spec.Size = len(t.data)
	return &mad.Raw{Attr: t.spec, Data: t.data, RecordSize: t.stride}, nil
}

// listed reports whether the subnet administrator has records of an end port.
func (p *Port) listed() bool { return p.info.LID.IsUnicast() && p.inService() }

// listedPorts returns all the end ports that have records.
func (f *Fabric) listedPorts() []*Port {
	return slices.DeleteFunc(slices.Collect(f.endPorts()), func(p *Port) bool { return !p.listed() })
}

// listedByLID returns the end port that has records and the LID, or nil.
func (f *Fabric) listedByLID(lid umad.LID) *Port {
	return lookUp(f, &f.sa.byLID, lid, (*Port).owns)
}

// listedByGID returns the end port that has records and the GID, or nil.
func (f *Fabric) listedByGID(gid umad.GID) *Port {
	p := lookUp(f, &f.sa.byGUID, gid.GUID(), func(p *Port, guid umad.GUID) bool { return p.guid == guid })
	if p == nil || gid != p.gid() && gid.Prefix() != umad.DefaultSubnetPrefix {
		return nil
	}
	return p
}

// lookUp finds a port through one of the indexes. Those are hints, which are
// made anew when a search shows them to be out of date.
func lookUp[K comparable](f *Fabric, index *map[K]*Port, key K, has func(*Port, K) bool) *Port {
	if p := (*index)[key]; p != nil && has(p, key) && p.listed() {
		return p
	}
	for p := range f.endPorts() {
		if has(p, key) && p.listed() {
			f.sa.byGUID, f.sa.byLID = map[umad.GUID]*Port{}, map[umad.LID]*Port{}
			for _, end := range slices.Backward(f.listedPorts()) {
				f.sa.byGUID[end.guid] = end
				for lid := end.info.LID; end.owns(lid); lid++ {
					f.sa.byLID[lid] = end
				}
			}
			return p
		}
	}
	return nil
}
