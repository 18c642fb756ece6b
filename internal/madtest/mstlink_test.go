package madtest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/speed"
)

// markPort gives a port values that the simulator has nowhere else.
func markPort(p *sim.Port) {
	sim.EditRegister(p, func(r *reg.PPCNTStatistics) {
		r.Milliseconds, r.SymbolErrors, r.EffectiveErrors = 90_000, 1<<33+5, 1<<34+6
		r.LaneErrors = [8]uint64{11, 22, 33, 1 << 40}
		r.RawBER = reg.BER{Coefficient: 3, Exponent: 7}
		r.EffectiveBER = reg.BER{Coefficient: 4, Exponent: 13}
		r.SymbolBER = reg.BER{Coefficient: 5, Exponent: 14}
	})
	sim.EditRegister(p, func(r *reg.PDDRDiagnosis) {
		r.Code, r.Message = 15, [200]byte{}
		copy(r.Message[:], "The signal is poor.")
	})
	sim.EditRegister(p, func(r *reg.PDDRModule) {
		r.Vendor, r.Part, r.Serial = [16]byte([]byte("Acme-Optics     ")), [16]byte([]byte("PART-0123456789A")), [16]byte([]byte("SN42            "))
		r.Revision, r.Firmware, r.Length, r.Wavelength = [4]byte{2: 'B', 3: '7'}, 46<<24|130<<16|23, 2<<6|5, 1311
		r.Temperature, r.TemperatureLow, r.TemperatureHigh = -3<<8, -5<<8, 75<<8
		r.Voltage, r.VoltageLow, r.VoltageHigh = 32100, 29700, 36300
		r.BiasLow, r.BiasHigh = 1000, 50000 // mstlink 4.31 ignores BiasScale
		for lane := range r.Bias {
			r.Bias[lane] = 4000 + 500*uint16(lane)
			if r.PowerUnit == 1 {
				r.RxPower[lane], r.TxPower[lane] = []uint16{1000, 100, 10, 10000}[lane%4], 1000
			}
		}
	})
	sim.EditRegister(p.Node(), func(r *reg.MGIR) { r.Version = [3]uint32{31, 2014, 3002} })
}

var (
	mstlinkRow    = regexp.MustCompile(`(?m)^(\S.*?) *: (.*)$`)
	terminalColor = regexp.MustCompile("\x1b\\[[0-9;]*m")
)

// mstlinkRows returns the values in mstlink's text, by their names.
func mstlinkRows(out string) map[string]string {
	printed := map[string]string{}
	for _, m := range mstlinkRow.FindAllStringSubmatch(terminalColor.ReplaceAllString(out, ""), -1) {
		printed[m[1]] = strings.Join(strings.Fields(m[2]), " ")
	}
	return printed
}

// wantMstlink checks the rows of mstlink's text, given as "name: value".
func wantMstlink(t *testing.T, out string, rows ...string) {
	t.Helper()
	printed := mstlinkRows(out)
	for _, row := range rows {
		if name, want, _ := strings.Cut(row, ": "); printed[name] != want {
			t.Errorf("mstlink has %s: %s, want %s", name, printed[name], want)
		}
	}
}

func TestMstlinkPrintsWhatWasSet(t *testing.T) {
	for _, c := range []struct {
		name           string
		tree           sim.FatTree
		node, label    string
		port           uint8
		rate           []string
		errors         string
		bias, received string
	}{
		{"ConnectX-7", sim.NDR(), "host2", "1", 1, []string{"Speed: IB-NDR", "Width: 4x"}, "11,22,33,1099511627776", "8,9,10,11", "0,-10,-20,10"},
		{"Quantum-2", sim.NDR(), "leaf1", "3/2", 6, []string{"Speed: IB-NDR", "Width: 4x"}, "11,22,33,1099511627776", "12,13,14,15", "0,-10,-20,10"},
		{"ConnectX-8", sim.XDR(), "host2", "1", 1, []string{"Speed: IB-XDR", "Width: 4x"}, "11,22,33,1099511627776", "8,9,10,11", "0,-10,-20,10"},
		{"Quantum-3", sim.XDR(), "leaf1/U2", "3/2", 6, []string{"Speed: IB-XDR", "Width: 1x"}, "11", "13", "-10"},
	} {
		t.Run(c.name, func(t *testing.T) {
			fabric, _ := sim.Open(t, c.tree)
			node := fabric.Node(c.node)
			markPort(node.Port(c.port))
			out := mstflint(t, fabric)("mstlink -d lid-%d -p %s -m -c", node.LID(), c.label)
			wantMstlink(t, out, c.rate...)
			wantMstlink(t, out,
				"State: Active", "FEC: RS-FEC - (544,514) + PLR", "Status Opcode: 15", "Recommendation: The signal is poor.",
				"Firmware Version: 31.2014.3002", "Time Since Last Clear [Min]: 1.5",
				"Raw Physical BER: 3E-7", "Effective Physical BER: 4E-13", "Symbol BER: 5E-14",
				"Symbol Errors: 8589934597", "Effective Physical Errors: 17179869190", "Raw Physical Errors Per Lane: "+c.errors,
				"Vendor Name: Acme-Optics", "Vendor Part Number: PART-0123456789A", "Vendor Serial Number: SN42", "Rev: B7",
				"FW Version: 46.130.23", "Identifier: OSFP", "Transfer Distance [m]: 50", "Wavelength [nm]: 1311",
				"Temperature [C]: -3 [-5..75]", "Voltage [mV]: 3210 [2970..3630]",
				"Bias Current [mA]: "+c.bias+" [2..100]", "Rx Power Current [dBm]: "+c.received+" [-10..5]")
		})
	}
}

func TestMstlinkPrintsTheHistogram(t *testing.T) {
	fabric, _ := sim.Open(t, sim.NDR())
	host := fabric.Node("host1")
	sim.EditRegister(host, func(r *reg.PPCNTHistogram) { r.Bins = [21]uint64{1 << 40, 7, 15: 3} })
	sim.EditRegister(host, func(r *reg.PPHCR) { r.Bins[1] = reg.Bin{Low: 1, High: 2} })
	wantMstlink(t, mstflint(t, fabric)("mstlink -d lid-%d --rx_fec_histogram --show_histogram", host.LID()),
		"Bin 0: [0] 1099511627776", "Bin 1: [1:2] 7", "Bin 15: [15] 3")
}

func TestMstlinkFollowsTheFabric(t *testing.T) {
	fabric, _ := sim.Open(t, sim.NDR())
	run, leaf := mstflint(t, fabric), fabric.Node("leaf0")
	leaf.Port(2).Degrade(speed.Rate{Width: speed.X2, Speed: speed.HDR})
	wantMstlink(t, run("mstlink -d lid-%d -p 1/2", leaf.LID()), "Speed: IB-HDR", "Width: 2x", "Status Opcode: 34",
		"Enabled Link Speed: 0x000000f7 (NDR,HDR,EDR,FDR,QDR,DDR,SDR)")
	wantMstlink(t, run("mstlink -d lid-%d -p 2/1 -m", leaf.LID()), "State: Polling", "Status Opcode: 1024", "Vendor Name: N/A")
	run("mstlink -d lid-%d --show_fec", fabric.Origin().LID())
	run("mstlink -d lid-%d --cable --ddm", fabric.Origin().LID())
}
