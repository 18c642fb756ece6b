package topofile_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fixture(name string) string { return string(must(os.ReadFile(filepath.Join("testdata", name)))) }

func read(t testing.TB, file string) *discover.Fabric {
	t.Helper()
	f, err := topofile.Read(strings.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// readAny is read for a file that may be partial.
func readAny(t testing.TB, file string) *discover.Fabric {
	t.Helper()
	f, err := topofile.Read(strings.NewReader(file))
	if f == nil {
		t.Fatal(err)
	}
	if fmt.Sprint(err) != fmt.Sprint(f.Err()) {
		t.Errorf("the error is %v, and the fabric's %v", err, f.Err())
	}
	return f
}

type writer func(io.Writer, *discover.Fabric) error

func writeText(w io.Writer, f *discover.Fabric) error  { return topofile.WriteText(w, f, nil) }
func writePorts(w io.Writer, f *discover.Fabric) error { return topofile.WritePorts(w, f, nil) }
func writeDOT(w io.Writer, f *discover.Fabric) error   { return topofile.WriteDOT(w, f, nil) }

func written(t testing.TB, write writer, f *discover.Fabric) string {
	t.Helper()
	var b bytes.Buffer
	if err := write(&b, f); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

// A flatFabric is all of a fabric without its cycles, for cmp.
type flatFabric struct {
	Origin     string
	Time       time.Time
	Holes      []string
	Stopped    string
	Duplicates []string
	Nodes      []flatNode
}

type flatNode struct {
	Known       discover.Known
	Description string
	Path        string
	Info        mad.NodeInfo
	SwitchInfo  *mad.SwitchInfo
	Ports       []flatPort
}

type flatPort struct {
	Number uint8
	GUID   umad.GUID
	Peer   string
	Known  discover.Known
	Info   mad.PortInfo
	Mlnx   *mad.MlnxExtPortInfo
	Plane  *uint8
}

func portID(p *discover.Port) string {
	if p == nil {
		return ""
	}
	return fmt.Sprintf("%x/%d", uint64(p.Node.GUID&0xffff), p.Number)
}

var causes = []error{
	discover.ErrPeerSilent, discover.ErrPlaneDown, discover.ErrLocalLinkDown, discover.ErrDuplicateGUID, discover.ErrChanged,
	discover.ErrNoRecord, mad.ErrTimeout, mad.ErrBadReply, mad.ErrNoEntry, mad.ErrWrongPort, mad.StatusInvalidValue, umad.ErrDeviceGone,
	context.Canceled, context.DeadlineExceeded, topofile.Problem{File: "f", Line: 7, Reason: "torn"},
}

// describeCause returns err's text, and which of the causes it matches.
func describeCause(err, stopped error) string {
	s := fmt.Sprint(err)
	for i, cause := range append([]error{stopped}, causes...) {
		if cause != nil && errors.Is(err, cause) {
			s += fmt.Sprint(" #", i)
		}
	}
	return s
}

func flatten(f *discover.Fabric) flatFabric {
	flat := flatFabric{Origin: portID(f.Origin), Time: f.Time, Stopped: describeCause(f.Stopped, nil)}
	for _, h := range f.Holes {
		flat.Holes = append(flat.Holes, fmt.Sprint(h.Node, portID(h.Port), h.What, describeCause(h.Err, f.Stopped)))
	}
	for _, d := range f.Duplicates {
		flat.Duplicates = append(flat.Duplicates, fmt.Sprint(d.GUID, d.Number, portID(d.Behind)))
	}
	for n := range f.Nodes() {
		node := flatNode{n.Known, n.RawDescription(), n.Path.String(), n.Info, n.SwitchInfo, nil}
		for p := range n.Ports() {
			node.Ports = append(node.Ports, flatPort{p.Number, p.GUID, portID(p.Peer), p.Known, p.Info, p.Mlnx, p.StatedPlane})
		}
		flat.Nodes = append(flat.Nodes, node)
	}
	return flat
}

func diffFabrics(want, got *discover.Fabric) string { return cmp.Diff(flatten(want), flatten(got)) }

func links(f *discover.Fabric) (all []string) {
	for a, b := range f.Links() {
		all = append(all, portID(a)+"-"+portID(b))
	}
	return all
}

// A rack builds a fabric by cabling nodes by description. Those whose
// descriptions start with "sw" are switches.
type rack struct {
	b     discover.Builder
	nodes map[string]*discover.Node
	used  map[*discover.Node]uint8
	// planes is the number of ports of each host, which share a GUID; 0 means 1.
	planes uint8
}

func (r *rack) port(description string) *discover.Port {
	if r.nodes == nil {
		r.nodes, r.used = map[string]*discover.Node{}, map[*discover.Node]uint8{}
	}
	n := r.nodes[description]
	if n == nil {
		guid := umad.GUID(0x0002c90300000001 + len(r.nodes))
		info := mad.NodeInfo{NodeType: umad.NodeCA, NumPorts: max(r.planes, 1), NodeGUID: guid, PortGUID: guid, VendorID: 0x2c9}
		if strings.HasPrefix(description, "sw") {
			info.NodeType, info.NumPorts = umad.NodeSwitch, 64
		}
		n = must(r.b.AddNode(info))
		n.SetDescription(description)
		r.nodes[description] = n
	}
	r.used[n]++
	p := must(r.b.AddPort(n, r.used[n]))
	p.GUID = n.GUID
	p.EndPort().Info.LID = umad.LID(n.GUID)
	p.EndPort().Known |= discover.KnownLID
	return p
}

// cable links the next free ports of two nodes, and returns a's.
func (r *rack) cable(a, b, rate string) *discover.Port {
	p, q := r.port(a), r.port(b)
	if err := r.b.Connect(p, q); err != nil {
		panic(err)
	}
	p.SetRate(must(speed.ParseRate(rate)))
	q.SetRate(p.Rate())
	return p
}

func (r *rack) fabric() *discover.Fabric { return r.b.Fabric(nil) }

// threeTiers returns a fat tree with 32 hosts to a leaf and 32 leaves to a pod.
func threeTiers(hosts int) *discover.Fabric {
	var r rack
	const half = 32
	for h := range hosts {
		r.cable(fmt.Sprintf("node%05d mlx5_0", h), fmt.Sprint("sw-leaf", h/half), "4xNDR")
	}
	leaves := (hosts + half - 1) / half
	for up := range leaves * half {
		r.cable(fmt.Sprint("sw-leaf", up/half), fmt.Sprint("sw-spine", up/(half*half)*half+up%half), "4xNDR")
	}
	for up := range (leaves + half - 1) / half * half * half {
		r.cable(fmt.Sprint("sw-spine", up/half), fmt.Sprint("sw-core", up%(half*half)), "4xNDR")
	}
	return r.fabric()
}
