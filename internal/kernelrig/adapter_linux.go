package kernelrig

import (
	"errors"
	"fmt"
	"sync"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A Machine plugs the adapters of a simulated fabric into the running kernel.
//
// It belongs in a process of its own: it plays the firmware, which has to go on
// whatever becomes of the devices' users.
type Machine struct {
	// Sent, if not nil, sees each MAD that the kernel puts on a link. It must not
	// keep the message.
	Sent func(to umad.Address, m mad.Message)

	mu       sync.Mutex
	adapters map[string]*adapter
}

// Plug makes n a device of the given name. A planarized node also gets an SMI
// device, unless smiName is empty.
func (m *Machine) Plug(n *sim.Node, name, smiName string) error {
	return m.plug(n, name, smiName, false)
}

// PlugVirtual makes n a virtual function, which has no SMI and requires a GRH.
func (m *Machine) PlugVirtual(n *sim.Node, name string) error { return m.plug(n, name, "", true) }

func (m *Machine) plug(n *sim.Node, name, smiName string, virtual bool) error {
	driver, err := openDriver()
	if err != nil {
		return err
	}
	a := &adapter{machine: m, node: n, driver: driver, virtual: virtual}
	a.wire, err = n.Attach(a.receive)
	if err != nil {
		return errors.Join(err, driver.file.Close())
	}
	go driver.serve(a.handle)

	info := n.Info()
	id := identity{nodeGUID: wireGUID(info.NodeGUID), systemGUID: wireGUID(info.SystemImageGUID), ports: info.NumPorts, virtual: virtual}
	copy(id.name[:], name)
	copy(id.model[:], fmt.Sprint("MT", info.DeviceID))
	copy(id.firmware[:], "1.0.0")
	copy(id.description[:], n.Description().Text())
	if n.Planarized() {
		id.ports, id.planes = 1, info.NumPorts
		copy(id.smiName[:], smiName)
	}
	create := frame{kind: kindCreate}
	store(&create, id)
	if err := driver.write(create); err != nil {
		return errors.Join(fmt.Errorf("create %s: %w", name, err), a.close())
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.adapters == nil {
		m.adapters = map[string]*adapter{}
	}
	m.adapters[name] = a
	return nil
}

// Unplug removes a device, and its SMI device with it. It returns the first
// failure that the rig had in serving them.
func (m *Machine) Unplug(name string) error {
	m.mu.Lock()
	a := m.adapters[name]
	delete(m.adapters, name)
	m.mu.Unlock()
	if a == nil {
		return fmt.Errorf("%s is not plugged in", name)
	}
	return a.close()
}

// Close unplugs every device.
func (m *Machine) Close() error {
	m.mu.Lock()
	adapters := m.adapters
	m.adapters = nil
	m.mu.Unlock()
	var errs []error
	for _, a := range adapters {
		errs = append(errs, a.close())
	}
	return errors.Join(errs...)
}

// Changed makes the kernel ask again for the state of every port. Call it after
// changing the fabric other than through the kernel.
func (m *Machine) Changed() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.adapters {
		a.driver.send(frame{kind: kindChanged})
	}
}

// Firmware returns the firmware of a device, or nil if it is not plugged in.
func (m *Machine) Firmware(name string) *Firmware {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.adapters[name]; a != nil {
		return &a.firmware
	}
	return nil
}

// hasLID reports whether the kernel, not the simulator, is the peer at a LID.
func (m *Machine) hasLID(lid umad.LID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.adapters {
		if info := a.node.Port(1).Info(); info.LID.Covers(lid, info.LMC) {
			return true
		}
	}
	return false
}

// An adapter joins one open file of the driver to one simulated node.
type adapter struct {
	machine   *Machine
	node      *sim.Node
	wire      *sim.Wire
	driver    *driverFile
	virtual   bool
	firmware  Firmware
	transfers transfers
}

func (a *adapter) close() error { return errors.Join(a.driver.close(), a.wire.Close()) }

// handle takes a frame from the kernel.
func (a *adapter) handle(f *frame) {
	if f.kind != kindPacket {
		call := *f
		a.firmware.run(func() { a.answer(&call) })
		return
	}
	m := mad.Message(f.data[:])
	if a.machine.Sent != nil {
		a.machine.Sent(f.address(), m)
	}
	if wire.IsRMPP(m) && !a.machine.hasLID(f.lid) {
		a.transfers.acknowledge(f, a.driver.send)
		return
	}
	a.driver.record(a.wire.Send(f.port, f.address(), m))
	if m.Header().Method == mad.MethodSet {
		a.machine.Changed()
	}
}

// answer returns a call to the kernel with its result.
func (a *adapter) answer(f *frame) {
	changes := f.kind == kindIsSM || f.kind == kindLocal && mad.Message(f.data[:]).Header().Method == mad.MethodSet
	switch f.kind {
	case kindQuery:
		store(f, a.portState(f.port, f.qp == 0))
		f.failed = false
	case kindLocal:
		reply, err := a.wire.Local(f.port, f.data[:])
		a.driver.record(err)
		f.failed = copy(f.data[:], reply) == 0
	case kindIsSM:
		a.node.Port(f.port).SetIsSM(f.data[0] != 0)
		f.failed = false
	}
	if changes {
		a.machine.Changed()
	}
	a.driver.send(*f)
}

// receive takes a MAD from the fabric. Between two devices of the kernel, RMPP
// passes through in segments; a simulated agent's transfer has to be cut up.
func (a *adapter) receive(port uint8, from umad.Address, m mad.Message) {
	f := packetFrame(port, uint8(min(from.QP, 1)), from, m)
	if wire.IsRMPP(m) && !a.machine.hasLID(from.LID) {
		a.transfers.start(f, m, a.driver.send)
		return
	}
	a.driver.send(f)
}

// portState answers as mlx5 does: each plane repeats the aggregated port but
// for its rate, and the two devices differ in their capabilities.
func (a *adapter) portState(number uint8, smi bool) portState {
	port := a.node.Port(number)
	info, rate := port.Info(), port.Rate()
	if a.node.Planarized() {
		var total speed.Rate
		for plane := range a.node.Info().NumPorts {
			p := a.node.Port(plane + 1)
			if up := p.Info(); up.PortState > info.PortState {
				info = up
			}
			total = speed.Rate{Width: total.Width + max(p.Rate().Width, 1), Speed: max(total.Speed, p.Rate().Speed)}
		}
		if smi {
			info.CapabilityMask &^= umad.CapCommunicationManagement
		} else {
			info.CapabilityMask = info.CapabilityMask&^umad.CapIsSM | umad.CapSMDisabled
			rate = total
		}
	}
	if a.virtual {
		info.CapabilityMask |= umad.CapSMDisabled
	}
	s := portState{
		gid: umad.NewGID(info.GIDPrefix, port.GUID()), capabilities: info.CapabilityMask,
		state: info.PortState, physState: info.PortPhysicalState,
		lid: info.LID, lmc: info.LMC, smLID: info.MasterSMLID, smSL: info.MasterSMSL,
		speed: 1 << (max(rate.Speed, speed.SDR) - speed.SDR),
		width: map[speed.Width]uint8{0: 2, 1: 1, 2: 16, 4: 2, 8: 4, 12: 8}[rate.Width],
	}
	copy(s.pkeys[:], port.PKeys())
	return s
}
