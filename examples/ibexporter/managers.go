package main

import (
	"context"
	"strconv"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
)

// readManagers asks the subnet managers, or on a host without an SMI device takes the
// subnet administrator's word for them.
func readManagers(ctx context.Context, pp *mad.PortPair, f *discover.Fabric, opts *sa.Options) ([]health.Manager, error) {
	if len(pp.Planes()) > 0 {
		return health.Managers(ctx, smp.New(pp), f)
	}
	records, err := sa.Table[sa.SMInfoRecord](ctx, sa.New(pp, opts))
	var managers []health.Manager
	for _, r := range records {
		managers = append(managers, health.Manager{
			Port: f.PortByGUID(r.SMInfo.GUID), LID: r.LID, State: r.SMInfo.SMState, Priority: r.SMInfo.Priority, Activity: r.SMInfo.ActCount,
		})
	}
	return managers, err
}

func writeManagers(w *writer, managers []health.Manager) {
	each := func(value func(health.Manager) float64) {
		for _, m := range managers {
			guid := label("guid", "") // a master that is out of sight
			if m.Port != nil {
				guid = nodeLabel(m.Port.Node)
			}
			w.sample(value(m), guid, label("lid", strconv.Itoa(int(m.LID))))
		}
	}
	w.gauge("sm_state", "A subnet manager's state: 0 NotActive, 1 Discovering, 2 Standby, 3 Master.")
	each(func(m health.Manager) float64 { return float64(m.State) })
	w.gauge("sm_priority", "A subnet manager's priority, of which 15 is the highest.")
	each(func(m health.Manager) float64 { return float64(m.Priority) })
	w.counter("sm_activity_total", "A count that rises while a subnet manager works.")
	each(func(m health.Manager) float64 { return float64(m.Activity) })
}
