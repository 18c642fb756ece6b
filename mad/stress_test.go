package mad_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// Whatever is lost, late or busy, and whenever a context ends or the pair closes,
// each callback runs once, and the windows end up empty.
func TestEveryCallEndsOnce(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { stress(t, seed) })
		})
	}
}

func stress(t *testing.T, seed uint64) {
	rng := rand.New(rand.NewPCG(seed, 0))
	fab, err := sim.New([]sim.FatTree{sim.NDR(), sim.XDR()}[seed%2], &sim.Options{RealTime: true})
	must(t, err)
	t.Cleanup(fab.Close)
	hosts := []*sim.Node{fab.Node("host0"), fab.Node("host1"), fab.Node("host2"), fab.Node("host3")}
	switch rng.IntN(4) {
	case 0:
		fab.Origin().RequireGRH()
	case 1:
		fab.Origin().Port(1).SetPKeys(umad.DefaultPKeyLimited)
	}
	pp := fab.Origin().Open(t, &mad.Config{SMPWindow: 1 + rng.IntN(8), GMPWindow: 1 + rng.IntN(8)})

	const wait = mad.DefaultTimeout
	for _, rule := range []sim.Rule{
		{Drop: true}, {DropReply: true}, {Status: mad.StatusBusy}, {Duplicate: true},
		{Delay: wait / 8}, {Delay: wait}, {Delay: wait + wait/8 + 20*time.Millisecond}, {Delay: mad.DefaultAttempts * wait},
	} {
		rule.Rate, rule.Seed = 0.01+rng.Float64()/10, rng.Uint64()
		fab.Inject(rule)
	}
	moment := func() time.Duration { return time.Duration(rng.IntN(64)) * wait / 8 }
	for _, event := range []func(){fab.StopSM, hosts[3].Hang, func() { fab.MoveSM(hosts[1]) }, func() { _ = pp.Close() }} {
		if rng.IntN(3) == 0 {
			time.AfterFunc(moment(), event)
		}
	}

	var wg sync.WaitGroup
	workers := make([]stressWorker, 3)
	for i := range workers {
		ctx, cancel := context.WithTimeout(t.Context(), []time.Duration{moment(), 24 * time.Hour}[rng.IntN(2)])
		defer cancel()
		w := &workers[i]
		*w = stressWorker{batch: pp.Batch(ctx), rng: rand.New(rand.NewPCG(seed, uint64(i+1))), hosts: hosts}
		wg.Go(func() { w.run(t) })
	}
	wg.Wait()
	time.Sleep(time.Minute) // what was given up runs out

	if held := pp.Held(); held != 0 {
		t.Errorf("the idle engine holds %d things", held)
	}
}

// A stressWorker queues random requests on one batch, some from callbacks.
type stressWorker struct {
	batch *mad.Batch
	rng   *rand.Rand
	hosts []*sim.Node
	calls []int // how often each callback ran
}

func (w *stressWorker) run(t *testing.T) {
	for range 30 {
		w.queue()
		for w.batch.Load() > 12 && w.batch.Next() {
			continue
		}
	}
	w.batch.Wait()
	if slices.Min(w.calls) != 1 || slices.Max(w.calls) != 1 || w.batch.Load() != 0 {
		t.Errorf("the load is %d, and the callbacks ran %v times", w.batch.Load(), w.calls)
	}
}

func (w *stressWorker) queue() {
	port := w.hosts[w.rng.IntN(len(w.hosts))].Port(1)
	byGUID := mad.ToGUID(port.GUID())
	to := []mad.Addr{byGUID, byGUID.WithLID(port.LID()), mad.ToLID(port.LID())}[w.rng.IntN(3)]
	id, kind := len(w.calls), w.rng.IntN(7)
	w.calls = append(w.calls, 0)
	done := func(error) {
		w.calls[id]++
		if w.rng.IntN(3) == 0 {
			w.queue()
		}
	}
	switch kind {
	case 0:
		w.batch.Go(mad.Request{To: to, Method: mad.MethodSet, Attr: &perf.PortCounters{PortSelect: 1}}, done)
	case 1:
		w.batch.Go(mad.Request{To: to, Attr: &perf.PortCounters{PortSelect: 1}}, done)
	case 2:
		w.batch.Go(mad.Request{To: to, Attr: new(mad.NodeInfo)}, done)
	case 3:
		w.batch.Go(mad.Request{To: via(), Attr: new(mad.NodeInfo)}, done)
	case 4:
		w.batch.Go(mad.Request{To: mad.ToSM(), Class: mad.ClassSA, Attr: new(mad.ClassPortInfo)}, done)
	default:
		w.batch.Confirm([]mad.Class{mad.ClassSubn, mad.ClassPerf}[kind%2], to, func(_ mad.Addr, err error) { done(err) })
	}
}
