package acme

import (
	"bytes"
	"errors"
	"math/big"
	"slices"
	"testing"

	"acme/part"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/umad"
)

func TestSensor(t *testing.T) {
	s := Sensor{
		Key: 0x0102030405060708, On: true, Odd: 0x123456789abcdef, Straddle: 0x15, Flags: [3]bool{true, false, true},
		Levels: [3]uint16{0x3ff, 0, 0x2a5}, Skewed: [2]uint8{0xa5, 0x3c}, Wide: 0xfedcba9876,
		Lanes: [3]Lane{2: {0x5a5, true}}, GIDs: [2]umad.GID{1: {15: 7}}, Node: mad.NodeInfo{VendorID: 0xabcd}, LID: 0x1234,
	}
	// Offset, width and value. What no field covers stays as it was.
	fields := [][3]uint64{
		{0, 64, 0x0102030405060708}, {64, 1, 1}, {67, 57, 0x123456789abcdef}, {126, 5, 0x15}, {131, 3, 5},
		{134, 10, 0x3ff}, {144, 10, 0}, {154, 10, 0x2a5}, {164, 16, 0xa53c}, {184, 40, 0xfedcba9876},
		{227, 11, 0}, {239, 1, 0}, {251, 11, 0}, {263, 1, 0}, {275, 11, 0x5a5}, {287, 1, 1},
		{304, 256, 7}, {560, 320, 0xabcd}, {880, 16, 0x1234},
	}
	for _, fill := range []byte{0, 0xff} {
		got := bytes.Repeat([]byte{fill}, 112)
		want := new(big.Int).SetBytes(got)
		for _, f := range fields {
			for i := range f[1] {
				want.SetBit(want, int(112*8-f[0]-f[1]+i), uint(f[2]>>i&1))
			}
		}
		if s.Encode(got); !bytes.Equal(got, want.FillBytes(make([]byte, 112))) {
			t.Errorf("encoded\n%x, want\n%0224x", got, want)
		}
		var again Sensor
		if again.Decode(got); again != s {
			t.Errorf("decoded %+v", again)
		}
	}

	wire := make([]byte, 112)
	(&Sensor{Straddle: 0xff}).Encode(wire)
	if wire[15] != 0x03 || wire[16] != 0xe0 {
		t.Errorf("a value too large for its field spills: %x", wire[15:17])
	}
	want := mad.Spec{Class: mad.VendorClass(0x30, 1, 0xabcd), ID: 0x11, Name: "Acme Sensor", Size: 112, Offset: 48}
	if s.Spec() != want {
		t.Errorf("Spec is %+v", s.Spec())
	}
	for _, f := range []mad.Field{
		{Name: "Key", Width: 64, Secret: true}, {Name: "Levels", Offset: 134, Width: 10, Count: 3},
		{Name: "Lanes[1].Up", Offset: 263, Width: 1}, {Name: "Node.VendorID", Offset: 856, Width: 24},
	} {
		if !slices.Contains(s.Layout(), f) {
			t.Errorf("Layout lacks %+v", f)
		}
	}
}

func TestProbe(t *testing.T) {
	for p, want := range map[Probe][]byte{
		{-2, -16, [2]int8{3, -4}, -1 << 39, -128}: {0x28, 0xff, 0xfe, 0x04, 0x1c, 0x80, 0, 0, 0, 0, 0x80},
		{2, 15, [2]int8{-1, 0}, 1<<39 - 1, 127}:   {0x28, 0x00, 0x02, 0x03, 0xf8, 0x7f, 0xff, 0xff, 0xff, 0xff, 0x7f},
	} {
		got := make([]byte, len(want))
		p.Encode(got)
		var again Probe
		again.Decode(got)
		if err := p.Validate(); !bytes.Equal(got, want) || again != p || err != nil {
			t.Errorf("%+v: encoded %x, decoded %+v: %v", p, got, again, err)
		}
	}
	var r reg.Register = new(Probe)
	if want := (reg.Spec{ID: 0x9001, Name: "Probe", Size: 32, Used: 11}); r.Spec() != want {
		t.Errorf("Spec is %+v", r.Spec())
	}
}

func TestValidate(t *testing.T) {
	for want, value := range map[string]mad.Validator{
		"Acme Sensor.Levels[2] is 1024, and at most 1023":              &Sensor{Levels: [3]uint16{1023, 0, 1024}},
		"Acme Sensor.Node.VendorID is 16777216, and at most 16777215":  &Sensor{Node: mad.NodeInfo{VendorID: 1 << 24}},
		"Acme Sensor.Wide is 1099511627776, and at most 1099511627775": &Sensor{Wide: 1 << 40},
		"Rack.Shelves[1].Lanes[0].Errors is 2048, and at most 2047":    &Rack{Shelves: [2]Shelf{1: {[2]Lane{{Errors: 2048}}}}},
		"Rack.PIN is over its limit of 4095":                           &Rack{PIN: 4096},
		"Probe.Offset is -17, and must be from -16 to 15":              &Probe{Offset: -17},
		"Probe.Trims[1] is 4, and must be from -4 to 3":                &Probe{Trims: [2]int8{1: 4}},
		"Fan.speed is 8, and at most 7":                                &Rack{Fan: part.NewFan(8)},
	} {
		if err := value.Validate(); !errors.Is(err, mad.ErrBadRequest) || err.Error() != "bad request: "+want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
