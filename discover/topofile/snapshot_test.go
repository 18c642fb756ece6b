package topofile_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// randomFabric returns a fabric with arbitrary bits in every attribute.
func randomFabric(seed uint64) *discover.Fabric {
	rng := rand.New(rand.NewPCG(seed, 0))
	bytes := func(n int) []byte {
		b := make([]byte, n)
		for i := range b {
			b[i] = byte(rng.Uint32())
		}
		return b
	}
	some := func(sets ...discover.Known) (k discover.Known) {
		for _, set := range sets {
			k |= set * discover.Known(rng.IntN(2))
		}
		return k
	}
	var b discover.Builder
	var ports []*discover.Port
	for range 1 + rng.IntN(8) {
		var info mad.NodeInfo
		info.Decode(bytes(64))
		info.NodeType, info.NumPorts = umad.NodeType(1+rng.IntN(3)), []uint8{1, 2, 4, 9, 9, 9, 9, 255}[rng.IntN(8)]
		n := must(b.AddNode(info))
		n.SetDescription([]string{string(bytes(64)), string(bytes(rng.IntN(4))), `"<a&b>\x41\`, "Zürich \ufffd", "a\x00b\u009b"}[rng.IntN(5)])
		n.Path = mad.NewPath(bytes(rng.IntN(mad.MaxHops + 1))...)
		n.Known = some(discover.KnownDescription, discover.KnownPath, discover.KnownIDs, discover.KnownNodeInfo,
			discover.KnownEnhancedPort0, discover.KnownSwitchInfo)
		if n.IsSwitch() {
			n.SwitchInfo.Decode(bytes(64))
		}
		for range 6 {
			must(b.AddPort(n, uint8(1+rng.IntN(int(info.NumPorts)))))
		}
		for p := range n.Ports() {
			p.Info.Decode(bytes(64))
			p.GUID = umad.GUID(rng.Uint64() * rng.Uint64N(2))
			p.Known = some(discover.KnownLID, discover.KnownLMC, discover.KnownState, discover.KnownRate, discover.KnownVLCap, discover.KnownPortInfo)
			if rng.IntN(2) == 0 {
				p.Mlnx = new(mad.MlnxExtPortInfo)
				p.Mlnx.Decode(bytes(64))
				p.StatedPlane = new(bytes(1)[0] % 6)
			}
			ports = append(ports, p)
		}
	}
	pick := func() *discover.Port { return ports[rng.IntN(len(ports))] }
	for range ports {
		_ = b.Connect(pick(), pick()) // refused if either is taken
	}
	f := b.Fabric([]*discover.Port{pick(), nil}[rng.IntN(2)])
	for range rng.IntN(3) {
		f.Duplicates = append(f.Duplicates, discover.Duplicate{GUID: pick().Node.GUID, Number: pick().Number, Behind: pick()})
	}
	f.Time = time.Unix(rng.Int64N(1<<32), rng.Int64N(1e9))
	f.Stopped = []error{nil, fmt.Errorf("scan: %w", context.Canceled)}[rng.IntN(2)]
	for range 1 + rng.IntN(4) {
		p := pick()
		h := []discover.Hole{{}, {Node: p.Node}, {Node: p.Node, Port: p}}[rng.IntN(3)]
		h.What, h.Err = `"<what>"`, causes[rng.IntN(len(causes))]
		if f.Stopped != nil && rng.IntN(2) == 0 {
			h.Err = f.Stopped
		}
		f.Holes = append(f.Holes, h)
	}
	return f
}

func TestSnapshotLosesNothingButKeys(t *testing.T) {
	for seed := range uint64(100) {
		f := randomFabric(seed)
		file := written(t, topofile.WriteSnapshot, f)
		for p := range f.Ports() {
			if strings.Contains(file, fmt.Sprintf("%016x", uint64(p.Info.MKey))) {
				t.Fatalf("seed %d: the snapshot holds an M_Key", seed)
			}
			p.Info.MKey = 0
		}
		if !json.Valid([]byte(file)) || strings.ContainsAny(file, "\x00\x1b\x7f\u009b") {
			t.Fatalf("seed %d: not JSON that is safe to print:\n%q", seed, file)
		}
		if diff := diffFabrics(f, readAny(t, file)); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}

// A field that is added to the graph must be added to the snapshot, and to
// flatten and randomFabric.
func TestSnapshotCoversTheGraph(t *testing.T) {
	for typ, want := range map[reflect.Type]int{
		reflect.TypeFor[discover.Fabric]():    5,
		reflect.TypeFor[discover.Hole]():      4,
		reflect.TypeFor[discover.Duplicate](): 3,
		reflect.TypeFor[discover.Node]():      7,
		reflect.TypeFor[discover.Port]():      8,
	} {
		fields := slices.DeleteFunc(reflect.VisibleFields(typ), func(f reflect.StructField) bool { return !f.IsExported() })
		if len(fields) != want {
			t.Errorf("%v has %d exported fields, and the snapshot stores %d", typ, len(fields), want)
		}
	}
}

// version1 is the fabric in testdata/snapshot-v1.json, which uses every member
// of version 1. That file stands for those that users keep: never rewrite it.
func version1() *discover.Fabric {
	var r rack
	p := r.cable("node1 mlx5_0", "sw \"Zürich\"", "4xFDR10")
	behind := r.cable("sw \"Zürich\"", "\xff\x00\x1b", "1xXDR")
	n, sw := p.Node, behind.Node
	n.Info.BaseVersion, n.Info.DeviceID, n.Info.SystemImageGUID = 1, 0x1023, 0xfedcba9876543210
	n.Known |= discover.KnownNodeInfo | discover.KnownPath
	p.Info.LMC, p.Info.PortState, p.Info.PortPhysicalState, p.Info.MTUCap = 2, umad.StateArmed, umad.PhysLinkUp, 5
	p.Speeds().SetSupported(speed.Rates{Widths: speed.WidthsOf(speed.X4), Speeds: speed.UpTo(speed.NDR)})
	p.Known |= discover.KnownPortInfo
	sw.Path, sw.SwitchInfo.LinearFDBTop = mad.NewPath(1), 3
	sw.Known |= discover.KnownPath | discover.KnownSwitchInfo | discover.KnownIDs
	sw.Port(0).Known |= discover.KnownLMC | discover.KnownState | discover.KnownVLCap
	other := must(r.b.AddNode(mad.NodeInfo{NodeType: umad.NodeSwitch, NumPorts: 255, NodeGUID: 7}))
	other.Known, other.SwitchInfo.EnhancedPort0 = discover.KnownEnhancedPort0, true
	must(r.b.AddNode(mad.NodeInfo{NodeType: umad.NodeRouter, NumPorts: 1, NodeGUID: 8}))
	blocked := must(r.b.AddPort(sw, 9))
	f := r.b.Fabric(p)
	f.Duplicates = []discover.Duplicate{{GUID: n.GUID, Number: 1, Behind: blocked}}
	return f
}

func TestSnapshotVersion1(t *testing.T) {
	file := fixture("snapshot-v1.json")
	if diff := diffFabrics(version1(), read(t, file)); diff != "" {
		t.Errorf("reading:\n%s", diff)
	}
	if diff := cmp.Diff(file, written(t, topofile.WriteSnapshot, version1())); diff != "" {
		t.Errorf("the stored form has changed:\n%s", diff)
	}
}

func TestSnapshotAsSaved(t *testing.T) {
	clean := fixture("snapshot-v1.json")
	var tree map[string]any
	if err := json.Unmarshal([]byte(clean), &tree); err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"sorted and indented": string(must(json.MarshalIndent(tree, "", "    "))),
		"from Windows":        "\ufeff\r\n" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"after a prompt":      "$ cat fabric.json\n" + clean + "[root@head ~]$ exit\n",
		"in a code fence":     "```json\n" + clean + "```",
		"with later members":  strings.NewReplacer(`"nodes"`, `"taken":{"at":1},"nodes"`, `"number"`, `"fec":[1],"number"`).Replace(clean),
		"with a key typed in": strings.ReplaceAll(clean, `"port_info":"00`, `"port_info":"ff`),
	} {
		if diff := diffFabrics(version1(), read(t, file)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestEditedSnapshot(t *testing.T) {
	clean := fixture("snapshot-v1.json")
	for _, c := range []struct {
		from, to, reason string
		usable           bool
	}{
		{`"version":1`, `"version":3`, "later release", false},
		{`"version":1`, `"version":2`, "lists no holes", true},
		{`"version":1,`, ``, `"version"`, false},
		{`/fabric"`, `/other"`, "not a snapshot", false},
		{`"type":"router"`, `"type":"ca"`, "node_info says", false},
		{`"port_info":"00`, `"port_info":"`, "63 bytes, want 64", false},
		{`"number":9`, `"number":2`, "listed twice", false},
		{`"number":9`, `"number":99`, "has no port 99", false},
		{`"path":[1]`, `"path":[256]`, "port numbers", false},
		{"\n]\n}\n", "", "cut short", false},
		{`"rate":"1xXDR"`, `"rate":"1xNDR"`, "port_info says 1xXDR", true},
		{`["description"`, `["Description"`, "names no value", true},
		{`"lid":3`, `"lid":4`, "port_info says 3", true},
		{`"peer":{"node":"0x0002c90300000001"`, `"peer":{"node":"0x0002c90300000009"`, "which the snapshot lacks", true},
		{"\n]\n}\n", "\n]\n}\n{}", "what follows", true},
	} {
		f, err := topofile.Read(strings.NewReader(strings.Replace(clean, c.from, c.to, 1)))
		if checkResult(t, f != nil, err); err == nil || errors.Is(err, topofile.ErrFormat) == c.usable || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%s to %s: got %v, want %q", c.from, c.to, err, c.reason)
		}
	}
}

func FuzzReadSnapshot(f *testing.F) {
	f.Add(fixture("snapshot-v1.json"))
	f.Fuzz(fuzzRead)
}
