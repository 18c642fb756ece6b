package madtest

import (
	"bytes"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// A registerTable names the fields of a register as mstflint's ADB files do.
type registerTable struct {
	value reg.Register
	// names gives the ADB's name for each name in Layout. A # stands for an index,
	// a + joins adjacent fields, and x_* is x_high+x_low. A ? marks an index field.
	names map[string]string
	// edit is sim.EditRegister for the register's type.
	edit func(n *sim.Node, edit func(reg.Register))
}

func named[R any, P interface {
	*R
	reg.Register
}](pairs string) registerTable {
	tb := registerTable{value: P(new(R)), names: map[string]string{}}
	tb.edit = func(n *sim.Node, edit func(reg.Register)) { sim.EditRegister(n, func(r P) { edit(r) }) }
	for pair := range strings.FieldsSeq(pairs) {
		ours, theirs, _ := strings.Cut(pair, "=")
		tb.names[ours] = theirs
	}
	return tb
}

const (
	ppcnt = "PPCNT.Port=?local_port PPCNT.Numbering=?pnat PPCNT.Plane=?plane_ind "
	pddr  = "PDDR.Port=?local_port PDDR.Numbering=?pnat PDDR.Plane=?plane_ind "
)

var registers = []registerTable{
	named[reg.PPCNTStatistics](ppcnt + `Milliseconds=time_since_last_clear_* ReceivedBits=phy_received_bits_*
		SymbolErrors=phy_symbol_errors_* CorrectedBits=phy_corrected_bits_* LaneErrors[#]=phy_raw_errors_lane#_*
		RawBER.Exponent=raw_ber_magnitude RawBER.Coefficient=raw_ber_coef
		EffectiveBER.Exponent=effective_ber_magnitude EffectiveBER.Coefficient=effective_ber_coef
		SymbolBER.Exponent=symbol_ber_magnitude SymbolBER.Coefficient=symbol_ber_coef
		LaneBER[#].Exponent=raw_ber_magnitude_lane# LaneBER[#].Coefficient=raw_ber_coef_lane# EffectiveErrors=phy_effective_errors_*`),
	named[reg.PPCNTPhysical](ppcnt + `Milliseconds=time_since_last_clear_* SymbolErrors=symbol_errors_*
		CorrectedBlocks=rs_fec_corrected_blocks_* UncorrectableBlocks=rs_fec_uncorrectable_blocks_* CleanBlocks=rs_fec_no_errors_blocks_*
		CorrectedSymbols=rs_fec_corrected_symbols_total_* LinkDowns=link_down_events Recoveries=successful_recovery_events`),
	named[reg.PPCNTRetransmission](ppcnt + `Received=plr_rcv_codes_* Rejected=plr_rcv_code_err_*
		Uncorrectable=plr_rcv_uncorrectable_code_* Sent=plr_xmit_codes_* Resent=plr_xmit_retry_codes_* RetryEvents=plr_xmit_retry_events_*
		SyncEvents=plr_sync_events_* Loss=plr_codes_loss_* PeakRetryEvents=plr_xmit_retry_events_within_t_sec_max_*`),
	named[reg.PPCNTHistogram](ppcnt + `Bins[#]=hist[#].hi+hist[#].lo`),
	named[reg.PPCNTCounters](ppcnt + `SymbolErrors=symbol_error_counter_* LinkErrorRecoveries=link_error_recovery_counter_*
		LinkDowned=link_downed_counter_* RcvErrors=port_rcv_errors_* RcvRemotePhysicalErrors=port_rcv_remote_physical_errors_*
		RcvSwitchRelayErrors=port_rcv_switch_relay_errors_* XmitDiscards=port_xmit_discards_*
		XmitConstraintErrors=port_xmit_constraint_errors_* RcvConstraintErrors=port_rcv_constraint_errors_*
		LocalLinkIntegrityErrors=local_link_integrity_errors_* ExcessiveBufferOverrunErrors=excessive_buffer_overrun_errors_*
		VL15Dropped=vl_15_dropped_* XmitBytes=port_xmit_data_* RcvBytes=port_rcv_data_* XmitPackets=port_xmit_pkts_*
		RcvPackets=port_rcv_pkts_* XmitWait=port_xmit_wait_* QP1Dropped=qp1_dropped_*
		UnicastXmitPackets=port_unicast_xmit_pkts_* MulticastXmitPackets=port_multicast_xmit_pkts_*
		UnicastRcvPackets=port_unicast_rcv_pkts_* MulticastRcvPackets=port_multicast_rcv_pkts_*`),
	named[reg.PPHCR](`Port=?local_port Numbering=?pnat Plane=?plane_ind Type=active_hist_type Count=num_of_bins
		Bins[#].High=bin_range[#].high_val Bins[#].Low=bin_range[#].low_val`),
	named[reg.PDDROperation](pddr + `Protocol=?proto_active ManagerState=phy_mngr_fsm_state IBState=ib_phy_fsm_state
		Enabled.Widths=phy_manager_link_width_enabled Enabled.Speeds=phy_manager_link_proto_enabled
		Cable.Widths=cable_link_width_cap Cable.Speeds=cable_link_speed_cap
		Active.Widths=pddr_link_active_ib_ext.link_width_active Active.Speeds=pddr_link_active_ib_ext.link_speed_active
		FEC=fec_mode_active`),
	named[reg.PDDRDiagnosis](pddr + `Code=monitor_opcode Message=status_message`),
	named[reg.PDDRModule](pddr + `PowerUnit=?module_info_ext Technology=cable_technology Type=cable_type Length=cable_length
		Form=cable_identifier MaxPower=max_power Vendor=vendor_name Part=vendor_pn Revision=vendor_rev Firmware=fw_version Serial=vendor_sn
		Temperature=temperature Voltage=voltage RxPower[#]=rx_power_lane# TxPower[#]=tx_power_lane# Bias[#]=tx_bias_lane#
		TemperatureHigh=temperature_high_th TemperatureLow=temperature_low_th VoltageHigh=voltage_high_th VoltageLow=voltage_low_th
		RxPowerHigh=rx_power_high_th RxPowerLow=rx_power_low_th TxPowerHigh=tx_power_high_th TxPowerLow=tx_power_low_th
		BiasHigh=tx_bias_high_th BiasLow=tx_bias_low_th State=module_st Wavelength=wavelength BiasScale=tx_bias_scaling_factor
		Speeds=ib_compliance_code Monitors=monitor_cap_mask Date=date_code.hi+date_code.lo`),
	named[reg.PDDRLinkDown](pddr + `Intent=down_intent Blame=down_blame LocalReason=local_reason_opcode RemoteReason=remote_reason_opcode`),
	named[reg.PAOS](`Port=?local_port Plane=?plane_ind Admin=admin_status Operational=oper_status`),
	named[reg.PLIB](`Port=?local_port IBPort=ib_port`),
	named[reg.PLLP](`Port=?local_port Cage=label_port LogCagePorts=ipil_stat LogSplit=split_stat CagePort=ipil_num Split=split_num
		AsManagement=maf Management=is_fnm Wiring=conn_type`),
	named[reg.PPCR](`Port=?local_port Plane=plane Aggregate=aggregated_port Planes=num_of_planes`),
	named[reg.PMLP](`Port=?local_port Plane=?plane_ind Width=width
		Lanes[#].Rx=lane_module_mapping[#].rx_lane Lanes[#].Tx=lane_module_mapping[#].tx_lane
		Lanes[#].Slot=lane_module_mapping[#].slot_index Lanes[#].Module=lane_module_mapping[#].module`),
	named[reg.MGIR](`Hardware.Revision=device_hw_revision Hardware.DeviceID=device_id Hardware.HardwareID=?hw_dev_id Hardware.Uptime=uptime
		Firmware.ShortVersion[0]=fw_info.major Firmware.ShortVersion[1]=fw_info.minor Firmware.ShortVersion[2]=fw_info.sub_minor
		Firmware.Month=month Firmware.Day=day Firmware.Year=year Firmware.PSID=psid
		Firmware.Version[0]=extended_major Firmware.Version[1]=extended_minor Firmware.Version[2]=extended_sub_minor`),
	named[reg.MSGI](`Serial=serial_number Part=part_number Revision=revision Product=product_name`),
	named[reg.MTCAP](`Count=sensor_count Sensors=sensor_map.hi+sensor_map.lo`),
	named[reg.MTMP](`Sensor=?sensor_index Temperature=temperature Peak=max_temperature High=temperature_threshold_hi
		Low=temperature_threshold_lo Name=sensor_name_hi+sensor_name_lo`),
	named[reg.MFCR](`Fans=tacho_active_msb+tacho_active`),
	named[reg.MFSM](`Fan=?tacho RPM=rpm`),
	named[reg.MFSL](`Fan=?tacho MinRPM=tach_min MaxRPM=tach_max`),
	named[reg.FORE](`TooSlow=fan_under_limit_msb+fan_under_limit TooFast=fan_over_limit_msb+fan_over_limit`),
}

// libibmad has no registers.
func init() {
	for _, tb := range registers {
		register(table{value: tb.value, lacks: []string{"*"}})
	}
	for _, part := range []codec{
		new(reg.PPCNT), new(reg.BER), new(reg.Bin), new(reg.PDDR), new(reg.Rates), new(reg.Lane), new(reg.Hardware), new(reg.Firmware),
	} {
		register(table{value: part, lacks: []string{"*"}})
	}
}

// A registerField is a field of ours, or one element of an array.
type registerField struct {
	mad.Field
	theirs []string
	// fixed marks an index, or a field that tells mstflint how to read the others.
	fixed bool
}

var indexPattern = regexp.MustCompile(`\d+\]`)

// fields fails the test for a field that has no name in the ADB.
func (tb registerTable) fields(t *testing.T) (all []registerField) {
	t.Helper()
	for _, whole := range tb.value.Layout() {
		for i := range max(whole.Count, 1) {
			f := mad.Field{Name: whole.Name, Offset: whole.Offset + i*whole.Width, Width: whole.Width}
			if whole.Count > 0 {
				f.Name += fmt.Sprintf("[%d]", i)
			}
			theirs, ok := tb.names[f.Name]
			if !ok {
				index := strings.TrimSuffix(indexPattern.FindString(f.Name), "]")
				theirs = strings.ReplaceAll(tb.names[indexPattern.ReplaceAllString(f.Name, "#]")], "#", index)
			}
			if theirs == "" {
				t.Fatalf("%s.%s has no name in the ADB", tb.value.Spec().Name, f.Name)
			}
			theirs, fixed := strings.CutPrefix(theirs, "?")
			if stem, ok := strings.CutSuffix(theirs, "*"); ok {
				theirs = stem + "high+" + stem + "low"
			}
			all = append(all, registerField{f, strings.Split(theirs, "+"), fixed})
		}
	}
	return all
}

func TestEveryRegisterIsMappedToTheADB(t *testing.T) {
	mapped := map[reflect.Type]bool{}
	for _, tb := range registers {
		mapped[reflect.TypeOf(tb.value)] = len(tb.fields(t)) > 0
	}
	for _, tb := range tables {
		if _, ok := tb.value.(reg.Register); ok && !mapped[reflect.TypeOf(tb.value)] {
			t.Errorf("%s is not among the registers", tb.name())
		}
	}
}

func TestNoRegisterCanClearOrWrite(t *testing.T) {
	commands := map[reg.ID]map[string]int{
		0x5006: {"ase": 32, "ee": 33}, 0x5008: {"clr": 32}, 0x503e: {"we": 31}, 0x9004: {"ie": 31}, 0x900a: {"mte": 64, "mtr": 65},
	}
	for _, tb := range registers {
		full, spec := table{value: tb.value}.fresh(), tb.value.Spec()
		full.Decode(bytes.Repeat([]byte{0xff}, spec.Size))
		wire := make([]byte, spec.Size)
		full.Encode(wire[:spec.Used])
		for name, bit := range commands[spec.ID] {
			if read(wire, bit, 1) != 0 {
				t.Errorf("%s can set %s", spec.Name, name)
			}
		}
		if spec.Used > 220 {
			t.Errorf("%s uses %d bytes, which takes a second MAD", spec.Name, spec.Used)
		}
	}
}
