package ctext

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

// SA prints the records of subnet administration as saquery does.
type SA struct {
	Names    topofile.NameMap
	ShowKeys bool
	// Info is the SA's ClassPortInfo, which [SA.SwitchInfo] needs.
	Info mad.ClassPortInfo
	// Nodes gives [SA.Members] the names of the ports.
	Nodes []sa.NodeRecord
}

// Each returns a function that prints each of the records.
func Each[R sa.Record](records []R, text func(io.Writer, *R)) func(io.Writer) {
	return func(w io.Writer) {
		for i := range records {
			text(w, &records[i])
		}
	}
}

// A dotted prints the lines of a record, with their values in one column.
type dotted struct {
	w      io.Writer
	column int
}

func saRecord(w io.Writer, title string, column int) dotted {
	fmt.Fprintln(w, title)
	return dotted{w, column}
}

func (d dotted) line(name, format string, value any) {
	fmt.Fprintf(d.w, "\t\t%s%s"+format+"\n", name, strings.Repeat(".", d.column-len(name)), value)
}

func (d dotted) dec(name string, v any)     { d.line(name, "%d", v) }
func (d dotted) hex(name string, v any)     { d.line(name, "0x%X", saNumber(v)) }
func (d dotted) lowHex(name string, v any)  { d.line(name, "0x%x", saNumber(v)) }
func (d dotted) text(name string, v any)    { d.line(name, "%v", v) }
func (d dotted) guid(name string, v uint64) { d.line(name, "0x%016x", v) }
func (d dotted) heading(text string)        { fmt.Fprintf(d.w, "\t\t%s\n", text) }

// saNumber strips a value of the String method that %x would print instead.
func saNumber(v any) any {
	switch v := v.(type) {
	case bool:
		return saBit(v)
	case umad.LID:
		return uint16(v)
	case umad.PKey:
		return uint16(v)
	}
	return v
}

func saBit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

func selected[T ~uint8](s sa.Selector, value T) uint8 { return uint8(s)<<6 | uint8(value) }

func (s *SA) key(format string, halves ...any) string {
	if !s.ShowKeys {
		return Hidden
	}
	return fmt.Sprintf(format, halves...)
}

func (s *SA) name(r *sa.NodeRecord) string {
	return s.Names.Name(r.NodeInfo.NodeGUID, r.NodeDescription.Text())
}

// NodeName prints a node's name alone.
func (s *SA) NodeName(w io.Writer, r *sa.NodeRecord) { fmt.Fprintln(w, s.name(r)) }

// NodeLID prints a port's LID alone.
func (*SA) NodeLID(w io.Writer, r *sa.NodeRecord) { fmt.Fprintln(w, r.LID) }

// NodeGUID prints a port's GUID alone.
func (*SA) NodeGUID(w io.Writer, r *sa.NodeRecord) { fmt.Fprintln(w, r.NodeInfo.PortGUID) }

// List prints the LID and the name of each record.
func (s *SA) List(w io.Writer, nodes []sa.NodeRecord) {
	fmt.Fprint(w, "   LID \"name\"\n================\n")
	for i := range nodes {
		fmt.Fprintf(w, "%6d  \"%s\"\n", nodes[i].LID, s.name(&nodes[i]))
	}
}

// Node prints a NodeRecord.
func (s *SA) Node(w io.Writer, r *sa.NodeRecord) {
	d, n := saRecord(w, "NodeRecord dump:", 24), &r.NodeInfo
	d.dec("lid", r.LID)
	d.hex("reserved", 0)
	d.hex("base_version", n.BaseVersion)
	d.hex("class_version", n.ClassVersion)
	if n.NodeType >= umad.NodeCA && n.NodeType <= umad.NodeRouter {
		d.text("node_type", NodeType(n.NodeType))
	} else {
		d.text("node_type", "UNKNOWN")
	}
	d.dec("num_ports", n.NumPorts)
	d.text("sys_guid", n.SystemImageGUID)
	d.text("node_guid", n.NodeGUID)
	d.text("port_guid", n.PortGUID)
	d.hex("partition_cap", n.PartitionCap)
	d.hex("device_id", n.DeviceID)
	d.hex("revision", n.Revision)
	d.dec("port_num", n.LocalPortNum)
	d.hex("vendor_id", n.VendorID)
	d.text("NodeDescription", s.name(r))
}

