package madtest

import (
	"testing"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

func nodeInfoNames() map[string]string {
	return map[string]string{
		"BaseVersion":     "BaseVers",
		"ClassVersion":    "ClassVers",
		"SystemImageGUID": "SystemGuid",
		"NodeGUID":        "Guid",
		"PartitionCap":    "PartCap",
		"DeviceID":        "DevId",
		"LocalPortNum":    "LocalPort",
	}
}

func init() {
	const swapped = "libibmad gives the specification's offset where its table needs one from the low end of the word, so it reads the word's other half"
	register(table{
		value: new(mad.NodeInfo),
		c:     "IB_NODE_FIRST_F..IB_NODE_LAST_F",
		names: nodeInfoNames(),
	}, table{
		value: new(mad.NodeDescription),
		c:     "IB_NODE_DESC_F",
		names: map[string]string{"NodeString": "NodeDesc"},
	}, table{
		value: new(mad.PortInfo),
		c: `IB_PORT_FIRST_F..IB_PORT_LAST_F IB_PORT_CAPMASK2_F..IB_PORT_LINK_SPEED_EXT_LAST_F
	IB_PORT_LINK_SPEED_EXT_ACTIVE_2_F..IB_PORT_LINK_SPEED_EXT_2_LAST_F`,
		names: map[string]string{
			"MasterSMLID":                         "SMLid",
			"CapabilityMask":                      "CapMask",
			"LocalPortNum":                        "LocalPort",
			"PortState":                           "LinkState",
			"PortPhysicalState":                   "PhysLinkState",
			"LinkDownDefaultState":                "LinkDownDefState",
			"MKeyProtectBits":                     "ProtectBits",
			"MasterSMSL":                          "SMSL",
			"VLArbitrationHighCap":                "VLArbHighCap",
			"VLArbitrationLowCap":                 "VLArbLowCap",
			"InitTypeReply":                       "InitReply",
			"OperationalVLs":                      "OperVLs",
			"PartitionEnforcementInbound":         "PartEnforceInb",
			"PartitionEnforcementOutbound":        "PartEnforceOutb",
			"FilterRawInbound":                    "FilterRawInb",
			"FilterRawOutbound":                   "FilterRawOutb",
			"MulticastPKeyTrapSuppressionEnabled": "McastPkeyTrapSuppressionEnabled",
			"RespTimeValue":                       "RespTimeVal",
			"LocalPhyErrors":                      "LocalPhysErr",
			"OverrunErrors":                       "OverrunErr",
			"LinkRoundTripLatency":                "RoundTrip",
		},
	}, table{
		value: new(mad.PortInfoExtended),
		c: `IB_PORT_EXT_FIRST_F..IB_PORT_EXT_LAST_F
	IB_PORT_EXT_HDR_FEC_MODE_SUPPORTED_F..IB_PORT_EXT_NDR_FEC_MODE_LAST_F`,
		names:   map[string]string{"CapabilityMask": "CapMask"},
		differs: map[string]string{"HDR*": swapped, "NDR*": swapped},
	}, table{
		value: new(mad.MlnxExtPortInfo),
		c:     "IB_MLNX_EXT_PORT_STATE_CHG_ENABLE_F..IB_MLNX_EXT_PORT_LAST_F",
	}, table{
		value: new(mad.SwitchInfo),
		c:     "IB_SW_FIRST_F..IB_SW_LAST_F",
		names: map[string]string{
			"MulticastFDBCap":                   "McastFdbCap",
			"DefaultPort":                       "DefPort",
			"DefaultMulticastPrimaryPort":       "DefMcastPrimPort",
			"DefaultMulticastNotPrimaryPort":    "DefMcastNotPrimPort",
			"LifeTimeValue":                     "LifeTime",
			"PortStateChange":                   "StateChange",
			"OptimizedSLToVLMappingProgramming": "OptSLtoVLMapping",
			"PartitionEnforcementCap":           "PartEnforceCap",
			"InboundEnforcementCap":             "InboundPartEnf",
			"OutboundEnforcementCap":            "OutboundPartEnf",
			"FilterRawInboundCap":               "FilterRawInbound",
			"FilterRawOutboundCap":              "FilterRawOutbound",
		},
	}, table{
		value: new(mad.LinearForwardingTable),
		c:     "IB_LINEAR_FORW_TBL_F",
		names: map[string]string{"Ports": "LinearForwTbl"},
	}, table{
		value: new(mad.MulticastForwardingTable),
		c:     "IB_MULTICAST_FORW_TBL_F",
		names: map[string]string{"PortMasks": "MulticastForwTbl"},
	}, table{
		value: new(mad.GUIDInfo),
		c:     "IB_GI_GUID0_F..IB_GI_GUID7_F",
		names: map[string]string{"GUIDs": "GUID"},
	}, table{
		value: new(mad.SLToVLTable),
		c:     "IB_SLTOVL_MAPPING_TABLE_F",
		names: map[string]string{"VLs": "SLToVLMap"},
	}, table{
		value: new(mad.SMInfo),
		c:     "IB_SMINFO_GUID_F..IB_SMINFO_STATE_F",
		names: map[string]string{"GUID": "SmInfoGuid", "SMKey": "SmInfoKey", "ActCount": "SmActivity", "Priority": "SmPriority"},
	}, table{
		value: new(mad.ClassPortInfo),
		c:     "IB_CPI_BASEVER_F..IB_CPI_TRAP_QKEY_F",
		names: map[string]string{"RespTimeValue": "RespTimeVal"},
	}, table{
		value: new(mad.Notice),
		c:     "IB_NOTICE_IS_GENERIC_F..IB_NOTICE_DATA_DETAILS_F",
		names: map[string]string{"*": "Notice", "Notice*": "Notice"},
		lacks: []string{"IssuerGID"},
	},
		// libibmad has no fields inside these. The tests of smpquery hold the tables to its dumps.
		table{value: new(mad.PKeyTable), lacks: []string{"*"}},
		table{value: new(mad.VLArbitrationTable), lacks: []string{"*"}},
		table{value: new(mad.VLWeight), lacks: []string{"*"}},
		table{value: new(mad.InformInfo), lacks: []string{"*"}},
		// libibmad lacks this one; see TestSwitchPortStateTableHasEvenPortsInTheHighNibble.
		table{value: new(mad.SwitchPortStateTable), lacks: []string{"*"}},
	)
}

// The expected bytes follow ib_switch_port_state_table_t and the IB_SPST constants
// in iba/ib_types.h of NVIDIA's OpenSM 5.24. No program that CI has knows the attribute.
func TestSwitchPortStateTableHasEvenPortsInTheHighNibble(t *testing.T) {
	data := [64]byte{0: 0x41, 1: 0x23, 63: 0x14}
	want := mad.SwitchPortStateTable{States: [128]umad.PortState{
		0: umad.StateActive, 1: umad.StateDown, 2: umad.StateInit, 3: umad.StateArmed, 126: umad.StateDown, 127: umad.StateActive,
	}}
	var got mad.SwitchPortStateTable
	got.Decode(data[:])
	if spec := got.Spec(); got != want || spec.ID != 0x0034 || spec.Size != len(data) || mad.Cap2SwitchPortStateTable != 0x0008 {
		t.Errorf("%+v decodes as %v, want %v", spec, got, want)
	}
}
