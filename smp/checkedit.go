package smp

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// edited returns a copy of p as edit leaves it, or refuses an edit of which
// something would be dropped. The commands of p must have been cleared.
func (p *Port) edited(edit func(*Port) error) (*Port, error) {
	after := new(p.clone())
	if err := edit(after); err != nil {
		return nil, err
	}
	return after, checkEdit(p, after)
}

func checkEdit(before, after *Port) error {
	switch {
	case after.Info == nil || (after.Mlnx == nil) != (before.Mlnx == nil) || (after.Port0 == nil) != (before.Port0 == nil):
		return refusef("the edit added or removed an attribute")
	case after.Addr != before.Addr || after.Node != before.Node || after.Number != before.Number:
		return refusef("the edit changed Addr, Node or Number, which are not written")
	case after.Port0 != nil && *after.Port0 != *before.Port0:
		return refusef("the edit changed Port0, which is not written: update Info of port 0")
	case after.Mlnx != nil && after.Mlnx.StateChangeEnable == 0 && *after.Mlnx != *before.Mlnx:
		return refusef("the edit changed Mlnx without setting its StateChangeEnable")
	}
	return cmp.Or(checkIgnored(before, after), checkStates(after), checkRates(before, after), checkLimits(before.Info, after.Info))
}

func refusef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", mad.ErrBadRequest, fmt.Sprintf(format, args...))
}

// checkIgnored refuses a change that a node answers with success, but does not make.
func checkIgnored(before, after *Port) error {
	was, is := reflect.ValueOf(*before.Info), reflect.ValueOf(*after.Info)
	refuseChanged := func(why string, fields ...string) error {
		for _, name := range fields {
			if !was.FieldByName(name).Equal(is.FieldByName(name)) {
				return refusef("cannot change %s: %s", name, why)
			}
		}
		return nil
	}
	err := refuseChanged("it is read-only",
		"CapabilityMask", "CapabilityMask2", "DiagCode", "LocalPortNum", "LinkWidthSupported", "LinkWidthActive",
		"LinkSpeedSupported", "LinkSpeedActive", "LinkSpeedExtSupported", "LinkSpeedExtActive",
		"LinkSpeedExtSupported2", "LinkSpeedExtActive2", "VLCap", "InitType", "VLArbitrationHighCap",
		"VLArbitrationLowCap", "MTUCap", "GUIDCap", "RespTimeValue", "MaxCreditHint", "LinkRoundTripLatency")
	switch {
	case err != nil:
		return err
	case before.isExternal():
		return refuseChanged("a switch keeps it in port 0",
			"MKey", "MKeyLeasePeriod", "MKeyProtectBits", "GIDPrefix", "LID", "LMC", "MasterSMLID", "MasterSMSL",
			"SubnetTimeout", "ClientReregister", "MulticastPKeyTrapSuppressionEnabled")
	}
	return refuseChanged("only a switch's external ports have it",
		"PartitionEnforcementInbound", "PartitionEnforcementOutbound", "FilterRawInbound", "FilterRawOutbound")
}

// checkStates refuses the states that are never commands. Whether a port can go
// to Armed or Active from where it is, the node itself says.
func checkStates(p *Port) error {
	switch i := p.Info; {
	case i.PortState == umad.StateInit || i.PortState > umad.StateActive:
		return refusef("a port cannot be set to %v, only to Down, Armed or Active", i.PortState)
	case i.PortPhysicalState > umad.PhysDisabled:
		return refusef("a link cannot be set to %v, only to Sleep, Polling or Disabled", i.PortPhysicalState)
	case i.LinkDownDefaultState > umad.PhysPolling:
		return refusef("a link cannot fall back to %v, only to Sleep or Polling", i.LinkDownDefaultState)
	case i.PortPhysicalState != 0 && p.Node.NodeType == umad.NodeSwitch && p.Number == 0:
		return refusef("port 0 of a switch has no link to set to %v", i.PortPhysicalState)
	}
	return nil
}

func checkRates(before, after *Port) error {
	i, all := after.Info, before.Supported()
	base := i.LinkSpeedEnabled == mad.LinkSpeedAll || i.LinkSpeedEnabled&^i.LinkSpeedSupported == 0
	extIsCode := i.LinkSpeedExtEnabled == mad.LinkSpeedExtDisabled || i.LinkSpeedExtEnabled == mad.LinkSpeedExtAll
	ext := i.LinkSpeedExtEnabled == 0 || before.HasExt() && (extIsCode || i.LinkSpeedExtEnabled&^i.LinkSpeedExtSupported == 0)
	ext2 := i.LinkSpeedExtEnabled2 == 0 || before.HasExt2() && i.LinkSpeedExtEnabled2&^i.LinkSpeedExtSupported2 == 0
	fdr10 := after.Mlnx == nil || after.Mlnx.StateChangeEnable == 0 || after.Mlnx.LinkSpeedEnabled == 0 || all.Speeds.Has(speed.FDR10)
	switch {
	case i.LinkWidthEnabled != mad.LinkWidthAll && i.LinkWidthEnabled&^i.LinkWidthSupported != 0:
		return refusef("cannot enable width %v: the port supports %v", i.LinkWidthEnabled, all.Widths)
	case !base || !ext || !ext2:
		return refusef("cannot enable those speeds: the port supports %v", all.Speeds)
	case !fdr10:
		return refusef("cannot enable FDR10: the port supports %v", all.Speeds)
	}
	return nil
}

// checkLimits looks only at what changed, since what a port reports it can keep.
func checkLimits(was, is *mad.PortInfo) error {
	switch {
	case is.OperationalVLs > was.VLCap:
		return refusef("cannot use %v: the port has %v", is.OperationalVLs, was.VLCap)
	case is.NeighborMTU != was.NeighborMTU && (is.NeighborMTU == 0 || is.NeighborMTU > was.MTUCap):
		return refusef("cannot use an MTU of %v: the port takes 256 to %v", is.NeighborMTU, was.MTUCap)
	case is.MasterSMLID != was.MasterSMLID && is.MasterSMLID > umad.MaxUnicastLID:
		return refusef("the subnet manager's LID must be unicast, and %v is not", is.MasterSMLID)
	case is.LID == was.LID && is.LMC == was.LMC:
		return nil
	case is.LID > umad.MaxUnicastLID:
		return refusef("a port's LID must be unicast, and %v is not", is.LID)
	case is.LMC > maxLMC:
		return refusef("cannot use LMC %d: the largest is %d", is.LMC, maxLMC)
	case is.LID%(1<<is.LMC) != 0:
		return refusef("with LMC %d the LID must be a multiple of %d, and %v is not", is.LMC, 1<<is.LMC, is.LID)
	}
	return nil
}

const maxLMC = 7