// Path prints a PathRecord.
func (*SA) Path(w io.Writer, r *sa.PathRecord) {
	d := saRecord(w, "PathRecord dump:", 24)
	d.guid("service_id", r.ServiceID)
	d.text("dgid", r.DGID)
	d.text("sgid", r.SGID)
	d.dec("dlid", r.DLID)
	d.dec("slid", r.SLID)
	d.hex("hop_flow_raw", uint32(saBit(r.RawTraffic))<<31|r.FlowLabel<<8|uint32(r.HopLimit))
	d.hex("tclass", r.TClass)
	d.hex("num_path_revers", saBit(r.Reversible)<<7|r.NumbPath)
	d.hex("pkey", r.PKey)
	d.hex("qos_class", r.QoSClass)
	d.hex("sl", r.SL)
	d.hex("mtu", selected(r.MTUSelector, r.MTU))
	d.hex("rate", selected(r.RateSelector, r.Rate))
	d.hex("pkt_life", selected(r.PacketLifeTimeSelector, r.PacketLifeTime))
	d.hex("preference", r.Preference)
	d.line("resv2", "0x%012X", 0)
}

// ClassPortInfo prints s.Info.
func (s *SA) ClassPortInfo(w io.Writer) {
	d, c := saRecord(w, "SA ClassPortInfo:", 25), &s.Info
	word := func(name string, v uint32) { d.line(name, "0x%08X", v) }
	d.dec("Base version", c.BaseVersion)
	d.dec("Class version", c.ClassVersion)
	d.line("Capability mask", "0x%04X", c.CapabilityMask)
	word("Capability mask 2", c.CapabilityMask2)
	d.line("Response time value", "0x%02X", c.RespTimeValue)
	d.text("Redirect GID", c.RedirectGID)
	word("Redirect TC/SL/FL", uint32(c.RedirectTC)<<24|uint32(c.RedirectSL)<<20|c.RedirectFL)
	d.dec("Redirect LID", c.RedirectLID)
	d.line("Redirect PKey", "0x%04X", uint16(c.RedirectPKey))
	word("Redirect QP", c.RedirectQP)
	word("Redirect QKey", c.RedirectQKey)
	d.text("Trap GID", c.TrapGID)
	word("Trap TC/SL/FL", uint32(c.TrapTC)<<24|uint32(c.TrapSL)<<20|c.TrapFL)
	d.dec("Trap LID", c.TrapLID)
	d.line("Trap PKey", "0x%04X", uint16(c.TrapPKey))
	word("Trap HL/QP", uint32(c.TrapHL)<<24|c.TrapQP)
	word("Trap QKey", c.TrapQKey)
}

// Managers prints the ports that run a subnet manager, and those that may not.
func (*SA) Managers(w io.Writer, running, disabled []sa.PortInfoRecord) {
	for i, ports := range [][]sa.PortInfoRecord{running, disabled} {
		fmt.Fprintln(w, [...]string{"IsSM ports", "\nIsSMdisabled ports"}[i])
		for _, r := range ports {
			d := saRecord(w, "PortInfoRecord dump:", 24)
			d.dec("EndPortLid", r.EndPortLID)
			d.dec("PortNum", r.PortNum)
			d.dec("base_lid", r.PortInfo.LID)
			d.dec("master_sm_base_lid", r.PortInfo.MasterSMLID)
			d.hex("capability_mask", uint32(r.PortInfo.CapabilityMask))
		}
	}
}

