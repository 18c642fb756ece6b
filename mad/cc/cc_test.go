package cc_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func delays(n int) []cc.Delay {
	table := make([]cc.Delay, n)
	for i := range table {
		table[i] = cc.Delay{Shift: uint8(i % 4), Multiplier: uint16(i + 1)}
	}
	return table
}

func TestTable(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	ctx, client, host := t.Context(), cc.New(pp, 0), mad.ToGUID(fabric.Node("host1").Port(1).GUID())
	if got, err := client.Table(ctx, host); len(got) != 0 || err != nil {
		t.Errorf("a new adapter has %v, %v", got, err)
	}
	for _, n := range []int{128, 2, 64, 65} {
		err := client.SetTable(ctx, host, delays(n))
		got, readErr := client.Table(ctx, host)
		if diff := cmp.Diff(delays(n), got); diff != "" || err != nil || readErr != nil {
			t.Errorf("%d entries: %v, %v\n%s", n, err, readErr, diff)
		}
	}

	fabric.ResetCounts()
	for _, bad := range [][]cc.Delay{nil, delays(1), delays(129), append(delays(100), cc.Delay{Shift: 4})} {
		if err := client.SetTable(ctx, host, bad); !errors.Is(err, mad.ErrBadRequest) || fabric.Counts().Sets != 0 {
			t.Errorf("%d entries: %v, after %d Sets", len(bad), err, fabric.Counts().Sets)
		}
	}

	fabric.Inject(sim.Rule{Class: mad.ClassCC, Skip: 1, Drop: true})
	if got, err := client.Table(ctx, host); len(got) != 64 || !errors.Is(err, mad.ErrTimeout) {
		t.Errorf("with the second block lost: %d entries, %v", len(got), err)
	}
}

func TestControlMapPicksWhatASetChanges(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	client, leaf := cc.New(pp, 0), mad.ToLID(fabric.Node("leaf0").LID())
	first := cc.SwitchCongestionSetting{ControlMap: cc.ControlThreshold, Threshold: 5, MarkingRate: 1}
	second := cc.SwitchCongestionSetting{ControlMap: cc.ControlMarkingRate, Threshold: 1, MarkingRate: 9}
	if err := errors.Join(client.Set(t.Context(), leaf, &first, 0), client.Set(t.Context(), leaf, &second, 0)); err != nil {
		t.Fatal(err)
	}
	if first.MarkingRate != 0 || second.Threshold != 5 || second.MarkingRate != 9 {
		t.Errorf("the replies are %+v and %+v", first, second)
	}
}

func TestSetPortSettingKeepsAllOtherBits(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	sent := make(chan []byte, 1)
	fabric.Node("leaf0").Handle(mad.ClassCC, mad.HandlerFunc(func(_ context.Context, q *mad.Query) (mad.Attribute, error) {
		if q.Method == mad.MethodSet {
			sent <- append([]byte{byte(q.Modifier)}, q.Message.Data()[:12]...)
		}
		return &mad.Raw{Data: []byte{1, 2, 3, 4, 0xff, 0xff, 0xff, 0xff, 5, 6, 7, 8}}, nil
	}))
	if _, err := cc.New(pp, 0).SetPortSetting(t.Context(), mad.ToLID(fabric.Node("leaf0").LID()), 33, cc.PortSetting{Threshold: 1}); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]byte{1, 1, 2, 3, 4, 0x31, 0, 0, 0, 5, 6, 7, 8}, <-sent); diff != "" {
		t.Errorf("the block's number and first bytes:\n%s", diff)
	}
}

func TestKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, pp := sim.Open(t, sim.XDR())
		ctx, host, stranger, owner := t.Context(), mad.ToLID(2), cc.New(pp, 0), cc.New(pp, 77)
		if err := stranger.Set(ctx, host, &cc.CongestionKeyInfo{CCKey: 77, CCKeyProtectBit: true, CCKeyLeasePeriod: 60}, 0); err != nil {
			t.Fatal(err)
		}
		var info cc.CongestionKeyInfo
		if err := stranger.Get(ctx, host, &info, 0); !errors.Is(err, mad.ErrTimeout) {
			t.Errorf("a Get without the key: %v", err)
		}
		if err := owner.Get(ctx, host, &info, 0); err != nil || info.CCKeyViolations != mad.DefaultAttempts {
			t.Errorf("a Get with the key: %+v, %v", info, err)
		}
		if err := stranger.Set(ctx, host, new(cc.CACongestionSetting), 0); !errors.Is(err, mad.ErrOutcomeUnknown) {
			t.Errorf("a Set without the key: %v", err)
		}
		time.Sleep(time.Minute)
		if err := stranger.Get(ctx, host, &info, 0); err != nil || info.CCKeyProtectBit {
			t.Errorf("after the lease: %+v, %v", info, err)
		}
	})
}

