package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad/mlx"
)

// printTable gives each end a line, followed by its link's faults.
func printTable(w io.Writer, links []link) {
	if len(links) == 0 {
		return
	}
	var t cli.Table
	t.Row("NODE", "LID", "PORT", "CAGE", "PLANE", "RATE", "RAW BER", "EFFECTIVE", "SYMBOL", "DOWNS", "°C", "RX dBm", "MODULE")
	for _, l := range links {
		for _, e := range l.Ends {
			var downs, celsius, weakest string
			if e.Events != nil {
				downs = fmt.Sprint(e.Events.Downs)
			}
			if m := e.Module; m != nil && len(m.Celsius.Values) > 0 {
				celsius = fmt.Sprintf("%.0f", m.Celsius.Values[0])
			}
			if m := e.Module; m != nil && len(m.RxDBm.Values) > 0 {
				weakest = fmt.Sprintf("%.1f", slices.Min(m.RxDBm.Values))
			}
			t.Row(e.Name, e.LID.String(), fmt.Sprint(e.Number), e.Label, e.planeText(), state(e.Link),
				known(e.RawBER), known(e.EffectiveBER), known(e.SymbolBER), downs, celsius, weakest, e.Serial())
		}
		addFaults(&t, l)
		t.Line("")
	}
	t.Print(w)
}

func addFaults(t *cli.Table, l link) {
	for _, e := range l.Ends {
		for _, fault := range e.Faults {
			t.Line(fmt.Sprintf("  ! %s port %d: %s", e.Name, e.Number, fault))
		}
	}
}

// printLink shows everything about one link, with a column for each end.
func printLink(w io.Writer, l link) {
	var labels []string
	columns := make([]map[string]string, len(l.Ends))
	for i, e := range l.Ends {
		columns[i] = map[string]string{}
		at := 0 // keeps the order where only this end has a row
		e.describe(func(label, format string, args ...any) {
			value := fmt.Sprintf(format, args...)
			if value == "" {
				return
			}
			columns[i][label] = value
			if !slices.Contains(labels, label) {
				labels = slices.Insert(labels, at, label)
			}
			at = slices.Index(labels, label) + 1
		})
	}
	var t cli.Table
	addFaults(&t, l)
	if l.faults > 0 {
		t.Line("")
	}
	for _, label := range labels {
		cells := []string{label}
		for _, column := range columns {
			cells = append(cells, column[label])
		}
		t.Row(cells...)
	}
	t.Line("")
	t.Print(w)
}

// A rowFunc adds a row, unless its value is empty.
type rowFunc func(label, format string, args ...any)

func (e end) describe(row rowFunc) {
	row("Node", "%s", e.Name)
	row("Port", "LID %v port %d", e.LID, e.Number)
	row("Cage", "%s", e.Label)
	row("Plane", "%s", e.planeText())
	row("State", "%s", state(e.Link))
	row("FEC", "%s", e.FEC)
	if e.Diagnosis != nil {
		row("Diagnosis", "%v", e.Diagnosis)
	}
	if e.LastDown != nil {
		row("Last down", "%v", e.LastDown)
	}
	if v := e.Events; v != nil {
		row("Interruptions", "%d downs, %d recoveries", v.Downs, v.Recoveries)
	}
	if e.IsUp() {
		row("Raw BER", "%v", e.RawBER)
		row("  by lane", "%s", list("%v", e.LaneBER))
		row("Effective BER", "%v", e.EffectiveBER)
		row("Symbol BER", "%v", e.SymbolBER)
	}
	if c := e.Errors; c != nil {
		row("Counted over", "%v, %.3g bits", c.Elapsed.Round(time.Second), float64(c.Bits))
		row("Raw errors by lane", "%s", list("%d", c.Lanes))
		row("Errors left", "%d effective, %d symbol", c.Effective, c.Symbol)
	}
	if v := e.Events; v != nil {
		row("FEC blocks", "%d corrected, %d uncorrectable", v.CorrectedBlocks, v.UncorrectableBlocks)
	}
	for _, bin := range e.Histogram {
		if bin.Count > 0 && bin.Low == bin.High {
			row(fmt.Sprintf("  errors in a block: %d", bin.Low), "%d", bin.Count)
		} else if bin.Count > 0 {
			row(fmt.Sprintf("  errors in a block: %d-%d", bin.Low, bin.High), "%d", bin.Count)
		}
	}
	if r := e.Retransmissions; r != nil {
		row("Retransmissions", "%d resent, %d rejected, %.2g%% of bandwidth", r.Resent, r.Rejected, 100*r.Loss)
	}
	for _, c := range slices.Sorted(maps.Keys(e.Counters)) {
		if e.Counters[c] > 0 {
			row(c.String(), "%d", e.Counters[c])
		}
	}
	if e.Module != nil {
		describeModule(e.Module, row)
	}
}

func describeModule(m *mlx.Module, row rowFunc) {
	kind := m.Form + " " + string(m.Type)
	if m.Meters > 0 {
		kind += fmt.Sprintf(", %g m", m.Meters)
	}
	if m.Nanometers > 0 {
		kind += fmt.Sprintf(", %d nm", m.Nanometers)
	}
	row("Module", "%s", kind)
	row("Part", "%s", strings.TrimSpace(m.Vendor+" "+m.Part+" "+m.Revision))
	row("Serial", "%s", m.Serial)
	if m.Firmware != (mlx.Version{}) {
		row("Module firmware", "%v", m.Firmware)
	}
	gauge := func(label, format string, g mlx.Gauge) {
		if len(g.Values) > 0 && g.Low < g.High {
			row(label, "%s (limits "+format+" to "+format+")", list(format, g.Values), g.Low, g.High)
		} else {
			row(label, "%s", list(format, g.Values))
		}
	}
	gauge("Temperature, °C", "%.1f", m.Celsius)
	gauge("Voltage, V", "%.2f", m.Volts)
	gauge("Receive power, dBm", "%.1f", m.RxDBm)
	gauge("Transmit power, dBm", "%.1f", m.TxDBm)
	gauge("Bias, mA", "%.1f", m.BiasMilliamps)
}

func (e end) planeText() string {
	switch {
	case e.Management:
		return "ring"
	case e.plane == 0:
		return ""
	}
	return fmt.Sprint(e.plane)
}

// state returns the rate of a link that is up, and otherwise why it has none.
func state(l *mlx.Link) string {
	switch {
	case l.IsUp():
		return l.Rate.String()
	case l.State != 0:
		return l.State.String()
	case l.Diagnosis != nil && !l.IsCabled():
		return "no cable"
	}
	return ""
}

func known(b mlx.BER) string {
	if !b.Known {
		return ""
	}
	return b.String()
}

func list[T any](format string, values []T) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = fmt.Sprintf(format, v)
	}
	return strings.Join(texts, ", ")
}
