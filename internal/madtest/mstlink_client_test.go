package madtest

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
)

// numbersIn returns the numbers of a text such as "8,9 [2..100]" or "3E-7".
func numbersIn(text string) (all []float64) {
	for word := range strings.FieldsSeq(strings.NewReplacer("..", " ", ",", " ", "[", " ", "]", " ").Replace(text)) {
		n, err := strconv.ParseFloat(word, 64)
		if err != nil {
			n = math.NaN()
		}
		all = append(all, n)
	}
	return all
}

func withLimits(g mlx.Gauge, scale float64) (all []float64) {
	for _, v := range append(g.Values, g.Low, g.High) {
		all = append(all, v*scale)
	}
	return all
}

func TestClientAgreesWithMstlink(t *testing.T) {
	for _, c := range []struct {
		tree   sim.FatTree
		node   string
		port   uint8
		marked bool
	}{
		{sim.NDR(), "host2", 1, true}, {sim.NDR(), "leaf1", 6, false}, {sim.XDR(), "leaf1/U2", 6, true},
	} {
		t.Run(c.node, func(t *testing.T) {
			fabric, pp := sim.Open(t, c.tree)
			run, node, client := mstflint(t, fabric), fabric.Node(c.node), mlx.New(pp)
			if c.marked {
				markPort(node.Port(c.port))
			}
			agent, err := client.Agent(t.Context(), mad.ToLID(node.LID()))
			if err != nil {
				t.Fatal(err)
			}
			link, err := client.Link(t.Context(), agent, c.port)
			if err != nil {
				t.Fatal(err)
			}
			// The label must lead mstlink to the same port.
			label := link.Label
			if label == "" {
				label = "1"
			}
			out, m := run("mstlink -d lid-%d -p %s -m -c", node.LID(), label), link.Module
			wantMstlink(t, out, fmt.Sprint("Speed: IB-", link.Rate.Speed), fmt.Sprintf("Width: %dx", link.Rate.Width),
				"Recommendation: "+link.Diagnosis.Text, "Vendor Name: "+m.Vendor, "Vendor Part Number: "+m.Part,
				"Vendor Serial Number: "+m.Serial, "Rev: "+m.Revision, "Identifier: "+m.Form, "FW Version: "+m.Firmware.String())

			var lanes []float64
			for _, n := range link.Errors.Lanes {
				lanes = append(lanes, float64(n))
			}
			printed := mstlinkRows(out)
			for name, ours := range map[string][]float64{
				"Raw Physical BER": {link.RawBER.Rate}, "Effective Physical BER": {link.EffectiveBER.Rate}, "Symbol BER": {link.SymbolBER.Rate},
				"Symbol Errors": {float64(link.Errors.Symbol)}, "Effective Physical Errors": {float64(link.Errors.Effective)},
				"Raw Physical Errors Per Lane": lanes, "Time Since Last Clear [Min]": {link.Errors.Elapsed.Minutes()},
				"Transfer Distance [m]": {m.Meters}, "Wavelength [nm]": {float64(m.Nanometers)},
				"Temperature [C]": withLimits(m.Celsius, 1), "Voltage [mV]": withLimits(m.Volts, 1000),
				"Bias Current [mA]":      withLimits(m.BiasMilliamps, 1),
				"Rx Power Current [dBm]": withLimits(m.RxDBm, 1), "Tx Power Current [dBm]": withLimits(m.TxDBm, 1),
			} {
				margin := 1e-200 // mstlink has 15E-255 for no errors
				if strings.HasSuffix(name, "[dBm]") {
					margin = 0.006 // ours are rounded to two places
				}
				if diff := cmp.Diff(numbersIn(printed[name]), ours, cmpopts.EquateApprox(1e-12, margin)); diff != "" {
					t.Errorf("%s (-mstlink +ours):\n%s", name, diff)
				}
			}
		})
	}
}
