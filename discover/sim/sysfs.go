package sim

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// sysfs returns the part of /sys that concerns InfiniBand.
func (m *machine) sysfs() entry {
	return folder(".", folder("class",
		entry{name: "infiniband", list: m.deviceFolders},
		entry{name: "infiniband_mad", list: m.umadFolders},
	))
}

func (m *machine) deviceFolders() (list []entry) {
	for i := range m.devices {
		if d := &m.devices[i]; d.present() {
			list = append(list, entry{name: d.name, list: d.files})
		}
	}
	return list
}

func (m *machine) umadFolders() []entry {
	list := []entry{textFile("abi_version", "5")}
	for i := range m.devices {
		if d := &m.devices[i]; d.present() {
			list = append(list, d.umadFolders()...)
		}
	}
	return list
}

// adapterFolder stands for the PCI function, under which the kernel puts the
// umad devices.
func (d *device) adapterFolder() entry {
	return folder("device", entry{name: "infiniband_mad", list: d.umadFolders})
}

func (d *device) umadFolders() (list []entry) {
	for i, p := range d.ports {
		number := strconv.Itoa(d.firstUMAD + i)
		files := []entry{textFile("ibdev", d.name), textFile("port", d.number(p))}
		list = append(list, folder("umad"+number, files...))
		if !d.aggregated() {
			list = append(list, folder("issm"+number, files...))
		}
	}
	return list
}

// The kernel's names, by value.
const (
	nodeTypeNames  = "<unknown> CA switch router"
	stateNames     = "NOP DOWN INIT ARMED ACTIVE ACTIVE_DEFER"
	physStateNames = "<unknown> Sleep Polling Disabled PortConfigurationTraining LinkUp LinkErrorRecovery"
)

func enumText[T ~uint8](v T, names string) string {
	name := "<unknown>"
	if list := strings.Fields(names); int(v) < len(list) {
		name = list[v]
	}
	return fmt.Sprintf("%d: %s", uint8(v), name)
}

func groupedHex(v uint64) string {
	return fmt.Sprintf("%04x:%04x:%04x:%04x", v>>48, v>>32&0xffff, v>>16&0xffff, v&0xffff)
}

// formatted returns a file that is formatted when it is read.
func formatted[T any](name, format string, value T) entry {
	return entry{name: name, read: func() (string, error) { return fmt.Sprintf(format, value), nil }}
}

func (d *device) files() []entry {
	info := &d.node.info
	desc := d.node.desc.Text()
	if host, _, found := strings.Cut(desc, " "); d.smi && found {
		desc = host + " " + d.name
	}
	ports := make([]entry, len(d.ports))
	for i, p := range d.ports {
		ports[i] = entry{name: d.number(p), list: func() []entry { return d.portFiles(p) }}
	}
	return []entry{
		textFile("node_type", enumText(info.NodeType, nodeTypeNames)),
		textFile("node_guid", groupedHex(uint64(info.NodeGUID))),
		textFile("sys_image_guid", groupedHex(uint64(info.SystemImageGUID))),
		textFile("node_desc", desc),
		textFile("fw_ver", "1.0.0"),
		formatted("hca_type", "MT%d", info.DeviceID),
		formatted("hw_rev", "%x", info.Revision),
		textFile("board_id", "SIM_0000000001"),
		folder("ports", ports...),
		d.adapterFolder(),
	}
}

// portFiles shows the end port on every plane, as the driver does. Only the
// rate and the counters are the plane's own.
func (d *device) portFiles(p *Port) []entry {
	end := p.end()
	info := end.portInfo()
	caps := info.CapabilityMask
	switch {
	case d.smi:
		caps &^= umad.CapCommunicationManagement
	case d.aggregated():
		caps = caps&^umad.CapIsSM | umad.CapSMDisabled
	}
	return []entry{
		{name: "state", read: func() (string, error) { return enumText(info.PortState, stateNames), nil }},
		{name: "phys_state", read: func() (string, error) { return enumText(info.PortPhysicalState, physStateNames), nil }},
		formatted("lid", "%#x", uint16(info.LID)),
		formatted("lid_mask_count", "%d", info.LMC),
		formatted("sm_lid", "%#x", uint16(info.MasterSMLID)),
		formatted("sm_sl", "%d", info.MasterSMSL),
		formatted("cap_mask", "0x%08x", uint32(caps)),
		{name: "rate", read: p.rateText},
		textFile("link_layer", string(umad.LinkInfiniBand)),
		tableFolder("gids", max(1, int(info.GUIDCap)), func(i int) string {
			return groupedHex(info.GIDPrefix) + ":" + groupedHex(uint64(end.guidAt(i)))
		}),
		tableFolder("pkeys", end.pkeyCap(), func(i int) string {
			if keys := end.pkeys(); i < len(keys) {
				return keys[i].String()
			}
			return umad.PKey(0).String()
		}),
		{name: "counters", list: func() (list []entry) {
			counters := p.sysfsCounters()
			for _, name := range slices.Sorted(maps.Keys(counters)) {
				list = append(list, formatted(name, "%d", counters[name]))
			}
			return list
		}},
	}
}

// rateText gives an aggregated port the lanes of all its planes, up or down.
func (p *Port) rateText() (string, error) {
	rate := p.speeds().Last()
	if p.node.planarized && p.number == 0 {
		rate = speed.Rate{}
		for plane := range p.links() {
			r := plane.speeds().Last()
			rate = speed.Rate{Width: rate.Width + r.Width, Speed: max(rate.Speed, r.Speed)}
		}
	}
	if !rate.Width.IsValid() {
		return "", syscall.EINVAL
	}
	lane := max(rate.Speed, speed.SDR)
	nominal := lane.DataGbps()
	switch {
	case lane <= speed.QDR:
		nominal = lane.SignalGbps()
	case lane == speed.FDR10:
		nominal = 10
	case lane == speed.FDR:
		nominal = 14
	}
	return umad.Rate{Gbps: nominal * float64(rate.Width), Lanes: uint8(rate.Width), Speed: lane.String()}.String(), nil
}
