package sa

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

func request[R Record](where ...func(*R)) (mad.Request, error) {
	return newRequest(mad.MethodGet, where)
}

func TestMaskFollowsAssignments(t *testing.T) {
	check := func(name string, mask uint64, modifier uint32) func(mad.Request, error) {
		return func(req mad.Request, err error) {
			t.Helper()
			if err != nil || req.ComponentMask != mask || req.Modifier != modifier {
				t.Errorf("%s: mask %#x, modifier %#x, %v; want %#x, %#x", name, req.ComponentMask, req.Modifier, err, mask, modifier)
			}
		}
	}
	check("nothing", 0, 0)(request[InformInfoRecord]())
	check("zero", 0b10, 0)(request(func(r *LinkRecord) { r.FromPort = 0 }))
	check("all ones", 0b10, 0)(request(func(r *LinkRecord) { r.FromPort = 255 }))
	check("false", 1<<7, 0)(request(func(r *InformInfoRecord) { r.InformInfo.IsGeneric = false }))
	check("two functions", 0b1001, 0)(request(func(r *LinkRecord) { r.FromLID = 1 }, func(r *LinkRecord) { r.ToLID = 2 }))
	check("a whole link", 0b1111, 0)(request(func(r *LinkRecord) { *r = LinkRecord{1, 2, 3, 4} }))
	check("part of a field", 1<<14, 0)(request(func(r *NodeRecord) { copy(r.NodeDescription[:], "h0") }))
	check("capabilities", 1<<7, 1<<31)(request(func(r *PortInfoRecord) { r.PortInfo.CapabilityMask |= umad.CapIsSM }))
	check("capabilities 2", 1<<53, 1<<30)(request(func(r *PortInfoRecord) { r.PortInfo.CapabilityMask2 = 1 }))
}

func TestSelectorOfZeroIsKept(t *testing.T) {
	req, err := request(func(r *PathRecord) { r.RateSelector, r.Rate, r.MTU = GreaterThan, Rate400, mad.MTU4096 })
	if err != nil {
		t.Fatal(err)
	}
	var sent PathRecord
	b := make([]byte, 64)
	req.Attr.Encode(b)
	sent.Decode(b)
	if want := (PathRecord{RateSelector: GreaterThan, Rate: Rate400, MTUSelector: Exactly, MTU: mad.MTU4096}); sent != want {
		t.Errorf("sent %+v, want %+v", sent, want)
	}
}

func TestBadQueryNamesTheField(t *testing.T) {
	check := func(field string) func(mad.Request, error) {
		return func(_ mad.Request, err error) {
			t.Helper()
			if !errors.Is(err, mad.ErrBadRequest) || !strings.Contains(err.Error(), field) {
				t.Errorf("got %v, want a bad query that names %s", err, field)
			}
		}
	}
	check("PathRecord.SL")(request(func(r *PathRecord) { r.SL = 16 }))
	check("PortInfoRecord.PortInfo.LMC")(request(func(r *PortInfoRecord) { r.PortInfo.LMC = 8 }))
	check("SwitchInfo.LinearFDBTop")(request(func(r *SwitchInfoRecord) { r.SwitchInfo.LinearFDBTop = 0 }))
	check("LFTRecord.Table.Ports")(request(func(r *LFTRecord) { r.Table.Ports[3] = 1 }))
}

func refusesWhole[R Record](t *testing.T) {
	t.Helper()
	check := func(name string, assign func(*R)) {
		t.Helper()
		if _, err := request(assign); !errors.Is(err, mad.ErrBadRequest) || !strings.Contains(err.Error(), "all of "+name+" is") {
			t.Errorf("%s assigned whole: %v", name, err)
		}
	}
	typ := reflect.TypeFor[R]()
	check(typ.Name(), func(r *R) {
		var literal R
		codecOf(&literal).Decode(append([]byte{0, 2}, make([]byte, 254)...))
		*r = literal
	})
	for i := range typ.NumField() {
		if f := typ.Field(i); f.Type.Kind() == reflect.Struct {
			check(typ.Name()+"."+f.Name, func(r *R) { reflect.ValueOf(r).Elem().Field(i).SetZero() })
		}
	}
}

func TestWholeAssignmentIsRefused(t *testing.T) {
	for _, test := range []func(*testing.T){
		refusesWhole[NodeRecord], refusesWhole[PortInfoRecord], refusesWhole[SwitchInfoRecord], refusesWhole[LinkRecord],
		refusesWhole[SMInfoRecord], refusesWhole[LFTRecord], refusesWhole[MFTRecord], refusesWhole[SLToVLRecord],
		refusesWhole[VLArbitrationRecord], refusesWhole[PKeyRecord], refusesWhole[GUIDInfoRecord], refusesWhole[PathRecord],
		refusesWhole[MCMemberRecord], refusesWhole[ServiceRecord], refusesWhole[InformInfoRecord],
	} {
		test(t)
	}
}

func TestRateText(t *testing.T) {
	for code := range 256 {
		var back Rate
		text, _ := Rate(code).MarshalText()
		if err := back.UnmarshalText(text); err != nil || back != Rate(code) {
			t.Errorf("rate %d became %q, then %d (%v)", code, text, back, err)
		}
	}
	if err := new(Selector).UnmarshalText([]byte("about")); err == nil {
		t.Error("an unknown selector was accepted")
	}
}

func tableReply(version byte, words uint16, length int) mad.Message {
	m := make(mad.Message, length)
	m[1], m[2], m[24], m[44], m[45] = mad.ClassSA.ID(), mad.ClassSA.Version(), version, byte(words>>8), byte(words)
	return m
}

func TestDecodeTable(t *testing.T) {
	for _, tt := range []struct {
		name  string
		reply mad.Message
		n     int
		err   error
	}{
		{"empty", tableReply(1, 0, 56), 0, nil},
		{"empty from ibsim", tableReply(0, 1, 56), 0, nil},
		{"whole from ibsim", tableReply(0, 1, 248), 24, nil},
		{"cut by ibsim at a record's end", tableReply(0, 1, 256), 25, ErrTruncated},
		{"one full segment", tableReply(1, 1, 256), 25, nil},
		{"longer records than we know", tableReply(1, 2, 56+32), 2, nil},
		{"cut within a record", tableReply(1, 1, 1000+3), 118, ErrTruncated},
		{"cut within the first record", tableReply(1, 2, 56+8), 0, mad.ErrBadReply},
		{"no record size", tableReply(1, 0, 256), 0, mad.ErrBadReply},
	} {
		if got, err := decodeTable[LinkRecord](tt.reply); len(got) != tt.n || !errors.Is(err, tt.err) {
			t.Errorf("%s: %d records, %v; want %d, %v", tt.name, len(got), err, tt.n, tt.err)
		}
	}
}

func FuzzDecodeTable(f *testing.F) {
	f.Add([]byte(tableReply(1, 14, 56+224)))
	f.Add([]byte(tableReply(0, 0xffff, 256)))
	f.Fuzz(func(t *testing.T, reply []byte) {
		nodes, err := decodeTable[NodeRecord](reply)
		m := mad.Message(reply)
		if used := len(nodes) * m.RecordSize(); used > len(m.Data()) || err == nil && used != len(m.Data()) {
			t.Errorf("%d records of %d bytes from %d bytes, %v", len(nodes), m.RecordSize(), len(m.Data()), err)
		}
	})
}

func BenchmarkNewRequest(b *testing.B) {
	for b.Loop() {
		if _, err := request(func(r *PathRecord) { r.SLID, r.DLID = 1, 2 }); err != nil {
			b.Fatal(err)
		}
	}
}
