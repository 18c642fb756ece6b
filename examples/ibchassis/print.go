package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad/mlx"
)

// printNodes gives each node a line, followed by its faults.
func printNodes(w io.Writer, nodes []node) {
	var t cli.Table
	t.Row("NODE", "LID", "PART", "SERIAL", "FIRMWARE", "UP FOR", "°C", "FANS, RPM")
	for _, n := range nodes {
		var hottest, fans string
		if len(n.Sensors) > 0 {
			hottest = fmt.Sprintf("%.0f", slices.MaxFunc(n.Sensors, func(a, b mlx.Sensor) int { return cmp.Compare(a.Celsius, b.Celsius) }).Celsius)
		}
		if byRPM := func(a, b mlx.Fan) int { return a.RPM - b.RPM }; len(n.Fans) > 0 {
			fans = fmt.Sprintf("%d-%d", slices.MinFunc(n.Fans, byRPM).RPM, slices.MaxFunc(n.Fans, byRPM).RPM)
		}
		t.Row(n.Name, n.lid(), n.Part, n.Serial, n.Firmware.String(), uptime(n.Uptime), hottest, fans)
		for _, fault := range n.Faults {
			t.Line("  ! " + fault)
		}
	}
	t.Line("")
	t.Print(w)
}

// printFirmware counts the nodes that run each firmware, by model and board.
func printFirmware(w io.Writer, nodes []node) {
	const mostLines = 30
	type kind struct {
		device   uint16
		psid     string
		firmware mlx.Version
	}
	members := map[kind][]string{}
	for _, n := range nodes {
		k := kind{n.DeviceID, n.PSID.String(), n.Firmware}
		members[k] = append(members[k], n.Name)
	}
	kinds := slices.SortedFunc(maps.Keys(members), func(a, b kind) int {
		return cmp.Or(cmp.Compare(b.device, a.device), cmp.Compare(a.psid, b.psid),
			len(members[b])-len(members[a]), cmp.Compare(a.firmware.String(), b.firmware.String()))
	})
	var t cli.Table
	t.Row("DEVICE", "PSID", "FIRMWARE", "NODES", "SUCH AS")
	for _, k := range kinds[:min(len(kinds), mostLines)] {
		t.Row(fmt.Sprint(k.device), k.psid, k.firmware.String(), fmt.Sprint(len(members[k])), slices.Min(members[k]))
	}
	if more := len(kinds) - mostLines; more > 0 {
		t.Line(fmt.Sprintf("and %d more, which --json lists", more))
	}
	t.Line("")
	t.Print(w)
}

// printNode shows everything about one node.
func printNode(w io.Writer, n *node) {
	var t cli.Table
	for _, fault := range n.Faults {
		t.Line("! " + fault)
	}
	if len(n.Faults) > 0 {
		t.Line("")
	}
	for _, row := range [][]string{
		{"Node", n.Name}, {"GUID", n.GUID.String()}, {"LID", n.lid()}, {"Device", fmt.Sprint(n.DeviceID)}, {"Product", n.Product},
		{"Part", n.Part}, {"Revision", n.Revision}, {"Serial", n.Serial}, {"Firmware", n.Firmware.String()},
		{"PSID", n.PSID.String()}, {"Up for", uptime(n.Uptime)},
	} {
		if row[1] != "" {
			t.Row(row...)
		}
	}
	for _, s := range n.Sensors {
		text := fmt.Sprintf("%.1f °C", s.Celsius)
		if s.Peak != 0 {
			text += fmt.Sprintf(", peak %.1f", s.Peak)
		}
		if s.High != 0 {
			text += fmt.Sprintf(", limit %.1f", s.High)
		}
		if s.Name != "" {
			text += " (" + s.Name + ")"
		}
		t.Row(fmt.Sprint("Temperature ", s.Number), text)
	}
	for _, f := range n.Fans {
		text := fmt.Sprintf("%d rpm", f.RPM)
		if f.High != 0 {
			text += fmt.Sprintf(", limits %d to %d", f.Low, f.High)
		}
		t.Row(fmt.Sprint("Fan ", f.Number), text)
	}
	t.Line("")
	t.Print(w)
}

func (n *node) lid() string {
	if !n.LID.IsUnicast() {
		return ""
	}
	return n.LID.String()
}

func uptime(d time.Duration) string {
	const day = 24 * time.Hour
	if d < day {
		return d.String()
	}
	return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
}