func TestLog(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	client, leaf := cc.New(pp, 0), fabric.Node("leaf0")
	leaf.Port(2).LogCongestion(3, 2, 1)
	for _, events := range []uint16{1, 0} {
		log, err := client.Log(t.Context(), mad.ToLID(leaf.LID()))
		if err != nil || log.CA != nil || log.Switch.LogEventsCounter != events || log.Switch.PortMap.Has(2) != (events > 0) {
			t.Errorf("got %+v, %v; want %d events", log.Switch, err, events)
		}
	}
	fabric.Inject(sim.Rule{Class: mad.ClassCC, Edit: func(m mad.Message) { m[32] = 3 }})
	if _, err := client.Log(t.Context(), mad.ToLID(2)); !errors.Is(err, mad.ErrBadReply) {
		t.Errorf("a log of an unknown type: %v", err)
	}
}

func TestParse(t *testing.T) {
	if got, err := cc.ParsePortMask("0X102"); got != (cc.PortMask{}).With(1, 8) || got != (cc.PortMask{30: 1, 31: 2}) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"", "0x", "1g", "-1", "1" + cc.PortMask{}.String()} {
		if got, err := cc.ParsePortMask(bad); err == nil {
			t.Errorf("mask %q parsed as %v", bad, got)
		}
	}
	delay, parseErr := cc.ParseDelay("3:0x10")
	if got, err := delay.Bits(); got != 0xc010 || err != nil || parseErr != nil {
		t.Errorf("got %#x, %v, %v", got, parseErr, err)
	}
	if got, err := (cc.Delay{Shift: 4}).Bits(); !errors.Is(err, mad.ErrBadRequest) {
		t.Errorf("a shift of 4 gave %#x, %v", got, err)
	}
	for _, bad := range []string{"", "1", "1:", "4:0", "0:16384", "1:2:3"} {
		if got, err := cc.ParseDelay(bad); err == nil {
			t.Errorf("delay %q parsed as %v", bad, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("0x1fe")
	f.Add("1:20")
	f.Fuzz(func(t *testing.T, text string) {
		if mask, err := cc.ParsePortMask(text); err == nil {
			if again, _ := cc.ParsePortMask(mask.String()); again != mask {
				t.Errorf("%v came back as %v", mask, again)
			}
		}
		if delay, err := cc.ParseDelay(text); err == nil {
			if again, _ := cc.ParseDelay(delay.String()); again != delay {
				t.Errorf("%v came back as %v", delay, again)
			}
		}
	})
}

func Example() {
	fabric, err := sim.New(sim.XDR(), nil)
	if err != nil {
		panic(err)
	}
	defer fabric.Close()
	pp, err := mad.Open(&mad.Config{Host: fabric.Host()})
	if err != nil {
		panic(err)
	}
	defer pp.Close()

	// Change the switch's threshold and victims, and nothing else.
	setting := cc.SwitchCongestionSetting{
		ControlMap: cc.ControlThreshold | cc.ControlVictimMask,
		Threshold:  12,
		VictimMask: cc.PortMask{}.With(1, 2),
	}
	err = cc.New(pp, 0).Set(context.Background(), mad.ToLID(fabric.Node("leaf0").LID()), &setting, 0)
	fmt.Println(setting.Threshold, setting.VictimMask.Has(2), err)
	// Output: 12 true <nil>
}

func TestClientHidesItsKey(t *testing.T) {
	if text := fmt.Sprintf("%v %+v %#v", cc.New(nil, 987654321), *cc.New(nil, 987654321), cc.New(nil, 0x7654321)); strings.Contains(text, "7654321") {
		t.Error(text)
	}
}

// PortInfo has the id of SwitchPortCongestionSetting.
func TestAttributeOfAnotherClassIsRefused(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	err := cc.New(pp, 0).Set(t.Context(), mad.ToLID(fabric.Node("leaf0").LID()), new(mad.PortInfo), 0)
	if !errors.Is(err, mad.ErrBadRequest) || fabric.Counts().GMPs != 0 {
		t.Errorf("%v after %+v", err, fabric.Counts())
	}
}
