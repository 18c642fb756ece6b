package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestPlanarized(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	vendstat := func(line string) testenv.Result { return clitest.On(t, fabric.Host(), run, "vendstat "+line) }
	clitest.Expect(t, vendstat("-N 2"), 0, "hw_dev_id:   0x1023\n", "fw_version:  01.00.00\n", "fw_psid:     'SIM_0000000001'\n")
	clitest.Expect(t, vendstat("-N --json"), 0, `"Firmware": "1.0.0"`)
	clitest.Expect(t, vendstat("-i 5 3"), 0, "2 counter groups\ngroup0 mask 0x7\ngroup1 mask 0x106\n")
	clitest.Expect(t, vendstat("-w 5"), cli.ExitFailed, "not an InfiniScale III")

	clitest.Expect(t, vendstat("-c 2,8 5 3"), 0, "configuring group0 2 group1 8\n")
	groups, err := mlx.New(pp).CounterGroups(t.Context(), mad.ToLID(5), 3)
	if want := (mlx.ConfigCounterGroup{Group0: mlx.RcvDataSL0To7, Group1: mlx.RcvDataSL8To15}); groups != want || err != nil {
		t.Errorf("got %+v, %v", groups, err)
	}

	clitest.Expect(t, vendstat("-W f0014,0x1234 -W f0014,ffff,f0 2"), 0, "wrote bits 0xf0 at 0xf0014 of lid 2")
	want := "Config space record at 0xf0014: 0x12f4\nConfig space record at 0xf0014: 0x1200\n"
	if diff := cmp.Diff(testenv.Result{Stdout: want}, vendstat("-R f0014 -R 0xf0014,ff00 2")); diff != "" {
		t.Error(diff)
	}
}

func TestBadValuesSendNothing(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	for line, want := range map[string]string{
		"2": "at least one", "-N 2 1": "only -i and -c", "-c 8,1 5 1": "group 0 takes", "-c 0,0 5 1": "group 1 takes",
		"-c 1 5 1": "group1 is missing", "-W 10 2": "value is missing", "-W 10,1 -W 11,1 2": "4-byte word",
		"-W 10,1,0 2": "no bits", "-W 10,100000000 2": "32 bits", "-R 1,2,3 2": "too many",
	} {
		clitest.Expect(t, clitest.On(t, fabric.Host(), run, "vendstat "+line), cli.ExitUsage, want)
	}
	if counts := fabric.Counts(); counts.GMPs != 0 {
		t.Errorf("%+v", counts)
	}
}

// device answers with the given id and a different value in every other byte of
// GeneralInfo, and has each word of configuration space hold its own address.
func device(id uint16) mad.HandlerFunc {
	return func(_ context.Context, q *mad.Query) (mad.Attribute, error) {
		var access mlx.ConfigSpaceAccess
		if q.Decode(&access) == nil {
			for i, r := range access.Records {
				access.Records[i].Data = r.Address
			}
			return &access, nil
		}
		data := make([]byte, 160)
		for i := range data {
			data[i] = byte('!' + i%90)
		}
		data[10], data[11], data[71] = byte(id>>8), byte(id), 0 // the last ends the PSID
		return &mad.Raw{Data: data}, nil
	}
}

func TestXmitWaitNamesEachPortOnce(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	fabric.Node("host1").Handle(mlx.Class, device(mlx.DeviceInfiniScaleIII))
	got := clitest.On(t, fabric.Host(), run, "vendstat -w 2")
	clitest.Expect(t, got, 0, "Port 1: PortXmitWait 0x11513c\n", "Port 5: PortXmitWait 0x10113c\n", "Port 24: PortXmitWait 0x11413c\n")
	if n := strings.Count(got.Stdout, "\n"); n != 24 {
		t.Errorf("%d ports", n)
	}
}

