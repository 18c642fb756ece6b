package umad

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
)

// A Device is an RDMA device of any kind: InfiniBand, RoCE, iWARP or Omni-Path.
// Its description, versions and ids are safe to print: each byte that is not
// part of a visible character or a space is written as \xNN.
type Device struct {
	Name            string   // such as "mlx5_0"
	NodeType        NodeType `sysfs:"node_type"`
	NodeGUID        GUID     `sysfs:"node_guid"`
	SystemImageGUID GUID     `sysfs:"sys_image_guid"`
	Description     string   `sysfs:"node_desc"`
	Firmware        string   `sysfs:"fw_ver"`   // the firmware's version
	Model           string   `sysfs:"hca_type"` // such as "MT4131"
	Hardware        string   `sysfs:"hw_rev"`   // the hardware's revision
	BoardID         string   `sysfs:"board_id"`

	// The next four describe the PCI function, which an SMI device shares with its
	// parent. A device on no PCI bus, such as a software one, lacks the first three.

	PCIAddress      string `sysfs:"device/uevent"` // such as "0000:03:00.0"
	VirtualFunction bool   `sysfs:"device/uevent"`
	// NUMANode is absent where the machine's firmware tells none. Zero is a node too.
	NUMANode int `sysfs:"device/numa_node"`
	// NetDevices are the network interfaces, such as "ib0", in natural order. There are
	// none without the ib_ipoib module, or seen from another network namespace.
	NetDevices []string `sysfs:"device/net"`

	// SMI marks the SMI device of a planarized adapter, whose ports are planes.
	SMI    bool   `sysfs:"ports"`
	Ports  []Port `sysfs:"ports"` // by number; a switch has port 0 only
	Absent Absent `json:",omitzero"`
}

// RawDescription returns the bytes of the description, as the device has them.
func (d Device) RawDescription() string { return text.Unescape(d.Description) }

// DeviceNames returns the names of all devices in natural order, without a
// query to any of them. A machine without InfiniBand support has none.
func (h *Host) DeviceNames() ([]string, error) {
	names, err := h.list(deviceClass)
	if err != nil {
		return nil, fmt.Errorf("list InfiniBand devices: %w", err)
	}
	return names, nil
}

// Devices returns all devices with their ports, in natural order. It reads no
// counters. A machine without InfiniBand support has none. With a
// [*PartialError] all devices are listed, and some could not be read whole.
func (h *Host) Devices() ([]Device, error) {
	names, err := h.DeviceNames()
	if err != nil {
		return nil, err
	}
	umads, holes := h.umads()
	devices := make([]Device, len(names))
	for i, name := range names {
		devices[i] = h.device(name, umads)
		holes = append(holes, devices[i].holes()...)
	}
	return devices, Partial("list of devices", holes...)
}

// Device returns the device of that name with its ports. With a [*PartialError]
// it is usable, and could not be read whole.
func (h *Host) Device(name string) (Device, error) {
	if err := h.checkDevice(name); err != nil {
		return Device{}, err
	}
	umads, _ := h.umads() // they may be those of other devices; OpenPort tells
	d := h.device(name, umads)
	return d, Partial("device "+name, d.holes()...)
}

// isOmniPath tells Omni-Path devices, whose link_layer says InfiniBand, by
// their driver.
func (h *Host) isOmniPath(device string) bool {
	uevent, _ := fs.ReadFile(h.sysfs(), path.Join(deviceClass, device, string(FilePCI)))
	return strings.HasPrefix(device, "hfi1_") || bytes.Contains(uevent, []byte("DRIVER=hfi1\n"))
}

func (h *Host) checkDevice(name string) error {
	names, err := h.DeviceNames()
	switch {
	case err != nil:
		return err
	case len(names) == 0:
		return fmt.Errorf("%w named %q: %s", ErrNoDevice, name, noDevices)
	case !slices.Contains(names, name):
		return fmt.Errorf("%w named %q: this machine has %s", ErrNoDevice, name, brief(names, ", "))
	}
	return nil
}

const noDevices = "/sys/" + deviceClass + " lists none; check that the adapter's driver (such as mlx5_ib) is loaded"

// brief joins a list that may have hundreds of items, for an error.
func brief(items []string, sep string) string {
	const limit = 12
	if len(items) <= limit {
		return strings.Join(items, sep)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:limit], sep), sep, len(items)-limit)
}

func (h *Host) device(name string, umads map[portID]string) Device {
	r := h.reader(path.Join(deviceClass, name))
	d := Device{
		Name:            name,
		NodeType:        value(r, FileNodeType, number[NodeType]),
		NodeGUID:        value(r, FileNodeGUID, ParseGUID),
		SystemImageGUID: value(r, FileSystemImageGUID, ParseGUID),
		Description:     value(r, FileDescription, printable),
		Firmware:        value(r, FileFirmware, printable),
		Model:           value(r, FileModel, printable),
		Hardware:        value(r, FileHardware, printable),
		BoardID:         value(r, FileBoardID, printable),
	}
	ids, err := h.portIDs(name)
	if err != nil {
		r.absent.add(FilePorts, err)
	}
	for _, id := range ids {
		d.Ports = append(d.Ports, h.query(h.identify(id, umads[id])))
	}
	h.readFunction(r, &d)
	d.Absent = r.absent
	return d
}
