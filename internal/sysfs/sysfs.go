// Package sysfs shows simulated devices as the kernel shows real ones in /sys.
package sysfs

import (
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A Device is one folder of class/infiniband.
type Device struct {
	Name  string
	Info  *mad.NodeInfo
	Texts map[umad.File]string // the files that NodeInfo does not give
	Ports []Port
	// Function is nil for a device on no PCI bus.
	Function *Function
}

// A Function is the PCI function of a Device.
type Function struct {
	Address   string
	NUMANode  int
	NetDevice string // may be empty
	Virtual   bool
}

// A Port is one port of a Device. Its functions are called when a file that
// needs them is opened.
type Port struct {
	Number uint8
	UMAD   int  // the number of its character devices
	ISSM   bool // it has one for a subnet manager

	Info         func() (mad.PortInfo, error)
	Rate         func() (speed.Rate, error)
	GUIDs, PKeys int // the sizes of the tables
	GUID         func(index int) umad.GUID
	PKey         func(index int) (umad.PKey, error)
	Counters     func() map[string]uint64 // by file name; nil if it has none
}

// New returns the part of /sys that concerns InfiniBand. It asks for the devices
// whenever a file is opened, and calls nothing once Open has returned.
func New(devices func() []Device) fs.FS {
	deviceFolders := func() (list []entry) {
		for _, d := range devices() {
			list = append(list, entry{name: d.Name, list: d.files})
		}
		return list
	}
	umadFolders := func() []entry {
		list := []entry{textFile("abi_version", "5")}
		for _, d := range devices() {
			list = append(list, d.umadFolders()...)
		}
		return list
	}
	return folder(".", folder("class",
		entry{name: "infiniband", list: deviceFolders},
		entry{name: "infiniband_mad", list: umadFolders},
	))
}

func (d Device) umadFolders() (list []entry) {
	for _, p := range d.Ports {
		number := strconv.Itoa(p.UMAD)
		files := []entry{textFile("ibdev", d.Name), textFile("port", strconv.Itoa(int(p.Number)))}
		list = append(list, folder("umad"+number, files...))
		if p.ISSM {
			list = append(list, folder("issm"+number, files...))
		}
	}
	return list
}

func (d Device) files() []entry {
	ports := make([]entry, len(d.Ports))
	for i, p := range d.Ports {
		ports[i] = entry{name: strconv.Itoa(int(p.Number)), list: p.files}
	}
	list := []entry{
		textFile("node_type", enumText(d.Info.NodeType, nodeTypeNames)),
		textFile("node_guid", groupedHex(uint64(d.Info.NodeGUID))),
		textFile("sys_image_guid", groupedHex(uint64(d.Info.SystemImageGUID))),
		folder("ports", ports...),
		{name: "device", list: d.functionFiles},
	}
	for _, name := range slices.Sorted(maps.Keys(d.Texts)) {
		list = append(list, textFile(string(name), d.Texts[name]))
	}
	return list
}

// functionFiles lists the PCI function, under which the kernel puts the umad devices.
func (d Device) functionFiles() []entry {
	list := []entry{{name: "infiniband_mad", list: d.umadFolders}}
	f := d.Function
	if f == nil {
		return list
	}
	uevent := fmt.Sprintf("PCI_CLASS=20700\nPCI_ID=15B3:%04X\nPCI_SLOT_NAME=%s", d.Info.DeviceID, f.Address)
	list = append(list, textFile("uevent", uevent), textFile("numa_node", strconv.Itoa(f.NUMANode)))
	if f.NetDevice != "" {
		list = append(list, folder("net", folder(f.NetDevice)))
	}
	if f.Virtual {
		list = append(list, folder("physfn"))
	}
	return list
}

func (p Port) files() []entry {
	field := func(name string, text func(mad.PortInfo) string) entry {
		return entry{name: name, read: func() (string, error) {
			info, err := p.Info()
			return text(info), err
		}}
	}
	list := []entry{
		field("state", func(i mad.PortInfo) string { return enumText(i.PortState, stateNames) }),
		field("phys_state", func(i mad.PortInfo) string { return enumText(i.PortPhysicalState, physStateNames) }),
		field("lid", func(i mad.PortInfo) string { return fmt.Sprintf("%#x", i.LID) }),
		field("lid_mask_count", func(i mad.PortInfo) string { return fmt.Sprint(i.LMC) }),
		field("sm_lid", func(i mad.PortInfo) string { return fmt.Sprintf("%#x", i.MasterSMLID) }),
		field("sm_sl", func(i mad.PortInfo) string { return fmt.Sprint(i.MasterSMSL) }),
		field("cap_mask", func(i mad.PortInfo) string { return i.CapabilityMask.String() }),
		{name: "rate", read: p.rateText},
		textFile("link_layer", string(umad.LinkInfiniBand)),
		tableFolder("gids", p.GUIDs, func(i int) (string, error) {
			info, err := p.Info()
			return groupedHex(info.GIDPrefix) + ":" + groupedHex(uint64(p.GUID(i))), err
		}),
		tableFolder("pkeys", p.PKeys, func(i int) (string, error) {
			key, err := p.PKey(i)
			return key.String(), err
		}),
	}
	if p.Counters != nil {
		list = append(list, entry{name: "counters", list: p.counterFiles})
	}
	return list
}

func (p Port) counterFiles() (list []entry) {
	counters := p.Counters()
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		list = append(list, textFile(name, strconv.FormatUint(counters[name], 10)))
	}
	return list
}

// rateText gives an unknown speed as SDR, and fails for an unknown width.
func (p Port) rateText() (string, error) {
	rate, err := p.Rate()
	if err != nil {
		return "", err
	}
	if !rate.Width.IsValid() {
		return "", syscall.EINVAL
	}
	lane := max(rate.Speed, speed.SDR)
	nominal := math.Round(lane.DataGbps())
	if lane <= speed.QDR {
		nominal = lane.SignalGbps() // with the coding's overhead
	}
	return umad.Rate{Gbps: nominal * float64(rate.Width), Lanes: uint8(rate.Width), Speed: lane.String()}.String(), nil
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
