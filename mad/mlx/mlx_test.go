package mlx_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestClass(t *testing.T) {
	if mlx.Class != mad.NewClass(0x0a, 1) {
		t.Errorf("Class is %#x", uint64(mlx.Class))
	}
}

func TestVersions(t *testing.T) {
	short, long := [3]uint8{1, 2, 3}, [3]uint32{0x040506, 39, 1002}
	for want, info := range map[string]mlx.GeneralInfo{
		"1.2.3 4.5.6":          {DeviceID: mlx.DeviceInfiniScaleIII, ShortFirmware: short, LongFirmware: long},
		"263430.39.1002 7.0.0": {DeviceID: 0x101b, ShortFirmware: short, LongFirmware: long, LongSoftware: [3]uint8{7}},
		"263430.39.1002 0.0.0": {DeviceID: 0x1023, LongFirmware: long}, // too recent to be listed
	} {
		if got := fmt.Sprint(info.Firmware(), info.Software()); got != want {
			t.Errorf("device %#x: got %s, want %s", info.DeviceID, got, want)
		}
	}
}

func TestPSIDIsText(t *testing.T) {
	psid := mlx.PSID([]byte("MT_\x1b[2J\xff12345678"))
	if got := psid.String(); got != `MT_\x1b[2J\xff12345678` || psid[3] != 0x1b {
		t.Errorf("got %q, leaving % x", got, psid[:])
	}
}

func words(n int) (records []mlx.Record) {
	for i := range uint32(n) {
		records = append(records, mlx.Record{Address: 4 * i, Data: i + 1, Mask: 0xff})
	}
	return records
}

func TestConfigSpaceOfSeveralMADs(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	ctx, client, host := t.Context(), mlx.New(pp), mad.ToLID(2)
	if _, err := client.WriteConfigSpace(ctx, host, words(40)...); err != nil {
		t.Fatal(err)
	}
	asked := words(40)
	for i := range asked {
		asked[i].Data = 0
	}
	got, err := client.ReadConfigSpace(ctx, host, asked...)
	if diff := cmp.Diff(words(40), got); diff != "" || err != nil || fabric.Counts().GMPs != 6 {
		t.Errorf("%v, %+v\n%s", err, fabric.Counts(), diff)
	}
	if got, err := client.ReadConfigSpace(ctx, host, mlx.Record{Address: 8}); err != nil || got[0].Data != 3 {
		t.Errorf("a read without a mask gave %+v, %v", got, err)
	}
}

func TestWritesAreCheckedFirstAndNeverRepeated(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	ctx, client, host := t.Context(), mlx.New(pp), mad.ToLID(2)
	_, wordErr := client.WriteConfigSpace(ctx, host, append(words(20), mlx.Record{Address: 2, Mask: 1})...)
	_, groupErr := client.SetCounterGroups(ctx, host, 1, mlx.ConfigCounterGroup{Group0: mlx.RcvDataSL8To15, Group1: mlx.RcvDataSL8To15})
	if !errors.Is(wordErr, mad.ErrBadRequest) || !errors.Is(groupErr, mad.ErrBadRequest) || fabric.Counts().Sets != 0 {
		t.Errorf("%v; %v; %+v", wordErr, groupErr, fabric.Counts())
	}

	fabric.Inject(sim.Rule{Class: mlx.Class, Skip: 1, Limit: 1, DropReply: true})
	written, err := client.WriteConfigSpace(ctx, host, words(40)...)
	if len(written) != 18 || !errors.Is(err, mad.ErrOutcomeUnknown) || fabric.Counts().Sets != 2 {
		t.Errorf("%d written, %v, %+v", len(written), err, fabric.Counts())
	}
}

func TestUnansweredCounterGroupsAreReadBack(t *testing.T) {
	want := mlx.ConfigCounterGroup{Group0: mlx.RcvDataSL0To7, Group1: mlx.RcvDataSL8To15}
	for sets, rule := range map[int]sim.Rule{
		1: {Method: mad.MethodSet, DropReply: true},
		2: {Method: mad.MethodSet, Drop: true, Limit: 1},
	} {
		fabric, pp := sim.Open(t, sim.XDR())
		fabric.Inject(rule)
		client, host := mlx.New(pp), mad.ToLID(2)
		got, err := client.SetCounterGroups(t.Context(), host, 1, want)
		held, _ := client.CounterGroups(t.Context(), host, 1)
		if got != want || held != want || err != nil || fabric.Counts().Sets != sets {
			t.Errorf("got %+v, %v, after %+v; want %d Sets", held, err, fabric.Counts(), sets)
		}
	}
}

func TestPartsNameWhatIsMissing(t *testing.T) {
	for _, tt := range []struct {
		call    func(*mlx.Client, context.Context, mad.Addr, ...mlx.Record) ([]mlx.Record, error)
		mads    int // that are answered
		missing []string
	}{
		{(*mlx.Client).ReadConfigSpace, 0, nil},
		{(*mlx.Client).ReadConfigSpace, 1, []string{"records 19 to 37, from address 0x48"}},
		{(*mlx.Client).WriteConfigSpace, 0, nil},
		{(*mlx.Client).WriteConfigSpace, 1, []string{"records 19 to 36, from address 0x48", "record 37, at address 0x90"}},
	} {
		fabric, pp := sim.Open(t, sim.XDR())
		fabric.Inject(sim.Rule{Class: mlx.Class, Skip: tt.mads, Drop: true})
		got, err := tt.call(mlx.New(pp), t.Context(), mad.ToLID(2), words(37)...)
		var missing []string
		if partial, ok := errors.AsType[*umad.PartialError](err); ok {
			for _, h := range partial.Holes {
				missing = append(missing, h.What)
			}
		}
		if len(got) != 18*tt.mads || !errors.Is(err, mad.ErrTimeout) || !cmp.Equal(tt.missing, missing) {
			t.Errorf("%d records, %v; want holes %q", len(got), err, tt.missing)
		}
	}
}

func TestModifierRefusesTooManyRecords(t *testing.T) {
	for n, want := range map[int]error{-1: mad.ErrBadRequest, 18: nil, 19: mad.ErrBadRequest} {
		if _, err := mlx.ConfigSpaceModifier(n); !errors.Is(err, want) {
			t.Errorf("%d records: %v", n, err)
		}
	}
}

func ExampleClient_GeneralInfo() {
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

	info, err := mlx.New(pp).GeneralInfo(context.Background(), mad.ToLID(2))
	fmt.Println(info.Firmware(), info.PSID, err)
	// Output: 1.0.0 SIM_0000000001 <nil>
}