func TestPartIsPrinted(t *testing.T) {
	fabric, _ := sim.Open(t, sim.XDR())
	fabric.Node("host1").Handle(mlx.Class, device(mlx.DeviceInfiniScaleIII))
	for _, tt := range []struct {
		line          string
		mads          int // that are answered
		status, lines int
		message       string
	}{
		{"-w", 2, cli.ExitPartial, 18, "ports 19 to 24"},
		{strings.Repeat("-R 10 ", 20), 1, cli.ExitPartial, 18, "records 19 to 20"},
		{strings.Repeat("-W 10,1 ", 20), 1, cli.ExitPartial, 18, "may or may not"},
		{"-R 10 -W 10,1", 0, cli.ExitFailed, 0, "-W was not carried out"},
	} {
		remove := fabric.Inject(sim.Rule{Class: mlx.Class, Skip: tt.mads, Drop: true})
		got := clitest.On(t, fabric.Host(), run, "vendstat "+tt.line+" 2")
		remove()
		clitest.Expect(t, got, tt.status, tt.message)
		if n := strings.Count(got.Stdout, "\n"); n != tt.lines {
			t.Errorf("%s: %d lines", tt.line, n)
		}
	}
}

func TestSameAsC(t *testing.T) {
	// C misreads the firmware's version of devices after HDR.
	fabric, pp := sim.Open(t, sim.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2, Rate: speed.Rate{Width: speed.X4, Speed: speed.HDR}})
	socket := clitest.Serve(t, fabric)
	for _, line := range []string{"-N", "-N 5", "-i 5 3", "-W 10,abcd,ff0 -W 20,7 5", "-R 10 -R 20,3 5"} {
		clitest.SameAsCOn(t, socket, run, "vendstat "+line, nil)
	}

	clitest.Expect(t, testenv.RunC(t, socket, "vendstat -c 1,8 5 2"), 0)
	groups, err := mlx.New(pp).CounterGroups(t.Context(), mad.ToLID(5), 2)
	if want := (mlx.ConfigCounterGroup{Group0: mlx.XmitDataSL8To15, Group1: mlx.RcvDataSL8To15}); groups != want || err != nil {
		t.Errorf("after C's -c: %+v, %v", groups, err)
	}
	clitest.SameAsCOn(t, socket, run, "vendstat -c 2,1 5 2", nil)

	for _, id := range []uint16{mlx.DeviceInfiniScaleIII, 0x1003, 0x101b, 0xd2f0, 0x1b41} {
		t.Run(fmt.Sprintf("%#x", id), func(t *testing.T) {
			fabric.Node("host1").Handle(mlx.Class, device(id))
			clitest.SameAsCOn(t, socket, run, "vendstat -N 2", nil)
		})
	}
}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "vendstat") }

func TestDoubtfulName(t *testing.T) {
	clitest.TryDoubtfulName(t, run, "vendstat -N leaf0", "vendstat -c 2,8 leaf0 1", "vendstat -W 100,1 leaf0")
}

func TestKeys(t *testing.T) {
	fabric, folder := clitest.WithKeys(t)
	keys, err := smp.ReadClassKeys(fabric.KeyFiles())
	if err != nil {
		t.Fatal(err)
	}
	key := uint64(keys[mlx.Class].Ports[fabric.Node("host1").Port(1).GUID()])
	vendstat := func(line string) testenv.Result { return clitest.On(t, fabric.Host(), run, "vendstat "+line) }
	clitest.Expect(t, vendstat("-N 2"), cli.ExitFailed, "no reply")
	clitest.Expect(t, vendstat("-N --m_key_dir "+folder), 0, "fw_version")
	clitest.Expect(t, vendstat("-W 10,1 host1 --m_key_dir "+folder), 0, "wrote bits")
	clitest.Expect(t, vendstat(fmt.Sprintf("-N 2 --vskey %#x", key)), 0, "fw_version")
	wrong := vendstat(fmt.Sprintf("-N 3 -d --vskey %#x --m_key_dir %s", key, folder))
	clitest.Expect(t, wrong, cli.ExitFailed, "no reply")
	if strings.Contains(wrong.Stderr, fmt.Sprintf("%x", key)) || strings.Contains(wrong.Stderr, fmt.Sprint(key)) {
		t.Errorf("the key shows in %s", wrong.Stderr)
	}
}
