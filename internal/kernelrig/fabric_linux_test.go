package kernelrig

import (
	"bytes"
	"errors"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A Machine cannot share a process with its users, so the test binary starts
// itself a second time, with this argument, to run each fabric.
const serveArgument = "serve-fabric"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == serveArgument {
		server := rpc.NewServer()
		if err := server.Register(new(Lab)); err != nil {
			panic(err)
		}
		server.ServeConn(pipes{os.Stdin, os.Stdout})
		return
	}
	goleak.VerifyTestMain(m)
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

// A Lab is the process of a fabric, as the tests call it.
type Lab struct {
	fabric  *sim.Fabric
	machine Machine
	gaveUp  atomic.Bool // hung firmware has resumed by itself

	mu       sync.Mutex
	requests []mad.Message
	watching bool
	sent     []Sent
}

// The arguments and results of a Lab.
type (
	Setup struct {
		Tree         sim.FatTree
		Unconfigured bool
	}
	Plug struct{ Node, Device, SMI string }
	Sent struct {
		To  umad.Address
		MAD mad.Message
	}
	Node struct {
		LID            umad.LID
		GUID, PortGUID umad.GUID
	}
	Done bool
)

func (l *Lab) Start(s Setup, _ *Done) (err error) {
	l.machine.Sent = l.keep
	l.fabric, err = sim.New(s.Tree, &sim.Options{Unconfigured: s.Unconfigured, RealTime: true})
	return err
}

func (l *Lab) Stop(Done, *Done) error { return l.machine.Close() }

func (l *Lab) Plug(p Plug, _ *Done) error {
	return l.machine.Plug(l.fabric.Node(p.Node), p.Device, p.SMI)
}

func (l *Lab) PlugVirtual(p Plug, _ *Done) error {
	return l.machine.PlugVirtual(l.fabric.Node(p.Node), p.Device)
}

func (l *Lab) Unplug(device string, _ *Done) error { return l.machine.Unplug(device) }

func (l *Lab) Node(name string, out *Node) error {
	n, err := l.fabric.Lookup(name)
	if err == nil {
		*out = Node{n.LID(), n.GUID(), n.Port(1).GUID()}
	}
	return err
}

func (l *Lab) Counts(_ Done, out *sim.Counts) error {
	*out = l.fabric.Counts()
	return nil
}

func (l *Lab) Apply(c Change, _ *Done) error {
	changes[c](l.fabric)
	l.machine.Changed()
	return nil
}

// Record starts to keep the requests that arrive anywhere in the fabric.
func (l *Lab) Record(Done, *Done) error {
	l.fabric.Inject(sim.Rule{Drop: true, Match: func(m mad.Message) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.requests = append(l.requests, bytes.Clone(m))
		return false
	}})
	return nil
}

// Requests returns those recorded since the last call.
func (l *Lab) Requests(_ Done, out *[]mad.Message) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	*out, l.requests = l.requests, nil
	return nil
}

// Sent returns what the kernel has sent since the last call, and nothing at the first.
func (l *Lab) Sent(_ Done, out *[]Sent) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	*out, l.sent, l.watching = l.sent, nil, true
	return nil
}

func (l *Lab) keep(to umad.Address, m mad.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watching {
		l.sent = append(l.sent, Sent{to, bytes.Clone(m)})
	}
}

// A Change is something done to a fabric. Both processes number the changes
// alike, provided that they are declared as package variables.
type Change int

var changes []func(*sim.Fabric)

func newChange(apply func(*sim.Fabric)) Change {
	changes = append(changes, apply)
	return Change(len(changes) - 1)
}

// A fabric is the tests' end of a Lab.
type fabric struct {
	t      *testing.T
	client *rpc.Client
}

// startFabric runs a fabric until the test ends. It skips the test outside the guest.
func startFabric(t *testing.T, setup Setup, plugs ...Plug) *fabric {
	t.Helper()
	if _, err := os.Stat(driverPath); err != nil {
		t.Skip("runs only in the virtual machine of .ci/kernel")
	}
	cmd := exec.Command(os.Args[0], serveArgument)
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1") // a second thread would only spin
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	f := &fabric{t, rpc.NewClient(pipes{out, in})}
	t.Cleanup(func() {
		if err := errors.Join(f.client.Call("Lab.Stop", Done(true), nil), f.client.Close(), cmd.Wait()); err != nil {
			t.Errorf("the rig: %v", err)
		}
	})
	call[Done](f, "Start", setup)
	for _, p := range plugs {
		f.plug(p)
	}
	return f
}

func call[Result, Argument any](f *fabric, method string, argument Argument) (result Result) {
	f.t.Helper()
	if err := f.client.Call("Lab."+method, argument, &result); err != nil {
		f.t.Fatalf("the rig: %s(%v): %v", method, argument, err)
	}
	return result
}

func (f *fabric) plug(p Plug)             { call[Done](f, "Plug", p) }
func (f *fabric) unplug(device string)    { call[Done](f, "Unplug", device) }
func (f *fabric) apply(c Change)          { call[Done](f, "Apply", c) }
func (f *fabric) node(name string) Node   { return call[Node](f, "Node", name) }
func (f *fabric) counts() sim.Counts      { return call[sim.Counts](f, "Counts", Done(true)) }
func (f *fabric) record()                 { call[Done](f, "Record", Done(true)) }
func (f *fabric) sent() []Sent            { return call[[]Sent](f, "Sent", Done(true)) }
func (f *fabric) requests() []mad.Message { return call[[]mad.Message](f, "Requests", Done(true)) }

// planarized is the built-in XDR fabric with small spines, since every port
// costs milliseconds under emulation.
func planarized() sim.FatTree {
	tree := sim.XDR()
	tree.Spines, tree.LeafPorts, tree.SpinePorts = 1, 4, 2
	return tree
}

// The usual adapters: two hosts on different leaves, neither the subnet manager's.
var (
	near = Plug{"host1", "mlx5_0", "smi1"}
	far  = Plug{"host2", "mlx5_1", "smi0"}
)

func openPair(t *testing.T, cfg *mad.Config) *mad.PortPair {
	t.Helper()
	pp, err := mad.Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := pp.Close(); err != nil {
			t.Error(err)
		}
	})
	return pp
}
