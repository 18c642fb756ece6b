package umad_test

import (
	"encoding"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/umad"
)

func TestParseIdentifiers(t *testing.T) {
	guid := func(s string) (fmt.Stringer, error) { return umad.ParseGUID(s) }
	lid := func(s string) (fmt.Stringer, error) { return umad.ParseLID(s) }
	gid := func(s string) (fmt.Stringer, error) { return umad.ParseGID(s) }
	pkey := func(s string) (fmt.Stringer, error) { return umad.ParsePKey(s) }
	for _, tt := range []struct {
		parse    func(string) (fmt.Stringer, error)
		in, want string // want is empty for an error
	}{
		{guid, "0x2c90300000001", "0x0002c90300000001"},
		{guid, "0002c90300000001", "0x0002c90300000001"},
		{guid, "0002:c903:0000:0001", "0x0002c90300000001"},
		{guid, "0x10002c90300000001", ""},
		{guid, "", ""},
		{lid, "010", "10"},
		{lid, "0x9a7", "2471"},
		{lid, "65536", ""},
		{lid, "-1", ""},
		{gid, "fe80:0000:0000:0000:0002:c903:0000:0001", "fe80::2:c903:0:1"},
		{gid, "10.0.0.1", ""},
		{gid, "fe80::1%ib0", ""},
		{pkey, "0x7FFF", "0x7fff"},
		{pkey, "default", ""},
	} {
		got, err := tt.parse(tt.in)
		switch {
		case tt.want == "" && (err == nil || !strings.Contains(err.Error(), tt.in)):
			t.Errorf("%q: got %v, %v; want an error that quotes it", tt.in, got, err)
		case tt.want != "" && (err != nil || got.String() != tt.want):
			t.Errorf("%q: got %v, %v; want %s", tt.in, got, err, tt.want)
		}
	}
}

func TestLIDCovers(t *testing.T) {
	var got []umad.LID
	for lid := range umad.LID(20) {
		if umad.LID(8).Covers(lid, 2) || umad.LID(0).Covers(lid, 2) {
			got = append(got, lid)
		}
	}
	if diff := cmp.Diff([]umad.LID{8, 9, 10, 11}, got); diff != "" {
		t.Error(diff)
	}
}

func TestValuesAsJSON(t *testing.T) {
	type values struct {
		GUID  umad.GUID
		LID   umad.LID
		ByLID map[umad.LID]umad.PKey
		GID   umad.GID
		Type  umad.NodeType
		State umad.PortState
		Phys  umad.PhysState
		Caps  umad.CapabilityMask
	}
	in := values{1, 12, map[umad.LID]umad.PKey{7: 0xffff}, umad.NewGID(umad.DefaultSubnetPrefix, 1),
		umad.NodeSwitch, 9, umad.PhysLinkUp, umad.CapSMDisabled}
	text, err := json.Marshal(in)
	if err != nil {
		t.Fatal(err)
	}
	const want = `{"GUID":"0x0000000000000001","LID":12,"ByLID":{"7":"0xffff"},"GID":"fe80::1",` +
		`"Type":"Switch","State":"unknown(9)","Phys":"LinkUp","Caps":"0x00000400"}`
	if diff := cmp.Diff(want, string(text)); diff != "" {
		t.Error(diff)
	}
	var out values
	if err := json.Unmarshal(text, &out); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(in, out); diff != "" {
		t.Error(diff)
	}
}

func FuzzIdentifiers(f *testing.F) {
	for _, s := range []string{"0x12", "0002:c903:0000:0001", "fe80::1", "Active", "unknown(9)"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		textRoundTrip[umad.GUID](t, s)
		textRoundTrip[umad.LID](t, s)
		textRoundTrip[umad.GID](t, s)
		textRoundTrip[umad.PKey](t, s)
		textRoundTrip[umad.PortState](t, s)
		textRoundTrip[umad.CapabilityMask](t, s)
	})
}

// textRoundTrip checks that whatever parses prints as something that parses alike.
func textRoundTrip[T interface {
	comparable
	fmt.Stringer
}, P interface {
	*T
	encoding.TextUnmarshaler
}](t *testing.T, s string) {
	var first, second T
	if P(&first).UnmarshalText([]byte(s)) != nil {
		return
	}
	if err := P(&second).UnmarshalText([]byte(first.String())); err != nil || first != second {
		t.Errorf("%q became %v, then %v, %v", s, first, second, err)
	}
}

func TestParseGroupedGUID(t *testing.T) {
	const want umad.GUID = 0x020000000000ab01
	for _, text := range []string{"02:00:00:00:00:00:ab:01", "02-00-00-00-00-00-AB-01", "0200.0000.0000.ab01", "0x0200:0000:0000:ab01", "02000000:0000ab01"} {
		if got, err := umad.ParseGUID(text); got != want || err != nil {
			t.Errorf("ParseGUID(%q) = %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"02:00:00:00:ab:01", "02:00:00:00:00:00:ab:1", "02:00:00:00-00:00:ab:01", "02:00:00:00:00:00:ab:01:", "fe80::1", "0200:000:00000:ab01"} {
		if got, err := umad.ParseGUID(text); err == nil {
			t.Errorf("ParseGUID(%q) = %v", text, got)
		}
	}
}
