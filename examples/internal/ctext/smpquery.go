package ctext

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// A NodeName is a node's description, and its name in the node-name map.
type NodeName struct {
	Description mad.NodeDescription
	Name        string `json:",omitempty"`
}

// SLToVL is the virtual lane of each service level, between two ports.
type SLToVL struct {
	In, Out uint8
	VLs     [16]uint8
}

// VLArbitration is the two arbitration tables of a port.
type VLArbitration struct{ Low, High []mad.VLWeight }

// Smpquery prints the result of any of smpquery's operations.
func Smpquery(w io.Writer, address string, port uint8, result any, showKeys bool) {
	switch r := result.(type) {
	case mad.NodeInfo:
		fmt.Fprintf(w, "# Node info: %s\n", address)
		NodeInfoTable().Print(w, &r)
	case NodeName:
		// As a name from a map, a description keeps its visible UTF-8.
		name := topofile.NameMap{0: cmp.Or(r.Name, r.Description.Text())}.Name(0, "")
		fmt.Fprintf(w, "Node Description:%s%s\n", strings.Repeat(".", max(1, 32-len(name))), name)
	case mad.SwitchInfo:
		fmt.Fprintf(w, "# Switch info: %s\n", address)
		SwitchInfoTable().Print(w, &r)
	case KeyedPortInfo:
		fmt.Fprintf(w, "# Port info: %s port %d\n", address, port)
		PortInfoTable().PrintKeys(w, &r.PortInfo, showKeys)
	case mad.PortInfoExtended:
		fmt.Fprintf(w, "# Port info Extended: %s port %d\n", address, port)
		portInfoExtendedTable().Print(w, &r)
	case mad.MlnxExtPortInfo:
		mlnxExtPortInfo(w, address, port, &r)
	case []umad.PKey:
		hexTable(w, r, 8, 4)
		fmt.Fprintf(w, "%d pkeys capacity for this port\n", len(r))
	case []umad.GUID:
		hexTable(w, r, 2, 16)
		fmt.Fprintf(w, "%d guids capacity for this port\n", len(r))
	case []SLToVL:
		slToVL(w, address, r)
	case *VLArbitration:
		vlArbitration(w, address, port, r)
	default:
		panic(fmt.Sprintf("ctext: smpquery has no result of type %T", result))
	}
}

func mlnxExtPortInfo(w io.Writer, address string, port uint8, info *mad.MlnxExtPortInfo) {
	fmt.Fprintf(w, "# MLNX ext Port info: %s port %d\n", address, port)
	mlnxExtPortInfoTable().Print(w, info)
}

// hexTable prints numbered rows, and fills the last with zeros.
func hexTable[T ~uint16 | ~uint64](w io.Writer, values []T, columns, digits int) {
	for first := 0; first < len(values); first += columns {
		row := make([]T, columns)
		copy(row, values[first:])
		fmt.Fprintf(w, "%4d:", first)
		for _, v := range row {
			fmt.Fprintf(w, " 0x%0*x", digits, uint64(v))
		}
		fmt.Fprintln(w)
	}
}

func slToVL(w io.Writer, address string, tables []SLToVL) {
	fmt.Fprintf(w, "# SL2VL table: %s\n#                 SL: |", address)
	for sl := range 16 {
		fmt.Fprintf(w, "%2d|", sl)
	}
	fmt.Fprintln(w)
	for _, t := range tables {
		fmt.Fprintf(w, "ports: in %2d, out %2d: |", t.In, t.Out)
		for _, vl := range t.VLs {
			fmt.Fprintf(w, "%2d|", vl)
		}
		fmt.Fprintln(w)
	}
}

func vlArbitration(w io.Writer, address string, port uint8, t *VLArbitration) {
	if t == nil {
		fmt.Fprintf(w, "# No VLArbitration tables (BSP0): %s port %d\n", address, port)
		return
	}
	fmt.Fprintf(w, "# VLArbitration tables: %s port %d LowCap %d HighCap %d\n", address, port, len(t.Low), len(t.High))
	vlWeights(w, "Low", t.Low)
	vlWeights(w, "High", t.High)
}

func vlWeights(w io.Writer, priority string, table []mad.VLWeight) {
	if len(table) > 0 {
		fmt.Fprintf(w, "# %s priority VL Arbitration Table:", priority)
	}
	for block := range slices.Chunk(table, 32) {
		var lanes, weights string
		for _, e := range block {
			lanes += fmt.Sprintf("0x%-2X|", e.VL)
			weights += fmt.Sprintf("0x%-2X|", e.Weight)
		}
		fmt.Fprintf(w, "\nVL    : |%s\nWEIGHT: |%s\n", lanes, weights)
	}
}
