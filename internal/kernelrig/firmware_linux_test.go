package kernelrig

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

var (
	local     = mad.ToPath(mad.Path{})
	lockHost1 = newChange(func(f *sim.Fabric) { f.Node(near.Node).Port(1).SetMKey(0x1234, 2) })
)

// A step is something that must not wait for hung firmware.
type step struct {
	name string
	run  func() error
	want error
}

// whileHung hangs the firmware of the near adapter, calls stuck to give it a
// local SMP, and holds that for at least 5 seconds. The steps, and some that any
// program takes, must end while the SMP is still held.
func whileHung(t *testing.T, f *fabric, stuck func(), steps ...step) {
	t.Helper()
	call[Done](f, "Hang", near.Device)
	isHeld := func() bool { return call[int](f, "Held", near.Device) > 0 }
	stuck()
	eventually(t, "the firmware to hold an SMP", isHeld)
	fiveSeconds := time.After(5 * time.Second)

	for _, s := range append([]step{
		{"a sleep", func() error { time.Sleep(2 * time.Second); return nil }, nil},
		{"a garbage collection", func() error { runtime.GC(); return nil }, nil},
		{"a loopback echo", echo, nil},
	}, steps...) {
		if err := s.run(); !errors.Is(err, s.want) {
			t.Errorf("%s: got %v, want %v", s.name, err, s.want)
		}
		if !isHeld() {
			t.Fatalf("%s waited for the firmware", s.name)
		}
	}
	<-fiveSeconds
	call[Done](f, "Resume", near.Device)
}

// echo passes a byte through TCP, and so through the runtime's poller.
func echo() error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer l.Close()
	go func() {
		if server, err := l.Accept(); err == nil {
			b := make([]byte, 1) // io.Copy would leave a pipe in a pool
			n, _ := server.Read(b)
			_, _ = server.Write(b[:n]) // the client notices a failure
			_ = server.Close()
		}
	}()
	client, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := client.Write([]byte{1}); err != nil {
		return err
	}
	_, err = io.ReadFull(client, make([]byte, 1))
	return err
}

// directed returns a request for NodeInfo, of no hops or more.
func directed(agent umad.AgentID, timeout time.Duration, hops ...uint8) umad.Packet {
	data := make([]byte, umad.MADSize)
	h := mad.Header{BaseVersion: 1, ClassID: 0x81, ClassVersion: 1, Method: mad.MethodGet, TID: uint64(len(hops)), AttrID: 0x11}
	h.Encode(data)
	data[7] = uint8(len(hops))
	copy(data[32:], []byte{0xff, 0xff, 0xff, 0xff})
	copy(data[129:], hops)
	return umad.Packet{Agent: agent, Addr: umad.Address{LID: umad.PermissiveLID}, Timeout: timeout, Data: data}
}

func openSMI(t *testing.T, device string) (umad.Conn, umad.AgentID) {
	t.Helper()
	port, err := thisMachine.Port(device, 1)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := thisMachine.OpenPort(port)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	agent, err := conn.Register(umad.Agent{Class: 0x81, ClassVersion: 1})
	if err != nil {
		t.Fatal(err)
	}
	return conn, agent
}

// inBackground starts run, and returns a function that waits for its result.
func inBackground(run func() error) func() error {
	result := make(chan error, 1)
	go func() { result <- run() }()
	return func() error { return <-result }
}

func TestHungFirmwareUnderAConn(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()}, near)
	checkLeaks(t)
	conn, agent := openSMI(t, near.Device)
	other, otherAgent := openSMI(t, near.Device)
	send := func(c umad.Conn, packets ...umad.Packet) error {
		_, err := c.Send(packets)
		return err
	}
	recv := func(c umad.Conn) error {
		_, err := c.Recv(make([]umad.Packet, 1))
		return err
	}

	received := inBackground(func() error { return recv(conn) })
	var sent, queued func() error
	whileHung(t, f, func() {
		// The notice of the first one's timeout comes while the second has the
		// file locked, so whoever polls the file goes to sleep on that lock.
		const noSuchPort = 200
		sent = inBackground(func() error {
			return send(conn, directed(agent, time.Second, 1, noSuchPort), directed(agent, patience))
		})
	},
		step{"a request on the port's other file", func() error {
			queued = inBackground(func() error { return send(conn, directed(agent, patience, 1)) })
			return errors.Join(send(other, directed(otherAgent, patience, 1)), recv(other))
		}, nil},
		step{"closing the other file, which the kernel holds up too", other.Close, nil},
		step{"Close", conn.Close, nil},
		step{"Recv", received, fs.ErrClosed},
		step{"a Send behind the held one", func() error { return queued() }, fs.ErrClosed},
	)
	if err := sent(); err != nil {
		t.Errorf("the held Send: %v", err)
	}
}

func TestHungFirmwareUnderAPair(t *testing.T) {
	for name, tree := range map[string]sim.FatTree{"classic": sim.NDR(), "planarized": planarized()} {
		t.Run(name, func(t *testing.T) {
			f := startFabric(t, Setup{Tree: tree}, near, far)
			checkLeaks(t)
			ctx, target := t.Context(), mad.ToLID(f.node("host3").LID)
			pp := openPair(t, &mad.Config{Device: near.Device, Timeout: patience})
			route, err := smp.New(pp).Resolve(ctx, target)
			if err != nil {
				t.Fatal(err)
			}
			remote := func() error {
				_, err := perf.New(pp).Counters(ctx, target, 1)
				return errors.Join(err, pp.Get(ctx, route, new(mad.NodeInfo), 0))
			}
			if err := remote(); err != nil { // the first use reads the P_Keys from the firmware
				t.Fatal(err)
			}

			var held func() error
			whileHung(t, f, func() {
				held = inBackground(func() error { return pp.Get(ctx, local, new(mad.NodeInfo), 0) })
			},
				step{"a deadline", func() error {
					ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
					defer cancel()
					return pp.Get(ctx, local, new(mad.NodeDescription), 0)
				}, context.DeadlineExceeded},
				step{"requests to the fabric from the same port", remote, nil},
				step{"opening and asking another device", func() error {
					return openPair(t, &mad.Config{Device: far.Device, Timeout: patience}).Get(ctx, local, new(mad.NodeInfo), 0)
				}, nil},
				step{"a look at sysfs", func() error { pp.Local(); return nil }, nil},
				step{"Close", pp.Close, nil},
				step{"the held request", func() error { return held() }, fs.ErrClosed},
			)
		})
	}
}

func TestLocalRefusal(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()}, near)
	f.apply(lockHost1)
	pp := openPair(t, patient())
	for _, err := range []error{pp.Get(t.Context(), local, new(mad.PortInfo), 1), pp.Set(t.Context(), local, new(mad.PKeyTable), 0)} {
		if !errors.Is(err, mad.ErrLocalRefusal) || !errors.Is(err, syscall.EINVAL) || errors.Is(err, mad.ErrOutcomeUnknown) ||
			!strings.Contains(err.Error(), "M_Key") {
			t.Errorf("without the key: got %v", err)
		}
		t.Log(err)
	}
	if _, err := pp.Do(t.Context(), mad.Request{To: local, Attr: new(mad.PortInfo), Modifier: 1, Key: 0x1234}); err != nil {
		t.Errorf("with the key: %v", err)
	}
}
