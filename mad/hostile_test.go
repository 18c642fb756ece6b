package mad_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/dr"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/mad/ping"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

func errorOf[T any](_ T, err error) error { return err }

// callEveryClient makes each call whose course depends on what nodes answer.
func callEveryClient(ctx context.Context, pp *mad.PortPair, host, leaf mad.Addr) []error {
	c, admin, congestion := smp.New(pp), sa.New(pp, nil), cc.New(pp, 0)
	_, _, arbitration := c.VLArbitration(ctx, leaf, 1)
	vendor := mlx.New(pp)
	agent, agentErr := vendor.Agent(ctx, leaf)
	return []error{
		agentErr,
		errorOf(vendor.Link(ctx, agent, 1)),
		errorOf(vendor.Node(ctx, agent)),
		errorOf(vendor.Routing(ctx, leaf)),
		arbitration,
		errorOf(c.PKeys(ctx, leaf, 1)),
		errorOf(c.GUIDs(ctx, host)),
		errorOf(c.LFT(ctx, leaf)),
		errorOf(c.MFT(ctx, leaf)),
		errorOf(c.CounterPorts(ctx, host)),
		errorOf(c.CounterPorts(ctx, leaf)),
		errorOf(dr.Trace(ctx, c, host, mad.ToLID(2))),
		errorOf(dr.TraceMulticast(ctx, c, host, mad.ToLID(2), umad.MinMulticastLID)),
		errorOf(sa.Table[sa.NodeRecord](ctx, admin)),
		errorOf(sa.Table(ctx, admin, func(r *sa.SLToVLRecord) { r.LID, r.OutputPort = leaf.LID(), 1 })),
		errorOf(perf.New(pp).Counters(ctx, host, 1)),
		errorOf(congestion.Log(ctx, leaf)),
		errorOf(congestion.Table(ctx, host)),
		errorOf(mlx.New(pp).GeneralInfo(ctx, host)),
		errorOf(ping.New(pp, 0).CPUs(ctx, host)),
		errorOf(c.EnableRates(ctx, leaf, 1, speed.Rates{Widths: speed.WidthsOf(speed.X1)})),
	}
}

func TestEveryClientSurvivesHostileReplies(t *testing.T) {
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			fab, pp := sim.Open(t, sim.XDR())
			host, leaf := mad.ToGUID(fab.Node("host3").Port(1).GUID()), mad.ToLID(fab.Node("leaf1").LID())
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour) // of the bubble's clock
			defer cancel()
			must(t, errors.Join(callEveryClient(ctx, pp, host, leaf)...))

			rule := sim.Rule{Rate: 0.2, Seed: seed, Corrupt: seed%3 == 0}
			if !rule.Corrupt {
				// Every count and capacity at one of its extremes.
				rule.Edit = func(m mad.Message) {
					for i := range m.Data() {
						m.Data()[i] = byte(seed%3 - 2)
					}
				}
			}
			fab.Inject(rule)
			fab.ResetCounts()
			err := errors.Join(callEveryClient(ctx, pp, host, leaf)...)
			if n := fab.Counts(); ctx.Err() != nil || n.MADs > 20000 || n.LIDRoutedSMPs > 0 {
				t.Errorf("seed %d: sent %+v: %v", seed, n, err)
			}
		})
	}
}
