package umad

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
)

// A LinkLayer is the kind of network that a port is cabled to.
type LinkLayer string

// The link layers that the kernel knows. Omni-Path reports InfiniBand.
const (
	LinkInfiniBand LinkLayer = "InfiniBand"
	LinkEthernet   LinkLayer = "Ethernet"
)

// A Port is a local port as sysfs showed it. Its values are read one by one,
// so a port that is changing may show a mixture.
//
// The ports of an SMI device are planes. Each repeats the state and the LID of
// the aggregated port: only a PortInfo query shows that a plane is down.
type Port struct {
	Device string
	Number uint8
	UMAD   string `json:",omitzero"` // such as "umad3"; empty if the port has no umad device

	NodeType  NodeType  `sysfs:"node_type"`
	NodeGUID  GUID      `sysfs:"node_guid"`
	GUID      GUID      `sysfs:"gids/0"` // shared by an aggregated port and its planes
	GID       GID       `sysfs:"gids/0"` // the first in the table: the subnet prefix and the GUID
	LinkLayer LinkLayer `sysfs:"link_layer"`

	State          PortState      `sysfs:"state"`
	PhysState      PhysState      `sysfs:"phys_state"`
	LID            LID            `sysfs:"lid"`
	LMC            uint8          `sysfs:"lid_mask_count"`
	SMLID          LID            `sysfs:"sm_lid"`
	SMSL           uint8          `sysfs:"sm_sl"`
	CapabilityMask CapabilityMask `sysfs:"cap_mask"`

	// Rate is the rate of the link. It is absent while the port is down.
	Rate Rate `sysfs:"rate"`
	// ReportedRate is what sysfs says whatever the state. While the port is
	// down it is stale or a placeholder.
	ReportedRate Rate `json:",omitzero"`

	Absent Absent `json:",omitzero"`
}

// String returns a name such as "mlx5_0 port 1".
func (p Port) String() string { return fmt.Sprintf("%s port %d", p.Device, p.Number) }

type portID struct {
	device string
	number uint8
}

func (p Port) id() portID { return portID{p.Device, p.Number} }

func (p Port) dir() string {
	return path.Join(deviceClass, p.Device, string(FilePorts), strconv.Itoa(int(p.Number)))
}

// Port returns one port of a device. The number is taken as it is: only a
// switch has a port 0. Values that could not be read are in its Absent.
func (h *Host) Port(device string, number uint8) (Port, error) {
	id := portID{device, number}
	if err := h.checkPort(id); err != nil {
		return Port{}, err
	}
	return h.query(h.identify(id, h.umadOf(id))), nil
}

func (h *Host) checkPort(id portID) error {
	if err := h.checkDevice(id.device); err != nil {
		return err
	}
	ids, err := h.portIDs(id.device)
	if err != nil {
		return fmt.Errorf("ports of %s: %w", id.device, err)
	}
	if slices.Contains(ids, id) {
		return nil
	}
	numbers := make([]string, len(ids))
	for i, id := range ids {
		numbers[i] = strconv.Itoa(int(id.number))
	}
	return fmt.Errorf("%w %d on %s, which has ports [%s]", ErrNoPort, id.number, id.device, brief(numbers, " "))
}

func (h *Host) portIDs(device string) ([]portID, error) {
	names, err := h.list(path.Join(deviceClass, device, string(FilePorts)))
	var ids []portID
	for _, name := range names {
		if n, err := number[uint8](name); err == nil {
			ids = append(ids, portID{device, n})
		}
	}
	if err == nil && len(ids) == 0 {
		err = errNoPorts // every device has a port
	}
	return ids, err
}

// identify reads the values of a port that the kernel keeps in memory.
func (h *Host) identify(id portID, umad string) Port {
	p := Port{Device: id.device, Number: id.number, UMAD: umad}
	r := h.reader(path.Join(deviceClass, id.device))
	p.NodeType = value(r, FileNodeType, number[NodeType])
	p.NodeGUID = value(r, FileNodeGUID, ParseGUID)
	r.dir = p.dir()
	p.LinkLayer = LinkLayer(value(r, FileLinkLayer, printable))
	p.GID = value(r, FileGID, ParseGID)
	p.GUID = p.GID.GUID()
	p.Absent = r.absent
	return p
}

// query adds the values that the kernel asks the driver for. On mlx5 each costs
// several firmware commands.
func (h *Host) query(p Port) Port {
	r := h.reader(p.dir())
	r.absent = maps.Clone(p.Absent)
	p.State = value(r, FileState, number[PortState])
	p.PhysState = value(r, FilePhysState, number[PhysState])
	p.LID = value(r, FileLID, number[LID])
	p.LMC = value(r, FileLMC, number[uint8])
	p.SMLID = value(r, FileSMLID, number[LID])
	p.SMSL = value(r, FileSMSL, number[uint8])
	p.CapabilityMask = value(r, FileCapabilityMask, number[CapabilityMask])
	p.ReportedRate = value(r, FileRate, reportedRate)
	if p.State == StateDown {
		r.absent.add(FileRate, errPortDown)
	} else {
		p.Rate = p.ReportedRate
	}
	p.Absent = r.absent
	return p
}

// GIDs returns the GID table of p. An empty slot has a zero [GID.GUID]. A slot
// that cannot be read is zero too, and is a hole in the [*PartialError] that
// comes with the rest.
func (h *Host) GIDs(p Port) ([]GID, error) { return table(h, p, "gids", ParseGID) }

// PKeys returns the P_Key table of p, so that a key's position is its
// [Address.PKeyIndex]. An empty slot has a zero [PKey.Partition]. A slot that
// cannot be read is zero too, and is a hole in the [*PartialError] that comes with
// the rest. The table is nil only if there is none to read.
func (h *Host) PKeys(p Port) ([]PKey, error) { return table(h, p, "pkeys", ParsePKey) }

func table[T any](h *Host, p Port, name string, parse func(string) (T, error)) ([]T, error) {
	dir := path.Join(p.dir(), name)
	files, err := h.listPort(p, name)
	if err != nil {
		return nil, err
	}
	var slots []T
	var holes []Hole
	for _, file := range files {
		i, err := number[uint16](file)
		if err != nil {
			continue
		}
		if grow := int(i) + 1 - len(slots); grow > 0 {
			slots = append(slots, make([]T, grow)...)
		}
		slots[i], err = readFile(h.sysfs(), path.Join(dir, file), parse)
		if err != nil {
			holes = append(holes, Hole{What: "slot " + file, Err: err})
		}
	}
	return slots, Partial(fmt.Sprintf("table %s of %v", name, p), holes...)
}

// listPort lists a directory of p. A port may lack the directory, but a port
// that does not exist is an error.
func (h *Host) listPort(p Port, dir string) ([]string, error) {
	files, err := h.list(path.Join(p.dir(), dir))
	if err == nil && len(files) == 0 {
		err = h.checkPort(p.id())
	}
	return files, err
}
