package discover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// A wayIn is a local pair, and what is known of where it leads.
type wayIn struct {
	pair     *mad.PortPair
	index    int // among the caller's pairs
	port     umad.Port
	planesUp int       // that can send SMPs
	manager  umad.GUID // of its port; zero until it is asked for
	err      error     // why the pair is in no subnet
}

// waysIn returns the pairs with the most planes up first. Planes need not meet, so
// a pair with fewer may see only a part of its subnet.
func waysIn(ctx context.Context, pairs []*mad.PortPair) []*wayIn {
	ways := make([]*wayIn, len(pairs))
	for i, pp := range pairs {
		ways[i] = &wayIn{pair: pp, index: i}
	}
	forEach(ways, func(w *wayIn) {
		w.port = w.pair.Local()
		planes, _ := w.pair.ProbePlanes(ctx) // a pair without SMPs has none
		for _, p := range planes {
			if p.IsUp() {
				w.planesUp++
			}
		}
	})
	slices.SortStableFunc(ways, func(a, b *wayIn) int { return cmp.Compare(b.planesUp, a.planesUp) })
	return ways
}

// forEach runs do for all ways at once, so that silent ones time out side by side.
func forEach(ways []*wayIn, do func(*wayIn)) {
	var wg sync.WaitGroup
	for _, w := range ways {
		wg.Go(func() { do(w) })
	}
	wg.Wait()
}

// isDown reports whether the link is down. The port of a switch has none.
func (w *wayIn) isDown() bool {
	return w.planesUp == 0 && w.port.Number != 0 && w.port.State == umad.StateDown
}

// askManager returns the port GUID of the pair's subnet manager.
func (w *wayIn) askManager(ctx context.Context) (umad.GUID, error) {
	if w.isDown() {
		return 0, ErrLocalLinkDown
	}
	sm, err := w.pair.Resolve(ctx, mad.ToSM())
	if err != nil {
		return 0, err
	}
	record, err := sa.Get(ctx, sa.New(w.pair, nil), func(r *sa.NodeRecord) { r.LID = sm.LID() })
	if err == nil && record.NodeInfo.PortGUID == 0 {
		err = fmt.Errorf("%w: the subnet manager's port has no GUID", mad.ErrBadReply)
	}
	return record.NodeInfo.PortGUID, err
}

// scan is [Scan], but gives no fabric for a link that is down.
func (w *wayIn) scan(ctx context.Context) (*Fabric, error) {
	if w.isDown() {
		return nil, ErrLocalLinkDown
	}
	return Scan(ctx, smp.New(w.pair), nil)
}