// PortInfo prints a PortInfoRecord.
func (s *SA) PortInfo(w io.Writer, r *sa.PortInfoRecord) {
	d := saRecord(w, "PortInfoRecord dump:\n\tRID", 24)
	d.dec("EndPortLid", r.EndPortLID)
	d.dec("PortNum", r.PortNum)
	d.lowHex("Options", r.Options)
	fmt.Fprintln(w, "\tPortInfo dump:")
	var dump strings.Builder
	PortInfoTable().PrintKeys(&dump, &r.PortInfo, s.ShowKeys)
	for line := range strings.Lines(dump.String()) {
		if line[0] != '\t' { // the names of a mask's bits stay where they are
			fmt.Fprint(w, "\t\t")
		}
		fmt.Fprint(w, line)
	}
}

// MCMember prints all of an MCMemberRecord.
func (*SA) MCMember(w io.Writer, r *sa.MCMemberRecord) {
	d := saRecord(w, "MCMember Record dump:", 24)
	d.text("MGID", r.MGID)
	d.text("PortGid", r.PortGID)
	d.lowHex("qkey", r.QKey)
	d.lowHex("mlid", r.MLID)
	d.lowHex("mtu", selected(r.MTUSelector, r.MTU))
	d.lowHex("TClass", r.TClass)
	d.lowHex("pkey", r.PKey)
	d.lowHex("rate", selected(r.RateSelector, r.Rate))
	d.lowHex("pkt_life", selected(r.PacketLifeTimeSelector, r.PacketLifeTime))
	d.lowHex("SL", r.SL)
	d.lowHex("FlowLabel", r.FlowLabel)
	d.lowHex("HopLimit", r.HopLimit)
	d.lowHex("Scope", r.Scope)
	d.lowHex("JoinState", uint8(r.JoinState))
	d.lowHex("ProxyJoin", r.ProxyJoin)
}

// Group prints the group's part of an MCMemberRecord.
func (*SA) Group(w io.Writer, r *sa.MCMemberRecord) {
	d := saRecord(w, "MCMemberRecord group dump:", 24)
	d.text("MGID", r.MGID)
	d.hex("Mlid", r.MLID)
	d.hex("Mtu", selected(r.MTUSelector, r.MTU))
	d.hex("pkey", r.PKey)
	d.hex("Rate", selected(r.RateSelector, r.Rate))
	d.hex("SL", r.SL)
}

// Members prints the member's part of each record; if brief, on one line.
func (s *SA) Members(w io.Writer, members []sa.MCMemberRecord, brief bool) {
	names := map[umad.GUID]string{}
	for i := range s.Nodes {
		names[s.Nodes[i].NodeInfo.PortGUID] = s.name(&s.Nodes[i])
	}
	for _, r := range members {
		name, known := names[r.PortGID.GUID()]
		if !known {
			name = "<unknown>"
		}
		if brief {
			dotted{w, 24}.text("PortGid", fmt.Sprintf("%v (%s)", r.PortGID, name))
			continue
		}
		d := saRecord(w, "MCMemberRecord member dump:", 24)
		d.text("MGID", r.MGID)
		d.hex("Mlid", r.MLID)
		d.text("PortGid", r.PortGID)
		d.hex("ScopeState", r.Scope<<4|uint8(r.JoinState))
		d.hex("ProxyJoin", r.ProxyJoin)
		d.text("NodeDescription", name)
	}
}

// Service prints a ServiceRecord.
func (s *SA) Service(w io.Writer, r *sa.ServiceRecord) {
	d := saRecord(w, "ServiceRecord dump:", 24)
	data := func(bits, i int) string { return fmt.Sprintf("ServiceData%d.%d", bits, i+1) }
	d.guid("ServiceID", r.ServiceID)
	d.text("ServiceGID", r.ServiceGID)
	d.hex("ServiceP_Key", r.ServicePKey)
	d.hex("ServiceLease", r.ServiceLease)
	d.text("ServiceKey", s.key("0x%016x%016x", uint64(r.ServiceKey[0]), uint64(r.ServiceKey[1])))
	d.text("ServiceName", r.ServiceName.String())
	for i, v := range r.ServiceData8 {
		d.hex(data(8, i), v)
	}
	for i, v := range r.ServiceData16 {
		d.hex(data(16, i), v)
	}
	for i, v := range r.ServiceData32 {
		d.hex(data(32, i), v)
	}
	for i, v := range r.ServiceData64 {
		d.guid(data(64, i), v)
	}
}

