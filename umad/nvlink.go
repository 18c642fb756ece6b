package umad

import (
	"bytes"
	"io/fs"
	"path"
	"strings"
)

// nvlinkFunctions is how many PCI functions an HGX board's ConnectX-7 has. An
// adapter has one for each of its InfiniBand ports, so at most two.
const nvlinkFunctions = 4

// ManagesNVLink reports whether a device is one of the functions through which
// an HGX board manages its NVLink switches. They look like InfiniBand adapters
// but lead to no fabric, and reading their counters floods the kernel's log.
//
// The mark is in the vital product data of some of the chip's functions, which
// only root can read. Where that cannot be read, they are known as the four
// InfiniBand functions of one ConnectX-7.
func (h *Host) ManagesNVLink(device string) bool {
	// Capability masks do not tell. These ports lack communication management, but
	// so does every port until the ib_cm module is loaded.
	functions := h.functionsBeside(device)
	unread := false
	for _, name := range functions {
		vpd, err := fs.ReadFile(h.sysfs(), path.Join(deviceClass, name, "device/vpd"))
		if bytes.Contains(vpd, []byte("SMDL=SW_MNG")) {
			return true
		}
		unread = unread || err != nil
	}
	return unread && len(functions) == nvlinkFunctions
}

// functionsBeside returns the device and, on a ConnectX-7, the other InfiniBand
// functions of its chip.
func (h *Host) functionsBeside(device string) []string {
	functions := []string{device}
	own, ok := h.connectX7(device)
	if !ok {
		return functions
	}
	names, _ := h.DeviceNames() // whoever found the device has listed them
	for _, name := range names {
		if other, ok := h.connectX7(name); ok && other == own && name != device {
			functions = append(functions, name)
		}
	}
	return functions
}

// A chip is what the PCI functions of one adapter have in common. A virtual
// machine can put several adapters in one slot, and one adapter can sit in two.
type chip struct {
	slot        string
	systemImage GUID
}

// connectX7 returns the chip of a device that is a physical InfiniBand function
// of a ConnectX-7.
func (h *Host) connectX7(device string) (chip, bool) {
	r := h.reader(path.Join(deviceClass, device))
	pci := value(r, FilePCI, parsePCI)
	if pci.id != "15B3:1021" || pci.class != "20700" {
		return chip{}, false
	}
	slot, _, ok := strings.Cut(pci.address, ".")
	return chip{slot, value(r, FileSystemImageGUID, ParseGUID)}, ok
}
