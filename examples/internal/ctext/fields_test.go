package ctext

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
)

// dumpEveryWay prints what testdata/dump.c does.
func dumpEveryWay(out *strings.Builder, data []byte) {
	dump := func(table Table, attr interface {
		Struct
		Decode([]byte)
	},
	) {
		attr.Decode(data)
		table.PrintKeys(out, attr, true)
	}
	dump(NodeInfoTable(), new(mad.NodeInfo))
	dump(SwitchInfoTable(), new(mad.SwitchInfo))
	dump(ClassPortInfoTable(), new(mad.ClassPortInfo))
	dump(mlnxExtPortInfoTable(), new(mad.MlnxExtPortInfo))

	var lanes mad.SLToVLTable
	var weights mad.VLArbitrationTable
	lanes.Decode(data)
	weights.Decode(data)
	var tables strings.Builder
	slToVL(&tables, "", []SLToVL{{VLs: lanes.VLs}})
	vlWeights(&tables, "Low", weights.Entries[:])
	_, text, _ := strings.Cut(tables.String(), "out  0: ")
	out.WriteString(strings.Replace(text, "# Low priority VL Arbitration Table:", "", 1))

	dump(PortInfoTable(), new(mad.PortInfo))
}

func TestDumpsMatchLibibmad(t *testing.T) {
	const size = 72
	// Filling with one byte gives every value to each of the small fields.
	var input []byte
	for b := range 256 {
		input = append(input, bytes.Repeat([]byte{byte(b)}, size)...)
	}
	random := make([]byte, 50*size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(random)
	input = append(input, random...)

	cmd := exec.CommandContext(t.Context(), testenv.CompileC(t, "testdata/dump.c", "-libmad"))
	cmd.Stdin = bytes.NewReader(input)
	theirs, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	var ours strings.Builder
	for data := range slices.Chunk(input, size) {
		dumpEveryWay(&ours, data)
	}
	got, want := strings.Split(ours.String(), "\n"), strings.Split(string(theirs), "\n")
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d: got %q, want %q", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Errorf("got %d lines, want %d", len(got), len(want))
	}
}

func TestTable(t *testing.T) {
	var out strings.Builder
	info := &mad.SMInfo{SMKey: 0xabc, Priority: 14}
	table := All(info, Row{"SMKey", "Key", Hex}).Without("GUID", "ActCount", "SMState")
	table.Print(&out, info)
	table.Only("SMKey").PrintKeys(&out, info, true)
	All(new(mad.GUIDInfo)).Print(&out, &mad.GUIDInfo{})
	want := []string{
		"Key:.............................<not displayed>",
		"Priority:........................14",
		"Key:.............................0x0000000000000abc",
		"GUIDs0:..........................0",
		"GUIDs1:..........................0",
	}
	if diff := cmp.Diff(want, strings.Split(out.String(), "\n")[:len(want)]); diff != "" {
		t.Error(diff)
	}
}

func TestAddress(t *testing.T) {
	path := mad.NewPath(1, 200)
	for addr, want := range map[mad.Addr]string{
		mad.ToLID(12):            "Lid 12",
		mad.ToLID(12).Via(path):  "Lid 12",
		mad.ToPath(path):         "DR path slid 65535; dlid 65535; 0,1,200",
		mad.ToPath(mad.Path{}):   "DR path slid 65535; dlid 65535; 0",
		mad.ToLID(12).Then(path): "Lid 12 DR path slid 3; dlid 65535; 0,1,200",
		mad.ToGUID(5):            "guid 0x0000000000000005",
	} {
		if got := AddressFrom(addr, 3); got != want {
			t.Errorf("%v: got %q, want %q", addr, got, want)
		}
	}
}
