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
		if d := &m.devices[i]; d.present() {
			list = append(list, d.sysfsDevice())
		}
	}
	return list
}

func (d *device) sysfsDevice() sysfs.Device {
	info, desc := &d.node.info, d.node.desc.Text()
	if host, _, found := strings.Cut(desc, " "); d.smi && found {
		desc = host + " " + d.name
	}
	ports := make([]sysfs.Port, len(d.ports))
	for i, p := range d.ports {
		ports[i] = d.sysfsPort(p, d.firstUMAD+i)
	}
	version, psid := d.node.firmware()
	return sysfs.Device{Name: d.name, Info: info, Ports: ports, Texts: map[umad.File]string{
		umad.FileDescription: desc,
		umad.FileFirmware:    version.String(),
		umad.FileModel:       fmt.Sprintf("MT%d", info.DeviceID),
		umad.FileHardware:    fmt.Sprintf("%x", info.Revision),
		umad.FileBoardID:     psid.String(),
	}}
}

// sysfsPort shows the end port on every plane, as the driver does. Only the
// rate and the counters are the plane's own.
func (d *device) sysfsPort(p *Port, umadNumber int) sysfs.Port {
	end, number := p.end(), p.number
	if d.aggregated() {
		number = 1
	}
	return sysfs.Port{
		Number: number, UMAD: umadNumber, ISSM: !d.aggregated(),
		Info: func() (mad.PortInfo, error) {
			info := end.portInfo()
			switch {
			case d.smi:
				info.CapabilityMask &^= umad.CapCommunicationManagement
			case d.aggregated():
				info.CapabilityMask = info.CapabilityMask&^umad.CapIsSM | umad.CapSMDisabled
			}
			return info, nil
		},
		Rate:  func() (speed.Rate, error) { return p.sysfsRate(), nil },
		GUIDs: max(1, int(end.info.GUIDCap)), GUID: end.guidAt,
		PKeys: end.pkeyCap(),
		PKey: func(i int) (umad.PKey, error) {
			if keys := end.pkeys(); i < len(keys) {
				return keys[i], nil
			}
			return 0, nil
		},
		Counters: p.sysfsCounters,
	}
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