// SMInfo prints an SMInfoRecord.
func (s *SA) SMInfo(w io.Writer, r *sa.SMInfoRecord) {
	d := saRecord(w, "SMInfoRecord dump:\n\t\tRID", 22)
	d.dec("LID", r.LID)
	d.heading("SMInfo dump:")
	d.text("GUID", r.SMInfo.GUID)
	if key := uint64(r.SMInfo.SMKey); key == 0 || s.ShowKeys {
		d.guid("SM_Key", key)
	} else {
		d.text("SM_Key", Hidden)
	}
	d.dec("ActCount", r.SMInfo.ActCount)
	d.dec("Priority", r.SMInfo.Priority)
	d.dec("SMState", r.SMInfo.SMState)
}

// SwitchInfo prints a SwitchInfoRecord.
func (s *SA) SwitchInfo(w io.Writer, r *sa.SwitchInfoRecord) {
	const hasMulticastTop = 1 << 3
	d, i := saRecord(w, "SwitchInfoRecord dump:\n\t\tRID", 40), &r.SwitchInfo
	d.dec("LID", r.LID)
	d.heading("SwitchInfo dump:")
	d.hex("LinearFDBCap", i.LinearFDBCap)
	d.hex("RandomFDBCap", i.RandomFDBCap)
	d.hex("MulticastFDBCap", i.MulticastFDBCap)
	d.hex("LinearFDBTop", i.LinearFDBTop)
	d.dec("DefaultPort", i.DefaultPort)
	d.dec("DefaultMulticastPrimaryPort", i.DefaultMulticastPrimaryPort)
	d.dec("DefaultMulticastNotPrimaryPort", i.DefaultMulticastNotPrimaryPort)
	d.hex("LifeTimeValue/PortStateChange/OpSL2VL", i.LifeTimeValue<<3|saBit(i.PortStateChange)<<2|i.OptimizedSLToVLMappingProgramming)
	d.hex("LIDsPerPort", i.LIDsPerPort)
	d.hex("PartitionEnforcementCap", i.PartitionEnforcementCap)
	d.hex("flags", saBit(i.InboundEnforcementCap)<<7|saBit(i.OutboundEnforcementCap)<<6|
		saBit(i.FilterRawInboundCap)<<5|saBit(i.FilterRawOutboundCap)<<4|saBit(i.EnhancedPort0)<<3)
	if s.Info.CapabilityMask2&hasMulticastTop != 0 {
		d.hex("MulticastFDBTop", i.MulticastFDBTop)
	}
}

// InformInfo prints an InformInfoRecord.
func (s *SA) InformInfo(w io.Writer, r *sa.InformInfoRecord) {
	d, i := saRecord(w, "InformInfoRecord dump:\n\t\tRID", 24), &r.InformInfo
	d.text("SubscriberGID", r.SubscriberGID)
	d.hex("SubscriberEnum", r.Enum)
	d.heading("InformInfo dump:")
	d.text("gid", i.GID)
	d.dec("lid_range_begin", i.LIDRangeBegin)
	d.dec("lid_range_end", i.LIDRangeEnd)
	d.hex("is_generic", i.IsGeneric)
	d.hex("subscribe", i.Subscribe)
	d.hex("trap_type", i.Type)
	producer := "node_type"
	if i.IsGeneric {
		d.dec("trap_num", i.TrapNumber)
	} else {
		d.hex("dev_id", i.TrapNumber)
		producer = "vendor_id"
	}
	d.text("qpn", s.key("0x%06X", i.QPN))
	d.hex("resp_time_val", i.RespTimeValue)
	d.line(producer, "0x%06X", i.ProducerType)
}

