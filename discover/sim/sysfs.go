package sim

import (
	"fmt"
	"io/fs"
	"strings"

	"github.com/go-infiniband/ib/internal/sysfs"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A lockedFS opens its files with the fabric locked.
type lockedFS struct {
	fab *Fabric
	fs  fs.FS
}

func (l lockedFS) Open(name string) (fs.File, error) {
	l.fab.lock()
	defer l.fab.unlock()
	return l.fs.Open(name)
}

func (m *machine) sysfsDevices() (list []sysfs.Device) {
	for i := range m.devices {
		d := &m.devices[i]
		d.node.fab.lock()
		if d.present() {
			list = append(list, d.sysfsDevice())
		}
		d.node.fab.unlock()
	}
	return list
}

func (d *device) sysfsDevice() sysfs.Device {
	info, desc := new(d.node.info), d.node.desc.Text()
	if host, _, found := strings.Cut(desc, " "); d.smi && found {
		desc = host + " " + d.name
	}
	ports := make([]sysfs.Port, len(d.ports))
	for i, p := range d.ports {
		ports[i] = d.sysfsPort(p, d.firstUMAD+i)
	}
	version, psid := d.node.firmware()
	var function *sysfs.Function
	if d.node.sw == nil {
		function = &sysfs.Function{
			Address: fmt.Sprintf("0000:%02x:00.0", d.slot+1), NUMANode: d.numaNode,
			NetDevice: fmt.Sprint("ib", d.slot), Virtual: d.node.needsGRH,
		}
	}
	return sysfs.Device{Name: d.name, Info: info, Ports: ports, Function: function, Texts: map[umad.File]string{
		umad.FileDescription: desc,
		umad.FileFirmware:    version.String(),
		umad.FileModel:       fmt.Sprintf("MT%d", info.DeviceID),
		umad.FileHardware:    fmt.Sprintf("%x", info.Revision),
		umad.FileBoardID:     psid.String(),
	}}
}

// sysfsPort shows the end port on every plane, as the driver does. Only the
// rate and the counters of traffic are the plane's own. The functions in the
// result run with the fabric unlocked.
func (d *device) sysfsPort(p *Port, umadNumber int) sysfs.Port {
	f, end, number := d.node.fab, p.end(), p.number
	if d.aggregated() {
		number = 1
	}
	return sysfs.Port{
		Number: number, UMAD: umadNumber, ISSM: !d.aggregated(),
		Info: func() (mad.PortInfo, error) {
			info := locked(f, end.portInfo)
			switch {
			case d.smi:
				info.CapabilityMask &^= umad.CapCommunicationManagement
			case d.aggregated():
				info.CapabilityMask = info.CapabilityMask&^umad.CapIsSM | umad.CapSMDisabled
			}
			return info, nil
		},
		Rate:  func() (speed.Rate, error) { return locked(f, p.sysfsRate), nil },
		GUIDs: max(1, int(end.info.GUIDCap)),
		GUID:  func(i int) umad.GUID { return locked(f, func() umad.GUID { return end.guidAt(i) }) },
		PKeys: end.pkeyCap(),
		PKey: func(i int) (umad.PKey, error) {
			f.lock()
			defer f.unlock()
			if keys := end.pkeys(); i < len(keys) {
				return keys[i], nil
			}
			return 0, nil
		},
		Counters: func() map[string]uint64 { return locked(f, p.sysfsCounters) },
	}
}

func locked[T any](f *Fabric, read func() T) T {
	f.lock()
	defer f.unlock()
	return read()
}

// sysfsRate gives an aggregated port the lanes of all its planes, up or down.
func (p *Port) sysfsRate() (rate speed.Rate) {
	if !p.node.planarized || p.number != 0 {
		return p.speeds().Last()
	}
	for plane := range p.links() {
		r := plane.speeds().Last()
		rate = speed.Rate{Width: rate.Width + r.Width, Speed: max(rate.Speed, r.Speed)}
	}
	return rate
}
