package sim

import (
	"context"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
)

// mlxState is the vendor agent's part of a [Node]. Its configuration space is
// plain memory that starts as zeros.
type mlxState struct {
	node   *Node
	space  map[uint32]uint32
	groups map[uint32]mlx.ConfigCounterGroup // by port
}

// mlxAgent returns the agent of Mellanox's class, for a request that arrived at p.
func (p *Port) mlxAgent() mad.Handler {
	n := p.node
	if n.mlx == nil {
		n.mlx = &mlxState{node: n, space: map[uint32]uint32{}, groups: map[uint32]mlx.ConfigCounterGroup{}}
	}
	return n.mlx
}

func (m *mlxState) ServeMAD(_ context.Context, q *mad.Query) (mad.Attribute, error) {
	set := q.Method == mad.MethodSet
	switch {
	case !set && q.Method != mad.MethodGet:
		return nil, mad.StatusUnsupportedMethod
	case asks[mad.ClassPortInfo](q) && !set:
		return &mad.ClassPortInfo{BaseVersion: 1, ClassVersion: mlx.Class.Version(), RespTimeValue: 18}, nil
	case asks[mlx.GeneralInfo](q) && !set:
		return m.generalInfo(), nil
	case asks[mlx.ConfigSpaceAccess](q):
		return m.configSpace(q)
	case asks[mlx.CounterGroupInfo](q) && !set, asks[mlx.ConfigCounterGroup](q):
		return m.counterGroups(q)
	}
	return nil, mad.StatusUnsupportedAttribute
}

// generalInfo agrees with the node's sysfs.
func (m *mlxState) generalInfo() *mlx.GeneralInfo {
	info := &mlx.GeneralInfo{
		HardwareRevision: uint16(m.node.info.Revision), DeviceID: m.node.info.DeviceID,
		ShortFirmware: [3]uint8{1, 0, 0}, Year: 0x2000, Month: 1, Day: 1,
	}
	copy(info.PSID[:], "SIM_0000000001")
	if info.Firmware().Major == 0 { // the device has the newer layout
		info.LongFirmware[0] = 1
	}
	return info
}

func (m *mlxState) configSpace(q *mad.Query) (mad.Attribute, error) {
	var access mlx.ConfigSpaceAccess
	n := int(q.Modifier >> 16 & 0x3f)
	if modifier, err := mlx.ConfigSpaceModifier(n); err != nil || q.Modifier != modifier {
		return nil, mad.StatusInvalidValue
	}
	if err := q.Decode(&access); err != nil {
		return nil, err
	}
	for i := range n {
		r := &access.Records[i]
		if q.Method == mad.MethodSet {
			m.space[r.Address] = m.space[r.Address]&^r.Mask | r.Data&r.Mask
		}
		r.Data = m.space[r.Address]
	}
	return &access, nil
}

func (m *mlxState) counterGroups(q *mad.Query) (mad.Attribute, error) {
	if q.Modifier >= uint32(len(m.node.ports)) {
		return nil, mad.StatusInvalidValue
	}
	if asks[mlx.CounterGroupInfo](q) {
		return &mlx.CounterGroupInfo{Groups: 2, Masks: [2]uint32{
			1<<mlx.XmitDataSL0To7 | 1<<mlx.XmitDataSL8To15 | 1<<mlx.RcvDataSL0To7,
			1<<mlx.XmitDataSL8To15 | 1<<mlx.RcvDataSL0To7 | 1<<mlx.RcvDataSL8To15,
		}}, nil
	}
	groups, changed := m.groups[q.Modifier]
	if !changed {
		groups = mlx.ConfigCounterGroup{Group0: mlx.XmitDataSL0To7, Group1: mlx.XmitDataSL8To15}
	}
	if q.Method == mad.MethodSet {
		err := q.Decode(&groups)
		if err != nil || groups.Check() != nil {
			return nil, mad.StatusInvalidValue
		}
		m.groups[q.Modifier] = groups
	}
	return &groups, nil
}
