package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibphy") }

func TestCommandLines(t *testing.T) {
	for line, want := range map[string]struct {
		status int
		text   string
	}{
		"--sim xdr":                {0, "links: 48, with faults: 0; the worst 10 are shown"},
		"--sim xdr host2":          {0, "all planes together: 4xXDR"},
		"--sim xdr host2 3":        {0, "LID 11 port 1"},
		"--sim ndr -D 0,1 2":       {0, "1/2"},
		"--sim ndr leaf0 3":        {0, "no cable"},
		"--sim ndr leaf0 9":        {255, "its ports are 1 to 6"},
		"--sim ndr leaf0 0":        {2, "port 0 has no cable"},
		"--sim ndr --json --top 3": {2, "lists every link"},
		"--sim ndr --max-ber NaN":  {2, "above 0 and up to 1"},
	} {
		clitest.Expect(t, clitest.Run(t, run, "ibphy "+line), want.status, want.text)
	}
}

func TestWorstComesFirst(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	sim.EditRegister(fab.Node("spine1/U2").Port(1), func(r *reg.PPCNTStatistics) { r.SymbolBER = reg.BER{Coefficient: 3, Exponent: 9} })
	sim.EditRegister(fab.Node("host1").Port(4), func(r *reg.PDDRModule) { r.RxPower[3] = 20 })
	fab.Node("host3").Port(2).Cut()
	fab.Reroute()
	got := clitest.On(t, fab.Host(), run, "ibphy --top 4")
	faults := []string{
		"U2 port 1: errors reach packets at a rate of 3e-09, above 1e-12",
		"host3 mlx5_0 port 2: the link is down: No signal arrives. (code 57)",
		"host1 mlx5_0 port 4: the module's receive power is too low: -16.99 dBm",
		"links: 48, with faults: 3",
	}
	clitest.Expect(t, got, 1, faults...)
	if n := strings.Count(got.Stdout, "\n  ! "); n != 4 {
		t.Errorf("%d lines of faults, where the two ends of the cut have one each:\n%s", n, got.Stdout)
	}
	for i := 1; i < len(faults); i++ {
		if strings.Index(got.Stdout, faults[i-1]) > strings.Index(got.Stdout, faults[i]) {
			t.Errorf("%q comes too early", faults[i])
		}
	}
	got = clitest.On(t, fab.Host(), run, "ibphy host3 2")
	clitest.Expect(t, got, 1, "Polling")
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibphy --max-ber 1e-8 spine1/U2"), 0)
}

func TestJSONListsEveryCabledPort(t *testing.T) {
	var r struct {
		Links    []struct{ Ends []mlx.Link }
		Complete bool
	}
	got := clitest.Run(t, run, "ibphy --sim ndr --json")
	if err := json.Unmarshal([]byte(got.Stdout), &r); err != nil || !r.Complete {
		t.Fatalf("%v in %+v", err, got)
	}
	up := 0
	for _, l := range r.Links {
		for _, e := range l.Ends {
			if e.IsUp() && e.RawBER.Rate > 0 && e.Module.Vendor == "Simulated" {
				up++
			}
		}
	}
	if up != 16 {
		t.Errorf("%d ports are up", up)
	}
}

func TestHolesConcernOnlyWhatWasAsked(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	fab.Node("host3").Hang()
	line := fmt.Sprint("ibphy -t 50 ", fab.Node("leaf1").LID())
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibphy -t 50"), 3, "(incomplete)", "has hung")
	clitest.Expect(t, clitest.On(t, fab.Host(), run, line+" 2"), 3, "4xNDR")
	clitest.Expect(t, clitest.On(t, fab.Host(), run, line+" 1"), 0)
}

func TestVendorKeys(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	fab.Inject(sim.Rule{Node: fab.Node("host2"), Class: mlx.Class, Drop: true, Match: func(m mad.Message) bool {
		return binary.BigEndian.Uint64(m[24:]) != 7
	}})
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibphy"), 3, "not checked: physical layer of host2 mlx5_0 (0x0002c90300100004): no answer", "--vskey")
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibphy --vskey 7"), 0)
	fab, folder := clitest.WithKeys(t)
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibphy --m_key_dir "+folder), 0, "links: 48")
}

func TestOnIbsimNothingIsChecked(t *testing.T) {
	f := testenv.StartSubnet(t, testenv.FatTree{Leaves: 3, Spines: 2, HostsPerLeaf: 2}.String())
	got := clitest.Run(t, run, "ibphy --skip-sl --sim ibsim:"+f.Name)
	clitest.Expect(t, got, 3, "and 10 more: no answer to the vendor's MADs", "links: 0, with faults: 0 (incomplete)")
}

func TestNothingCheckedIsNoSuccess(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	for n := range fab.Nodes() {
		n.SetFirmware(sim.Firmware{NoBlocks: true})
	}
	clitest.Expect(t, clitest.On(t, fab.Host(), run, "ibphy"), 255, "and 7 more", "nothing could be checked")
}
