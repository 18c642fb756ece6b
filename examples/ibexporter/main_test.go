package main

import (
	"context"
	"encoding/binary"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

var complete = samples{"up": 1, "poll_complete": 1, "slow_poll_complete": 1}

func TestHelp(t *testing.T) { clitest.TryHelp(t, run, "ibexporter", "--listen", "127.0.0.1:0") }

func TestErrorsNameTheFlagAndNoKey(t *testing.T) {
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	const key = "0x5ec2e75ec2e7"
	none := filepath.Join(t.TempDir(), "none")
	for status, lines := range map[int][]string{
		cli.ExitUsage: {
			"--interval 0s", "--interval 60", "--interval " + key, "--slow-interval -1m", "--port 300", "--port " + key,
			"--pkey 0x8000", "--pkey " + key, "--listen 9315", "--listen=", "--listen " + key, "--device=", "--sim=",
			"--smkey " + key + "z", "--vskey " + key + "z", "--m_key " + key + "z", "--nonsense=" + key,
		},
		cli.ExitFailed: {
			"--sim hdr", "--sim ibsim:" + testenv.SocketName(), "--device mlx5_9", "--port 7", "--plane 7", "--pkey 0x8005",
			"--node-name-map " + none, "--m_key_dir " + none, "--config " + none, "--listen " + taken.Addr().String(),
		},
	} {
		for _, line := range lines {
			got := clitest.Run(t, run, "ibexporter --sim xdr --listen 127.0.0.1:0 "+line)
			clitest.Expect(t, got, status, line[:strings.IndexAny(line, " =")])
			if strings.Contains(got.Stderr, key[2:]) {
				t.Errorf("%s shows the key: %s", line, got.Stderr)
			}
		}
	}
	clitest.Expect(t, clitest.Run(t, run, "ibexporter --listen 127.0.0.1:0"), cli.ExitFailed, "--sim xdr")
}

func TestKeysOfTheFlagsAreSentAndNotShown(t *testing.T) {
	const saKey = 0x5ec2e75ec2e7
	for _, args := range [][]string{{"--smkey", "0x5ec2e75ec2e7"}, {"--config", writeFile(t, "sa_key=0x5ec2e75ec2e7\n")}} {
		simulate(t, sim.NDR(), func(r *rig) {
			var sent atomic.Bool
			r.SetSAKey(saKey)
			r.Inject(sim.Rule{Class: mad.ClassSA, Match: func(m mad.Message) bool {
				sent.CompareAndSwap(false, binary.BigEndian.Uint64(m[36:]) == saKey)
				return false
			}})
			r.SetClassKeys()
			r.start(append(args, "--debug", "--vskey", "0x5ec2e75ec2e8")...)
			r.expect(0, samples{"poll_complete": 1, "traps_subscribed": 1, "slow_poll_complete": 0})
			if log := r.log.String(); !sent.Load() || !strings.Contains(log, "the slow poll is incomplete") || strings.Contains(log, "5ec2e7") {
				t.Errorf("the SA's key was sent: %v; the log:\n%s", sent.Load(), log)
			}
		})
	}
}

func TestNewKeysAreRead(t *testing.T) {
	simulate(t, planarized, func(r *rig) {
		folder := filepath.Join(t.TempDir(), "keys")
		save := func() {
			_ = os.RemoveAll(folder) // else CopyFS fails
			if err := os.CopyFS(folder, r.KeyFiles()); err != nil {
				r.t.Fatal(err)
			}
		}
		r.SetMKeys(2)
		save()
		r.start("--m_key_dir", folder)
		r.expect(0, complete)

		r.Node("leaf1").Port(0).SetMKey(77, 2)
		r.expect(aPoll, samples{"up": 1, "poll_complete": 0})
		save()
		r.expect(aPoll, complete)

		r.SetClassKeys()
		r.expect(aSlowPoll, samples{"poll_complete": 1, "slow_poll_complete": 0})
		save()
		r.expect(aPoll, complete)
	})
}

func TestPartition(t *testing.T) {
	for args, want := range map[string]float64{"--json": 0, "--pkey=0x8005": 1} {
		simulate(t, sim.NDR(), func(r *rig) {
			for n := range r.Nodes() {
				port := n.Port(1)
				if n.Info().NodeType == umad.NodeSwitch {
					port = n.Port(0)
				}
				port.SetPKeys(umad.DefaultPKey, 0x8005)
			}
			r.Node("host3").Port(1).SetPKeys(0x8005)
			r.start(args)
			r.expect(0, samples{"up": 1, "poll_complete": want})
		})
	}
}

func TestSimulatesAFile(t *testing.T) {
	fab, _ := sim.Open(t, planarized)
	var text strings.Builder
	if err := topofile.WriteText(&text, fab.Topology(), nil); err != nil {
		t.Fatal(err)
	}
	serve(t, nil, samples{"poll_complete": 1, of("plane_up", fab.Node("host3"), "4"): 1}, "--sim", writeFile(t, text.String()))
}

func TestOnIbsimWithOpenSM(t *testing.T) {
	fabric := testenv.StartSubnet(t, testenv.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 2}.String())
	leaf, sm := umad.GUID(testenv.LeafGUID(1)).String(), umad.GUID(testenv.HostGUID(0)).String()
	want := samples{"poll_complete": 1, "port_state " + leaf + " 1": 4, "port_symbol_errors_total " + leaf + " 1": 0, "sm_state " + sm + " 1": 3}
	serve(t, nil, want, "--sim", "ibsim:"+fabric.Name)
}

func TestCaptureAndReplay(t *testing.T) {
	file := filepath.Join(t.TempDir(), "capture")
	for _, args := range [][]string{{"--sim", "ndr", "--capture", file}, {"--sim", file}} {
		_, stop := serve(t, nil, complete, args...)
		stop()
	}
	info, err := os.Stat(file)
	if err == nil {
		err = os.Truncate(file, info.Size()-1)
	}
	if err != nil {
		t.Fatal(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	clitest.Expect(t, clitest.RunArgs(ended, nil, run, "ibexporter", "--sim", file, "--listen", "127.0.0.1:0"), cli.ExitPartial)
}