// Link prints a LinkRecord.
func (*SA) Link(w io.Writer, r *sa.LinkRecord) {
	d := saRecord(w, "LinkRecord dump:", 27)
	d.dec("FromLID", r.FromLID)
	d.dec("FromPort", r.FromPort)
	d.dec("ToPort", r.ToPort)
	d.dec("ToLID", r.ToLID)
}

// cells prints a row of sixteen values.
func (d dotted) cells(label string, value func(i int) uint8) {
	for i := range 16 {
		label += fmt.Sprintf("%2d|", value(i))
	}
	d.heading(label)
}

// SLToVL prints an SLToVLRecord.
func (*SA) SLToVL(w io.Writer, r *sa.SLToVLRecord) {
	d := saRecord(w, "SL2VLTableRecord dump:", 27)
	d.dec("LID", r.LID)
	d.dec("InPort", r.InputPort)
	d.dec("OutPort", r.OutputPort)
	d.cells("SL:", func(i int) uint8 { return uint8(i) })
	d.cells("VL:", func(i int) uint8 { return r.Table.VLs[i] })
}

// VLArbitration prints a VLArbitrationRecord.
func (*SA) VLArbitration(w io.Writer, r *sa.VLArbitrationRecord) {
	d := saRecord(w, "VLArbTableRecord dump:", 27)
	d.dec("LID", r.LID)
	d.dec("Port", r.OutputPort)
	d.dec("Block", r.Block)
	for row := r.Table.Entries[:]; len(row) > 0; row = row[16:] {
		d.cells("VL    :", func(i int) uint8 { return row[i].VL })
		d.cells("Weight:", func(i int) uint8 { return row[i].Weight })
	}
}

// PKey prints a PKeyRecord.
func (*SA) PKey(w io.Writer, r *sa.PKeyRecord) {
	d := saRecord(w, "PKeyTableRecord dump:", 27)
	d.dec("LID", r.LID)
	d.dec("Port", r.PortNum)
	d.dec("Block", r.Block)
	d.heading("PKey Table:")
	for row := r.Table.PKeys[:]; len(row) > 0; row = row[8:] {
		d.heading(strings.Trim(fmt.Sprint(row[:8]), "[]"))
	}
	fmt.Fprintln(w)
}

// LFT prints an LFTRecord.
func (*SA) LFT(w io.Writer, r *sa.LFTRecord) {
	d := saRecord(w, "LFT Record dump:", 27)
	d.dec("LID", r.LID)
	d.dec("Block", r.Block)
	d.heading("LFT:\n\t\tLID\tPort Number")
	for i, port := range r.Table.Ports {
		fmt.Fprintf(w, "\t\t%d\t%d\n", int(r.Block)*len(r.Table.Ports)+i, port)
	}
	fmt.Fprintln(w)
}

// MFT prints an MFTRecord.
func (*SA) MFT(w io.Writer, r *sa.MFTRecord) {
	d := saRecord(w, "MFT Record dump:", 27)
	d.dec("LID", r.LID)
	d.dec("Position", r.Position)
	d.dec("Block", r.Block)
	d.heading("MFT:\n\t\tMLID\tPort Mask")
	for i, mask := range r.Table.PortMasks {
		fmt.Fprintf(w, "\t\t0x%04x\t0x%04x\n", int(umad.MinMulticastLID)+int(r.Block)*len(r.Table.PortMasks)+i, mask)
	}
	fmt.Fprintln(w)
}

// GUIDInfo prints a GUIDInfoRecord.
func (*SA) GUIDInfo(w io.Writer, r *sa.GUIDInfoRecord) {
	d := saRecord(w, "GUIDInfo Record dump:", 27)
	d.dec("LID", r.LID)
	d.dec("Block", r.Block)
	for i, guid := range r.GUIDInfo.GUIDs {
		d.text(fmt.Sprint("GUID ", i), guid)
	}
}
