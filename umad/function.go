package umad

import (
	"path"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
)

// readFunction adds what sysfs tells of the PCI function behind d, which costs no
// query to the device. It needs d's ports.
func (h *Host) readFunction(r *reader, d *Device) {
	pci := value(r, FilePCI, parsePCI)
	d.PCIAddress = pci.address
	// A virtual machine has no link to the physical function, so there the id tells.
	d.VirtualFunction = pci.address != "" && (pci.hasVirtualID() || h.exists(path.Join(r.dir, "device/physfn")))
	d.NUMANode = value(r, FileNUMANode, numaNode)

	names, err := h.list(path.Join(r.dir, string(FileNetDevices)))
	if err != nil {
		r.absent.add(FileNetDevices, err)
	}
	for _, name := range names {
		d.NetDevices = append(d.NetDevices, text.Escape(name))
	}
	d.SMI = h.isSMIDevice(r.dir, d.Ports)
}

// isSMIDevice tells an SMI device by its ports, since sysfs does not give its
// type. They have queue pair 0, and they share a GUID or, should there be only
// one plane, their function has a second device.
func (h *Host) isSMIDevice(dir string, ports []Port) bool {
	if len(ports) == 0 || ports[0].LinkLayer != LinkInfiniBand || ports[0].GUID == 0 || !h.hasSMI(ports[0]) {
		return false
	}
	if len(ports) > 1 {
		return ports[0].GUID == ports[1].GUID
	}
	devices, _ := h.list(path.Join(dir, "device", path.Base(deviceClass))) // a software device has no function
	return len(devices) > 1
}

// A pciFunction holds the values of a function's uevent file.
type pciFunction struct {
	address string // such as 0000:05:00.3
	id      string // the vendor's and the device's, such as 15B3:1021
	class   string // such as 20700, for InfiniBand
}

// parsePCI fails with errNoValue for a device on another bus.
func parsePCI(uevent string) (f pciFunction, err error) {
	for line := range strings.SplitSeq(uevent, "\n") {
		switch key, v, _ := strings.Cut(line, "="); key {
		case "PCI_SLOT_NAME":
			f.address = text.Escape(v)
		case "PCI_ID":
			f.id = v
		case "PCI_CLASS":
			f.class = v
		}
	}
	if f.address == "" {
		return pciFunction{}, errNoValue
	}
	return f, nil
}

// hasVirtualID reports whether Linux's mlx4 or mlx5 driver knows f's id as that of
// a virtual function. Since the ConnectX-6 Dx all models have 101E.
func (f pciFunction) hasVirtualID() bool {
	device, isMellanox := strings.CutPrefix(f.id, "15B3:")
	return isMellanox && slices.Contains(strings.Fields("1002 1004 1012 1014 1016 1018 101A 101C 101E A2D3"), device)
}

// numaNode parses a node's number. The kernel gives -1 for none.
func numaNode(s string) (int, error) {
	if s == "-1" {
		return 0, errNoValue
	}
	n, err := number[uint16](s)
	return int(n), err
}
