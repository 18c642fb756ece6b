package sim

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/go-infiniband/ib/internal/nodename"
	"github.com/go-infiniband/ib/internal/sysfs"
	"github.com/go-infiniband/ib/umad"
)

// Host returns a machine that has the given nodes as its devices: mlx5_0,
// mlx5_1 and so on, and beside each planarized one smi0, smi1 and so on. With
// no node, or a nil one, it has the fabric's [Fabric.Origin].
//
// The nodes may be of other fabrics too, whose GUIDs must then differ; see
// [FatTree.Index]. Each adapter has a PCI slot and a network device of its own, and
// the second half of them is on NUMA node 1.
//
// Its sysfs follows the fabric as that changes. Any number of hosts may be open
// at once, on the same node or on others.
func (f *Fabric) Host(nodes ...*Node) *umad.Host {
	m := new(machine)
	if len(nodes) == 0 {
		nodes = []*Node{nil}
	}
	next := 0
	add := func(d device) {
		d.firstUMAD = next
		d.numaNode = 2 * d.slot / len(nodes)
		next += len(d.ports)
		m.devices = append(m.devices, d)
	}
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i] = cmp.Or(nodes[i], f.origin)
		n := nodes[i]
		if slices.ContainsFunc(nodes[:i], func(o *Node) bool { return o.fab != n.fab && o.GUID() == n.GUID() }) {
			panic(fmt.Sprintf("sim: %q has the GUID of an adapter in another fabric: give each FatTree its own Index", n))
		}
		add(device{name: "mlx5_" + strconv.Itoa(i), slot: i, node: n, ports: slices.Collect(n.endPorts())})
	}
	for i, n := range nodes {
		if n.planarized {
			add(device{name: "smi" + strconv.Itoa(i), slot: i, node: n, ports: slices.Collect(n.externalPorts()), smi: true})
		}
	}
	return &umad.Host{Sysfs: sysfs.New(m.sysfsDevices), Open: m.open, AddSMI: m.addSMI}
}

// Adapters returns the nodes whose descriptions name a host, such as "host0 mlx5_0"
// and "host0 mlx5_1" for "host0", in that order. It panics if there is none.
func (f *Fabric) Adapters(host string) []*Node {
	f.lock()
	defer f.unlock()
	var adapters []*Node
	for _, n := range f.nodes {
		if name, _ := nodename.Host(n.desc.Text()); name == host && name != "" && n.sw == nil {
			adapters = append(adapters, n)
		}
	}
	if adapters == nil {
		panic(fmt.Sprintf("sim: no adapter is of a host named %q", host))
	}
	slices.SortStableFunc(adapters, func(a, b *Node) int { return nodename.Compare(a.desc.Text(), b.desc.Text()) })
	return adapters
}

// A machine is a simulated host. Its devices may be in several fabrics, and it
// never locks two of those at once.
type machine struct {
	devices []device
}

// A device is a node as the kernel shows it, or a planarized node's SMI device.
type device struct {
	name      string
	node      *Node
	ports     []*Port
	smi       bool
	firstUMAD int
	slot      int // its adapter's place among those of the machine
	numaNode  int
}

func (d *device) present() bool {
	return !d.node.removed && (!d.smi || !d.node.noSMI) && !d.node.fab.closed()
}

// aggregated reports whether d is the parent of an SMI device, without a queue pair 0.
func (d *device) aggregated() bool { return d.node.planarized && !d.smi }

func (m *machine) open(name string) (umad.Conn, error) {
	for _, d := range m.devices {
		for i, p := range d.ports {
			if name == "umad"+strconv.Itoa(d.firstUMAD+i) {
				return d.open(name, p)
			}
		}
	}
	return nil, noFile(name)
}

func (d *device) open(name string, p *Port) (umad.Conn, error) {
	f := d.node.fab
	f.lock()
	defer f.unlock()
	if !d.present() {
		return nil, noFile(name)
	}
	return f.openConn(name, p), nil
}

func noFile(name string) error { return &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist} }

// addSMI answers as the mlx5 driver does.
func (m *machine) addSMI(parent string) error {
	i := slices.IndexFunc(m.devices, func(d device) bool { return d.name == parent })
	if i < 0 {
		return umad.ErrNoDevice
	}
	d := &m.devices[i]
	d.node.fab.lock()
	defer d.node.fab.unlock()
	switch {
	case !d.present():
		return umad.ErrNoDevice
	case !d.aggregated() || d.node.needsGRH:
		return syscall.EOPNOTSUPP
	case !d.node.noSMI:
		return fs.ErrExist
	}
	d.node.noSMI = false
	return nil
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
// host does not exist until [umad.Host.CreateSMI] is called. It panics on another node.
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
