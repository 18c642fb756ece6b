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

// Hang hangs the near adapter's firmware after some calls. In case that freezes
// the test, it resumes by itself before the driver gives up.
func (l *Lab) Hang(after int, _ *Done) error {
	firmware := l.machine.Firmware(near.Device)
	firmware.HangAfter(after)
	l.machine.Changed()
	time.AfterFunc(25*time.Second, func() {
		l.gaveUp.Store(true)
		firmware.Resume()
	})
	return nil
}

// Held counts the calls that the firmware holds after a step of the test.
func (l *Lab) Held(_ string, calls *int) error {
	*calls = l.machine.Firmware(near.Device).Held()
	if l.gaveUp.Load() {
		return errors.New("the test stood still until the firmware resumed")
	}
	return nil
}

func (l *Lab) Resume(Done, *Done) error {
	l.machine.Firmware(near.Device).Resume()
	return nil
}

// A step is something that must not wait for hung firmware.
type step struct {
	name string
	run  func() error
	want error
}

// whileHeld waits for the firmware to hold some local SMPs, and keeps them there
// for at least 5 seconds. The steps, and two that any program takes, must end
// before it lets go.
func whileHeld(t *testing.T, f *fabric, smps int, steps ...step) {
	t.Helper()
	isHeld := func(after string) bool { return call[int](f, "Held", after) >= smps }
	eventually(t, "the firmware to hold the SMPs", func() bool { return isHeld("a read of a pipe") })
	fiveSeconds := time.After(5 * time.Second)

	for _, s := range append([]step{
		{"a garbage collection", func() error { runtime.GC(); return nil }, nil},
		{"a loopback echo", echo, nil},
	}, steps...) {
		if err := s.run(); !errors.Is(err, s.want) {
			t.Errorf("%s: got %v, want %v", s.name, err, s.want)
		}
		if !isHeld(s.name) {
			t.Fatalf("%s waited for the firmware", s.name)
		}
	}
	<-fiveSeconds
	call[Done](f, "Resume", Done(true))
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
func directed(agent umad.AgentID, tid uint64, hops ...uint8) umad.Packet {
	data := make([]byte, umad.MADSize)
	h := mad.Header{BaseVersion: 1, ClassID: 0x81, ClassVersion: 1, Method: mad.MethodGet, TID: tid, AttrID: 0x11}
	h.Encode(data)
	data[7] = uint8(len(hops))
	copy(data[32:], []byte{0xff, 0xff, 0xff, 0xff})
	copy(data[129:], hops)
	return umad.Packet{Agent: agent, Addr: umad.Address{LID: umad.PermissiveLID}, Timeout: patience, Data: data}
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

// A poller sleeps in a locked file only if that had become readable just before.
// So several files are busy with local SMPs when the firmware hangs.
func TestHungFirmwareUnderAConn(t *testing.T) {
	f := startFabric(t, Setup{Tree: sim.NDR()}, near)
	checkLeaks(t)
	const busy, batch = 8, 64
	var conns [busy + 1]umad.Conn
	var agents [busy + 1]umad.AgentID
	for i := range conns {
		conns[i], agents[i] = openSMI(t, near.Device)
	}
	send := func(file, count int, hops ...uint8) error {
		packets := make([]umad.Packet, count)
		for i := range packets {
			packets[i] = directed(agents[file], uint64(len(hops)*batch+i), hops...)
		}
		_, err := conns[file].Send(packets)
		return err
	}
	recv := func(file int) error {
		_, err := conns[file].Recv(make([]umad.Packet, batch))
		return err
	}

	call[Done](f, "Hang", batch-1)
	var queued func() error
	steps := []step{
		{"a request on another file of the port", func() error {
			queued = inBackground(func() error { return send(0, 1, 1) })
			return errors.Join(send(busy, 1, 1), recv(busy))
		}, nil},
		{"closing that file, which the kernel holds up too", conns[busy].Close, nil},
	}
	var sends []func() error
	for i := range busy {
		received := inBackground(func() (err error) {
			for err == nil {
				err = recv(i)
			}
			return err
		})
		sends = append(sends, inBackground(func() error { return send(i, batch) }))
		steps = append(steps, step{"Close", conns[i].Close, nil}, step{"Recv", received, fs.ErrClosed})
	}
	steps = append(steps, step{"a Send behind a held one", func() error { return queued() }, fs.ErrClosed})
	whileHeld(t, f, busy, steps...)
	for _, sent := range sends {
		if err := sent(); err != nil {
			t.Errorf("a held Send: %v", err)
		}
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

			call[Done](f, "Hang", 0)
			held := inBackground(func() error { return pp.Get(ctx, local, new(mad.NodeInfo), 0) })
			whileHeld(t, f, 1,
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
				step{"the held request", held, fs.ErrClosed},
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
