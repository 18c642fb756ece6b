package ctext

import (
	"fmt"
	"io"
	"reflect"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// A PortReading is one port as ibportstate shows it.
type PortReading struct {
	NodeGUID umad.GUID
	NodeType umad.NodeType
	Number   uint8
	// Rate is absent while the link is down.
	Rate               *speed.Rate `json:",omitempty"`
	Supported, Enabled speed.Rates
	PortInfo           KeyedPortInfo
	MlnxExtPortInfo    *mad.MlnxExtPortInfo `json:",omitempty"`

	address             string
	ext, ext2, showKeys bool
}

// NewPortReading records the present state of a node's port.
func NewPortReading(address string, p smp.Port, showKeys bool) *PortReading {
	r := &PortReading{
		NodeGUID: p.Node.NodeGUID, NodeType: p.Node.NodeType, Number: p.Number,
		Supported: p.Supported(), Enabled: p.Enabled(), PortInfo: RevealPortInfo(*p.Info, showKeys),
		address: address, ext: p.HasExt(), ext2: p.HasExt2(), showKeys: showKeys,
	}
	if rate, up := p.Active(); up {
		r.Rate = &rate
	}
	if p.Mlnx != nil {
		r.MlnxExtPortInfo = new(*p.Mlnx)
	}
	return r
}

// A PortReport is what ibportstate found and did.
type PortReport struct {
	Port *PortReading
	// Peer is the other end of a switch's active link, in a query.
	Peer *PortReading `json:",omitempty"`
	// AfterFDR10 and After are the replies to the two Sets, if they succeeded.
	AfterFDR10 *mad.MlnxExtPortInfo `json:",omitempty"`
	After      *PortReading         `json:",omitempty"`

	Changing, Disabling, AlreadyOn bool `json:"-"`
}

// Ibportstate prints a report as ibportstate does.
func Ibportstate(w io.Writer, r *PortReport) {
	if r.Changing {
		fmt.Fprint(w, "Initial ")
	}
	if r.Port.NodeType == umad.NodeSwitch {
		fmt.Fprintln(w, "Switch PortInfo:")
	} else {
		fmt.Fprintln(w, "CA/RT PortInfo:")
	}
	r.Port.print(w, true)
	if r.Peer != nil {
		fmt.Fprintln(w, "Peer PortInfo:")
		r.Peer.print(w, true)
	}
	if r.AlreadyOn {
		fmt.Fprintln(w, "Port is already in enable state")
	}
	if r.Disabling {
		fmt.Fprintln(w, "Disable may be irreversible")
	}
	if r.AfterFDR10 != nil {
		fmt.Fprintln(w, "\nAfter MLNXExtendedPortInfo set:")
		mlnxExtPortInfo(w, r.Port.address, r.Port.Number, r.AfterFDR10)
	}
	if r.After != nil {
		fmt.Fprintln(w, "\nAfter PortInfo set:")
		r.After.print(w, false)
	}
}

func (r *PortReading) print(w io.Writer, mlnx bool) {
	fields := []string{
		"PortState", "PortPhysicalState", "LID", "MasterSMLID", "LMC",
		"LinkWidthSupported", "LinkWidthEnabled", "LinkWidthActive",
		"LinkSpeedSupported", "LinkSpeedEnabled", "LinkSpeedActive",
	}
	if r.ext {
		fields = append(fields, "LinkSpeedExtSupported", "LinkSpeedExtEnabled", "LinkSpeedExtActive")
	}
	if r.ext2 {
		fields = append(fields, "LinkSpeedExtSupported2", "LinkSpeedExtEnabled2", "LinkSpeedExtActive2")
	}
	if r.NodeType != umad.NodeSwitch || r.Number == 0 {
		fields = append(fields, "MKey", "MKeyLeasePeriod", "MKeyProtectBits")
	}
	fmt.Fprintf(w, "# Port info: %s port %d\n", r.address, r.Number)
	PortInfoTable().Only(fields...).PrintKeys(w, &r.PortInfo.PortInfo, r.showKeys)
	if mlnx && r.MlnxExtPortInfo != nil {
		mlnxExtPortInfo(w, r.address, r.Number, r.MlnxExtPortInfo)
	}
}

// PortChanges names the fields that differ, with states and rates in words. A
// key is named without its value.
func PortChanges(before, after *mad.PortInfo) (changes []string) {
	for _, f := range after.Layout() {
		was, is := reflect.ValueOf(*before).FieldByName(f.Name), reflect.ValueOf(*after).FieldByName(f.Name)
		switch {
		case was.Equal(is), f.Name == "LocalPortNum":
		case f.Secret:
			changes = append(changes, f.Name)
		default:
			changes = append(changes, fmt.Sprintf("%s from %v to %v", f.Name, was, is))
		}
	}
	return changes
}
