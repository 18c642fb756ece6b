package sim

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/go-infiniband/ib/internal/sysfs"
	"github.com/go-infiniband/ib/umad"
)

// Host returns a machine that has the given nodes as its devices: mlx5_0,
// mlx5_1 and so on, and beside each planarized one smi0, smi1 and so on. With
// no node, or a nil one, it has the fabric's [Fabric.Origin].
//
// Its sysfs follows the fabric as that changes. Any number of hosts may be open
// at once, on the same node or on others.
func (f *Fabric) Host(nodes ...*Node) *umad.Host {
	m := &machine{fab: f}
	if len(nodes) == 0 {
		nodes = []*Node{nil}
	}
	next := 0
	add := func(d device) {
		d.firstUMAD = next
		next += len(d.ports)
		m.devices = append(m.devices, d)
	}
	nodes = slices.Clone(nodes)
	for i := range nodes {
		if nodes[i] == nil {
			nodes[i] = f.origin
		}
		if nodes[i].fab != f {
			panic(fmt.Sprintf("sim: %q is a node of another fabric", nodes[i]))
		}
		add(device{name: "mlx5_" + strconv.Itoa(i), node: nodes[i], ports: slices.Collect(nodes[i].endPorts())})
	}
	for i, n := range nodes {
		if n.planarized {
			add(device{name: "smi" + strconv.Itoa(i), node: n, ports: slices.Collect(n.externalPorts()), smi: true})
		}
	}
	return &umad.Host{Sysfs: lockedFS{f, sysfs.New(m.sysfsDevices)}, Open: m.open}
}

type machine struct {
	fab     *Fabric
	devices []device
}

// A device is a node as the kernel shows it, or a planarized node's SMI device.
type device struct {
	name      string
	node      *Node
	ports     []*Port
	smi       bool
	firstUMAD int
}

func (d *device) present() bool {
	return !d.node.removed && (!d.smi || !d.node.noSMI) && !d.node.fab.closed()
}

// aggregated reports whether d is the parent of an SMI device, without a queue pair 0.
func (d *device) aggregated() bool { return d.node.planarized && !d.smi }

func (m *machine) open(name string) (umad.Conn, error) {
	m.fab.lock()
	defer m.fab.unlock()
	for _, d := range m.devices {
		for i, p := range d.ports {
			if d.present() && name == "umad"+strconv.Itoa(d.firstUMAD+i) {
				return m.fab.openConn(name, p), nil
			}
		}
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
}

// RemoveDevice takes the node's devices from its hosts, as unloading the driver
// does. Their open files fail with [umad.ErrDeviceGone]. The node itself goes
// on answering the fabric.
func (n *Node) RemoveDevice() {
	n.fab.lock()
	defer n.fab.unlock()
	n.removed = true
	n.unplugConns(0)
}

// RemoveSMI takes away the SMI device of a planarized adapter, which on a real
// host does not exist until someone creates it. It panics on another node.
func (n *Node) RemoveSMI() {
	if !n.planarized {
		panic(fmt.Sprintf("sim: %q is not planarized, and has no SMI device", n))
	}
	n.fab.lock()
	defer n.fab.unlock()
	n.noSMI = true
	n.unplugConns(1)
}

// RequireGRH makes the node's devices behave as virtual functions do: a MAD other
// than an SMP needs a global route header. Without one its write fails with
// EINVAL, and no program on the node receives it.
func (n *Node) RequireGRH() {
	n.fab.lock()
	defer n.fab.unlock()
	n.needsGRH = true
}

// HangFirmware hangs the firmware for the next d. Until then the write of an SMP
// of no hops blocks, and with it all that uses the same open file. It takes that
// time even without [Options.RealTime], so use it under testing/synctest.
func (n *Node) HangFirmware(d time.Duration) {
	n.fab.lock()
	defer n.fab.unlock()
	n.firmwareBack = time.Now().Add(d)
}

// RestoreDevice undoes [Node.RemoveDevice] and [Node.RemoveSMI]. Files that
// were open stay dead.
func (n *Node) RestoreDevice() {
	n.fab.lock()
	defer n.fab.unlock()
	n.removed, n.noSMI = false, false
}

func (n *Node) unplugConns(fromPort uint8) {
	for c := range n.fab.conns {
		if c.port.node == n && c.port.number >= fromPort {
			c.unplug()
		}
	}
}
