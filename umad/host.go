package umad

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

const (
	deviceClass = "class/infiniband"
	madClass    = "class/infiniband_mad"
	devDir      = "/dev/infiniband/"
)

// The errors of looking up and opening ports match one of these, or an error of
// the operating system.
var (
	// ErrNoDevice means that the device does not exist, or that no device can
	// carry InfiniBand management traffic.
	ErrNoDevice = errors.New("no InfiniBand device")
	// ErrNoPort means that a device lacks the port, or that the port cannot
	// carry InfiniBand management traffic.
	ErrNoPort = errors.New("no InfiniBand port")
	// ErrNoSMI means that a port cannot send subnet management packets.
	ErrNoSMI = errors.New("no subnet management interface")
)

// A Host is a machine's view of its InfiniBand devices. A nil or zero Host is
// this machine; simulators supply their own. It keeps no state: each call reads
// sysfs anew, and is safe for concurrent use.
type Host struct {
	// Sysfs is rooted at /sys. Nil means this machine's.
	Sysfs fs.FS
	// Open opens a character device by its name, such as "umad3". Nil means
	// the file of that name in /dev/infiniband.
	Open func(name string) (Conn, error)
	// AddSMI has the kernel add the SMI device of a parent, for [Host.CreateSMI].
	// Nil means this machine's kernel, unless Sysfs or Open is set.
	AddSMI func(parent string) error
	// NoFirmware says that no SMP can block the file that it is written to. A port
	// pair then does without the second file that it opens for each SMI port.
	NoFirmware bool
}

func (h *Host) sysfs() fs.FS {
	if h == nil || h.Sysfs == nil {
		return os.DirFS("/sys")
	}
	return h.Sysfs
}

// OpenPort opens the umad device of p. The kernel recycles umad numbers, so the
// device is found by p.Device and p.Number.
func (h *Host) OpenPort(p Port) (Conn, error) {
	name := p.UMAD
	if !h.ownsUMAD(p.id(), name) {
		name = h.umadOf(p.id())
	}
	if name == "" {
		return nil, fmt.Errorf("open %v: %w", p, h.noUMAD(p))
	}
	open := openDevice
	if h != nil && h.Open != nil {
		open = h.Open
	}
	c, err := open(name)
	switch {
	case err == nil:
		return c, nil
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("%w; sysfs lists %s%s but the node is missing: in a container, pass it in", err, devDir, name)
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("%w; run as root, or get read and write access to %s%s (in a container, allow the device)", err, devDir, name)
	}
	return nil, fmt.Errorf("open %v: %w", p, err)
}

func (h *Host) noUMAD(p Port) error {
	_, holes := h.umads()
	switch {
	case len(holes) > 0:
		return holes[0]
	case !h.exists(p.dir()):
		return ErrDeviceGone
	case !h.exists(madClass):
		return fmt.Errorf("umad device: %w; load its module with \"modprobe ib_umad\"", fs.ErrNotExist)
	}
	return fmt.Errorf("umad device: %w; the port's driver does not carry management datagrams", fs.ErrNotExist)
}

// umads maps each port to the name of its umad device, and lists the umad
// devices whose ports could not be read.
func (h *Host) umads() (m map[portID]string, holes []Hole) {
	names, err := h.list(madClass)
	if err != nil {
		return nil, []Hole{{What: "umad devices", Err: err}}
	}
	m = make(map[portID]string, len(names))
	for _, name := range names {
		if !strings.HasPrefix(name, "umad") {
			continue
		}
		r := h.reader(path.Join(madClass, name))
		id := portID{value(r, "ibdev", verbatim), value(r, "port", number[uint8])}
		if r.absent == nil {
			m[id] = name
		}
		holes = append(holes, r.absent.holes(name)...)
	}
	return m, holes
}

// umadOf returns the name of a port's umad device, or nothing. It asks first
// among the few that the kernel lists under the port's own adapter.
func (h *Host) umadOf(id portID) string {
	for _, dir := range []string{path.Join(deviceClass, id.device, "device", path.Base(madClass)), madClass} {
		names, _ := h.list(dir) // OpenPort explains a port that has none
		if i := slices.IndexFunc(names, func(name string) bool { return h.ownsUMAD(id, name) }); i >= 0 {
			return names[i]
		}
	}
	return ""
}

func (h *Host) ownsUMAD(id portID, name string) bool {
	r := h.reader(path.Join(madClass, name))
	return strings.HasPrefix(name, "umad") && value(r, "ibdev", verbatim) == id.device &&
		value(r, "port", number[uint8]) == id.number && r.absent == nil
}

func (h *Host) exists(name string) bool {
	_, err := fs.Stat(h.sysfs(), name)
	return err == nil
}

// list returns the names in a directory in natural order. A missing directory
// is an empty one.
func (h *Host) list(dir string) ([]string, error) {
	entries, err := fs.ReadDir(h.sysfs(), dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	slices.SortFunc(names, compareNatural)
	return names, nil
}
