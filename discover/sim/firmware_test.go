package sim_test

import (
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/umad"
)

// sender opens a file on the origin, and returns a function that writes a
// directed Get of NodeInfo with so many hops and no key.
func sender(t *testing.T, fab *sim.Fabric) func(hops uint8) error {
	conn, err := fab.Host().Open("umad0")
	wantErr(t, "open", err, nil)
	agent, err := conn.Register(umad.Agent{Class: 0x81, ClassVersion: 1})
	wantErr(t, "register", err, nil)
	return func(hops uint8) error {
		m := make([]byte, umad.MADSize)
		copy(m, []byte{1, 0x81, 1, 1, 0, 0, 0, hops})
		copy(m[32:], []byte{0xff, 0xff, 0xff, 0xff})
		m[17], m[129] = 0x11, 1
		_, err := conn.Send([]umad.Packet{{Agent: agent, Addr: umad.Address{LID: umad.PermissiveLID}, Timeout: time.Second, Data: m}})
		return err
	}
}

func TestHungFirmwareHoldsOneFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fab, start := startFabric(t, sim.NDR(), nil), time.Now()
		held, other := sender(t, fab), sender(t, fab)
		fab.Origin().HangFirmware(time.Minute)
		local := make(chan error)
		go func() { local <- held(0) }()
		synctest.Wait()
		wantErr(t, "another file", other(1), nil)
		wantEqual(t, "its wait", time.Since(start), 0)
		wantErr(t, "the same file", held(1), nil)
		wantEqual(t, "its wait", time.Since(start), time.Minute)
		wantErr(t, "the local SMP", <-local, nil)
	})
}

func TestOnlyTheLocalAdapterFailsTheWriteOfAWrongMKey(t *testing.T) {
	fab := startFabric(t, sim.NDR(), nil)
	fab.SetMKeys(2)
	send := sender(t, fab)
	wantErr(t, "no hops", send(0), syscall.EINVAL)
	wantErr(t, "one hop", send(1), nil)
}
