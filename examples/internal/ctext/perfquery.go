package ctext

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
)

// A PerfAttribute is an attribute of package perf.
type PerfAttribute interface {
	mad.Attribute
	Struct
}

// PerfQuery prints an attribute of one port as perfquery does.
func PerfQuery(w io.Writer, agent perf.Agent, port uint8, attr PerfAttribute) {
	caps := agent.Capabilities
	mask, mask2 := caps.Masks()
	where := fmt.Sprintf("%s port %d", Address(agent.Addr), port)
	table := perfTable(attr)
	switch a := attr.(type) {
	case *perf.PortCounters:
		fmt.Fprintf(w, "# Port counters: %s (CapMask: 0x%02X)\n", where, mask)
		if !caps.Has(perf.CapXmitWait) {
			cleared := *a
			cleared.PortXmitWait = 0
			attr = &cleared
		}
	case *perf.PortCountersExtended:
		fmt.Fprintf(w, "# Port extended counters: %s (CapMask: 0x%02X CapMask2: 0x%07X)\n", where, mask, mask2)
		table = extendedTable(table, caps)
	case *perf.PortExtendedSpeedsCountersRSFEC:
		fmt.Fprintf(w, "# PortExtendedSpeedsCounters with RS-FEC Active counters: %s\n", where)
	case *perf.PortSamplesControl:
		fmt.Fprintf(w, "# PortSamplesControl: %s\n", where)
	default:
		fmt.Fprintf(w, "# %s counters: %s\n", attr.Spec().Name, where)
	}
	table.Print(w, attr)
}

// extendedTable keeps the groups of PortCountersExtended that a node has.
func extendedTable(all Table, caps perf.Capabilities) Table {
	t := all.Without("CounterSelect2")
	unicast, errors := t.index("PortUnicastXmitPkts"), t.index("SymbolErrorCounter")
	out := append(Table{}, t[:unicast]...)
	if caps.Has(perf.CapExtendedWidth) {
		out = append(out, t[unicast:errors]...)
	}
	if caps.Has(perf.CapExtendedErrors) {
		out = append(append(out, all.Only("CounterSelect2")...), t[errors:]...)
	}
	return out
}

// perfTable gives the fields of attr libibmad's names and bases.
func perfTable(attr Struct) Table {
	short := strings.NewReplacer("XmitDataSL", "XmtDataSL", "MalformedPacket", "MalformedPkt",
		"BlockCounterLane", "BlockCtrLane", "SymbolCounter", "SymbolCtr", "ableBlockCounter", "ableBlockCtr")
	t := All(attr)
	for i, r := range t {
		t[i].Name = short.Replace(r.Field)
		if strings.HasPrefix(r.Field, "CounterSelect") || strings.Contains(r.Field, "Mask") ||
			r.Field == "OpCode" || r.Field == "Tick" || r.Field == "Tag" {
			t[i].Format = Hex
		}
	}
	return t
}
