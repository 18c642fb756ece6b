package cc_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
	"github.com/go-infiniband/ib/umad"
)

// countSent counts the requests of a method, lost or not. Call it before
// injecting a fault.
func countSent(fabric *sim.Fabric, method mad.Method) *int {
	n := new(int)
	fabric.Inject(sim.Rule{Class: mad.ClassCC, Method: method, Match: func(mad.Message) bool {
		*n++
		return true
	}})
	return n
}

func TestUnansweredSetIsReadBack(t *testing.T) {
	ctx := t.Context()
	// Each write reports whether the node then holds the value.
	writes := map[string]func(c *cc.Client, leaf, host mad.Addr) (bool, error){
		"switch": func(c *cc.Client, leaf, _ mad.Addr) (bool, error) {
			s := cc.SwitchCongestionSetting{ControlMap: cc.ControlThreshold, Threshold: 5, MarkingRate: 9}
			err := c.Set(ctx, leaf, &s, 0)
			return s.Threshold == 5 && s.MarkingRate == 0, err
		},
		"block of ports": func(c *cc.Client, leaf, _ mad.Addr) (bool, error) {
			want := cc.PortSetting{Valid: true, Threshold: 5}
			err := c.Set(ctx, leaf, &cc.SwitchPortCongestionSetting{Ports: [32]cc.PortSetting{1: want}}, 0)
			got, _ := c.PortSetting(ctx, leaf, 1)
			return got == want, err
		},
		"port": func(c *cc.Client, leaf, _ mad.Addr) (bool, error) {
			want := cc.PortSetting{Valid: true, Threshold: 5}
			got, err := c.SetPortSetting(ctx, leaf, 33, want)
			held, _ := c.PortSetting(ctx, leaf, 33)
			return got == want && held == want, err
		},
		"adapter": func(c *cc.Client, _, host mad.Addr) (bool, error) {
			s := cc.CACongestionSetting{ControlMap: 2, Entries: [16]cc.CAEntry{{CCTIMin: 1}, {CCTIMin: 2}}}
			err := c.Set(ctx, host, &s, 0)
			return s.Entries == [16]cc.CAEntry{1: {CCTIMin: 2}}, err
		},
		"table": func(c *cc.Client, _, host mad.Addr) (bool, error) {
			err := c.SetTable(ctx, host, delays(3))
			got, _ := c.Table(ctx, host)
			return len(got) == 3, err
		},
	}
	for _, tt := range []struct {
		rule sim.Rule
		sets int
		err  error
	}{
		{sim.Rule{DropReply: true}, 1, nil},
		{sim.Rule{Drop: true, Limit: 1}, 2, nil},
		{sim.Rule{Drop: true}, mad.DefaultAttempts, mad.ErrOutcomeUnknown},
	} {
		for name, write := range writes {
			fabric, pp := sim.Open(t, sim.XDR())
			sets := countSent(fabric, mad.MethodSet)
			tt.rule.Method = mad.MethodSet
			fabric.Inject(tt.rule)
			held, err := write(cc.New(pp, 0), mad.ToLID(fabric.Node("spine0").LID()), mad.ToLID(2))
			if !errors.Is(err, tt.err) || held != (tt.err == nil) || *sets != tt.sets {
				t.Errorf("%s: held %t after %d Sets, %v; want %d Sets, %v", name, held, *sets, err, tt.sets, tt.err)
			}
		}
	}
}

func TestKeyIsSentOnceAndNotReadBack(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	fabric.Inject(sim.Rule{Method: mad.MethodSet, DropReply: true})
	fabric.ResetCounts()
	err := cc.New(pp, 0).Set(t.Context(), mad.ToLID(2), &cc.CongestionKeyInfo{CCKey: 77, CCKeyProtectBit: true}, 0)
	if !errors.Is(err, mad.ErrOutcomeUnknown) || fabric.Counts().GMPs != 1 {
		t.Errorf("%v, after %+v", err, fabric.Counts())
	}
}

