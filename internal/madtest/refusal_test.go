package madtest

import (
	"context"
	"errors"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/ping"
	"github.com/go-infiniband/ib/mad/trap"
	"github.com/go-infiniband/ib/smp"
)

func TestWideValuesAreNotSent(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	fabric.ResetCounts()
	ctx, c := t.Context(), smp.New(pp)
	_, pingErr := ping.New(pp, 1<<24|ping.DefaultOUI).Ping(ctx, mad.ToLID(2))
	for name, err := range map[string]error{
		"OUI":    pingErr,
		"trap":   c.SendTrap(ctx, &trap.BadPKey{SourceQP: 1 << 24}),
		"notice": c.SendTrap(ctx, &trap.Other{Notice: mad.Notice{Type: 128}}),
	} {
		if !errors.Is(err, mad.ErrBadRequest) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if n := fabric.Counts(); n != (sim.Counts{}) {
		t.Errorf("sent %+v", n)
	}
}

func TestWideValueIsNotAnswered(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	fabric.Node("host1").Handle(mad.ClassCC, mad.HandlerFunc(func(context.Context, *mad.Query) (mad.Attribute, error) {
		return &mad.ClassPortInfo{RespTimeValue: 32}, nil
	}))
	_, err := pp.Do(t.Context(), mad.Request{To: mad.ToLID(2), Class: mad.ClassCC, Attr: new(mad.ClassPortInfo)})
	if !errors.Is(err, mad.StatusInvalidValue) {
		t.Errorf("got %v", err)
	}
}
