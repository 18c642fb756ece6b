package ctext

import (
	"fmt"
	"io"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
)

// CCAttribute prints a congestion-control attribute that takes one MAD. A key is
// hidden unless it is zero or showKeys is true.
func CCAttribute(w io.Writer, attr mad.Attribute, showKeys bool) {
	switch attr := attr.(type) {
	case *mad.ClassPortInfo:
		ClassPortInfoTable().Print(w, attr)
	case *cc.CongestionInfo:
		All(attr, Row{"CongestionInfo", "", Hex}).Print(w, attr)
	case *cc.CongestionKeyInfo:
		Table{
			{"CCKey", "CC_Key", Hex}, {"CCKeyProtectBit", "CC_KeyProtectBit", nil},
			{"CCKeyLeasePeriod", "CC_KeyLeasePeriod", nil}, {"CCKeyViolations", "CC_KeyViolations", nil},
		}.PrintKeys(w, attr, showKeys || attr.CCKey == 0)
	case *cc.SwitchCongestionSetting:
		Table{
			{"ControlMap", "Control_Map", Hex}, {"VictimMask", "Victim_Mask", nil}, {"CreditMask", "Credit_Mask", nil},
			{"Threshold", "", Hex}, {"PacketSize", "Packet_Size", nil}, {"CSThreshold", "CS_Threshold", Hex},
			{"CSReturnDelay", "CS_ReturnDelay", Hex}, {"MarkingRate", "Marking_Rate", nil},
		}.Print(w, attr)
	case *cc.CACongestionSetting:
		Table{{"PortControl", "Port_Control", Hex}, {"ControlMap", "Control_Map", Hex}}.Print(w, attr)
		fmt.Fprintln(w)
		ccEntries(w, "SL", attr.Entries[:], Table{
			{"CCTITimer", "CCTI_Timer", nil}, {"CCTIIncrease", "CCTI_Increase", nil},
			{"TriggerThreshold", "Trigger_Threshold", nil}, {"CCTIMin", "CCTI_Min", nil},
		})
	case Struct:
		All(attr).Print(w, attr)
	}
}

// CCLog prints a congestion log without its unused events.
func CCLog(w io.Writer, log cc.Log) {
	head := Table{{"LogType", "", nil}, {"CongestionFlags", "", Hex}}
	if log.Switch != nil {
		append(head, Table{{"LogEventsCounter", "", nil}, {"CurrentTimeStamp", "", nil}, {"PortMap", "", nil}}...).Print(w, log.Switch)
		ccEvents(w, log.Switch.Events[:], All(new(cc.SwitchEvent)))
		return
	}
	append(head, Table{
		{"ThresholdEventCounter", "", nil}, {"ThresholdCongestionEventMap", "", Hex}, {"CurrentTimeStamp", "", nil},
	}...).Print(w, log.CA)
	ccEvents(w, log.CA.Events[:], Table{
		{"LocalQP", "Local_QP_CN_Entry", nil}, {"SL", "SL_CN_Entry", nil}, {"ServiceType", "Service_Type_CN_Entry", Hex},
		{"RemoteQP", "Remote_QP_Number_CN_Entry", nil}, {"LocalLID", "Local_LID_CN", nil},
		{"RemoteLID", "Remote_LID_CN_Entry", nil}, {"Timestamp", "Timestamp_CN_Entry", nil},
	})
}

func ccPortTable() Table {
	return Table{
		{"Valid", "", nil}, {"ControlType", "Control_Type", nil}, {"Threshold", "", Hex},
		{"PacketSize", "Packet_Size", nil}, {"MarkingRate", "Cong_Parm_Marking_Rate", nil},
	}
}

// CCPort prints the setting of one switch port.
func CCPort(w io.Writer, port cc.PortSetting) { ccPortTable().Print(w, &port) }

// CCPorts prints the settings of a switch's ports, from port 0.
func CCPorts(w io.Writer, ports []cc.PortSetting) { ccEntries(w, "Port", ports, ccPortTable()) }

// CCTable prints a congestion control table. The limit follows from its length,
// and so is left out unless the table is whole.
func CCTable(w io.Writer, table []cc.Delay, whole bool) {
	if whole {
		Field(w, "CCTI_Limit", fmt.Sprint(max(len(table)-1, 0)))
		fmt.Fprintln(w)
	}
	ccEntries(w, "Entry", table, Table{{"Shift", "CCT_Shift", nil}, {"Multiplier", "CCT_Multiplier", nil}})
}

type structOf[T any] interface {
	*T
	Struct
}

func ccEntries[T any, P structOf[T]](w io.Writer, index string, entries []T, t Table) {
	for i := range entries {
		Field(w, index, fmt.Sprint(i))
		t.Print(w, P(&entries[i]))
		fmt.Fprintln(w)
	}
}

func ccEvents[T comparable, P structOf[T]](w io.Writer, events []T, t Table) {
	fmt.Fprintln(w)
	var unused T
	for i := range events {
		if events[i] != unused {
			t.Print(w, P(&events[i]))
			fmt.Fprintln(w)
		}
	}
}