func TestLostLogIsNeverSilent(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	client, leaf := cc.New(pp, 0), fabric.Node("leaf0")
	to, gets := mad.ToLID(leaf.LID()), countSent(fabric, mad.MethodGet)
	leaf.Port(2).LogCongestion(3, 2, 1)
	fabric.Inject(sim.Rule{Class: mad.ClassCC, DropReply: true, Limit: 1})
	log, err := client.Log(t.Context(), to)
	if !errors.Is(err, mad.ErrPartial) || log.Switch.Events[0].SLID != 3 || *gets != 2 {
		t.Errorf("with one reply lost: %+v, %v, after %d Gets", log.Switch, err, *gets)
	}

	fabric.Inject(sim.Rule{Class: mad.ClassCC, DropReply: true})
	*gets = 0
	if err := client.Get(t.Context(), to, new(cc.SwitchLog), 0); !errors.Is(err, mad.ErrOutcomeUnknown) || *gets != 1 {
		t.Errorf("a plain Get: %v, after %d Gets", err, *gets)
	}
	if _, err := client.Log(t.Context(), to); !errors.Is(err, mad.ErrOutcomeUnknown) || errors.Is(err, mad.ErrPartial) {
		t.Errorf("with all replies lost: %v", err)
	}
}

func TestPartsNameWhatIsMissing(t *testing.T) {
	ctx := t.Context()
	for _, tt := range []struct {
		missing string
		method  mad.Method
		call    func(c *cc.Client, spine, host mad.Addr) error
	}{
		{"ports 32 to 146", mad.MethodGet, func(c *cc.Client, spine, _ mad.Addr) error {
			_, err := c.PortSettings(ctx, spine, 146)
			return err
		}},
		{"entries 64 to 99", mad.MethodGet, func(c *cc.Client, _, host mad.Addr) error {
			_, err := c.Table(ctx, host)
			return err
		}},
		{"entries 64 to 127", mad.MethodSet, func(c *cc.Client, _, host mad.Addr) error { return c.SetTable(ctx, host, delays(128)) }},
	} {
		for blocks := range 2 {
			fabric, pp := sim.Open(t, sim.XDR())
			client, host := cc.New(pp, 0), mad.ToLID(2)
			if err := client.SetTable(ctx, host, delays(100)); err != nil {
				t.Fatal(err)
			}
			fabric.Inject(sim.Rule{Class: mad.ClassCC, Method: tt.method, Skip: blocks, Drop: true})
			err := tt.call(client, mad.ToLID(fabric.Node("spine0").LID()), host)
			partial, ok := errors.AsType[*umad.PartialError](err)
			if !errors.Is(err, mad.ErrTimeout) || ok != (blocks > 0) || ok && partial.Holes[0].What != tt.missing {
				t.Errorf("%s, after %d blocks: %v", tt.missing, blocks, err)
			}
		}
	}
}

func TestWidePortSettingIsNotSent(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	_, err := cc.New(pp, 0).SetPortSetting(t.Context(), mad.ToLID(fabric.Node("leaf0").LID()), 1, cc.PortSetting{Threshold: 16})
	if !errors.Is(err, mad.ErrBadRequest) || !strings.Contains(err.Error(), "Threshold is 16") || fabric.Counts().GMPs != 0 {
		t.Errorf("%v, after %+v", err, fabric.Counts())
	}
}

func TestLogOfAnotherNodeIsNotEmptied(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	other, gets := fabric.Node("host2"), countSent(fabric, mad.MethodGet)
	stale := mad.ToGUID(fabric.Node("host3").Port(1).GUID()).WithLID(other.LID())
	if _, err := cc.New(pp, 0).Log(t.Context(), stale); !errors.Is(err, mad.ErrWrongPort) || *gets != 0 {
		t.Errorf("%v, after %d Gets", err, *gets)
	}
}
