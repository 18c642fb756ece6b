package umad_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"testing"

	"github.com/go-infiniband/ib/umad"
)

// forbid makes a folder and all in it, or one file, unreadable.
func (t *tree) forbid(prefix string) *tree {
	for name := range t.files {
		for ; name == prefix || strings.HasPrefix(name, prefix+"/"); name = name[:strings.LastIndexByte(name, '/')] {
			t.broken[name] = syscall.EACCES
		}
	}
	return t
}

func TestUnreadableIsAHoleAndLackingIsNot(t *testing.T) {
	two := func() *tree { return newTree().port("a", 1, 1, 1).port("b", 1, 2, 2) }
	refusing := two()
	refusing.broken[class+"b/ports/1/gids/0"] = syscall.EINVAL
	for name, tc := range map[string]struct {
		tree *tree
		hole string
	}{
		"device":        {two().forbid(class + "b"), "ports of b"},
		"port":          {two().forbid(class + "b/ports/1"), "gids/0 of b port 1"},
		"state":         {two().remove(class + "b/ports/1/state"), "state of b port 1"},
		"no ports":      {two().remove(class + "b/ports"), "ports of b"},
		"umad device":   {two().forbid("class/infiniband_mad/umad1"), "ibdev of umad1"},
		"no GIDs":       {two().remove(class + "b/ports/1/gids"), ""},
		"a refused GID": {refusing, ""},
		"no rate":       {two().set(class+"b/ports/1", values{"rate": "0 GB/sec"}), ""},
	} {
		host := tc.tree.host()
		devices, devicesErr := host.Devices()
		pairs, pairsErr := host.Pairs()
		candidates, candidatesErr := host.Candidates(umad.Selector{})
		if len(devices) != 2 || len(pairs) == 0 || len(candidates) == 0 {
			t.Errorf("%s: got %d devices, %d pairs and %d candidates", name, len(devices), len(pairs), len(candidates))
		}
		for _, err := range []error{devicesErr, pairsErr, candidatesErr} {
			_, partial := errors.AsType[*umad.PartialError](err)
			if tc.hole == "" && err != nil || tc.hole != "" && (!partial || !strings.Contains(err.Error(), tc.hole)) {
				t.Errorf("%s: got %v, want the hole %q", name, err, tc.hole)
			}
		}
	}
}

func TestNoPairTakesThePlaceOfAnUnreadablePort(t *testing.T) {
	two := func(a ...values) *tree { return newTree().port("a", 1, 1, 1, a...).port("b", 1, 2, 2) }
	for _, tc := range []struct {
		name     string
		tree     *tree
		selector umad.Selector
		want     string // the chosen device, or none
	}{
		{"the first device", two().forbid(class + "a"), umad.Selector{}, ""},
		{"its GID", two().forbid(class + "a/ports/1/gids"), umad.Selector{}, ""},
		{"its state", two().forbid(class + "a/ports/1/state"), umad.Selector{}, ""},
		{"its umad device", two().forbid("class/infiniband_mad/umad0"), umad.Selector{}, ""},
		{"its service level", two().forbid(class + "a/ports/1/sm_sl"), umad.Selector{}, "a"},
		{"a later device", two().forbid(class + "b"), umad.Selector{}, "a"},
		{"a later device that may be up", two(down).forbid(class + "b"), umad.Selector{}, ""},
		{"an Ethernet port", two(ethernet).forbid(class + "a/ports/1/gids"), umad.Selector{}, "b"},
		{"another than the named", two().forbid(class + "a"), umad.Selector{Device: "b"}, "b"},
		{"the named", two().forbid(class + "a"), umad.Selector{Device: "a"}, ""},
		{"the first of two ports", two().port("a", 2, 1, 3).forbid(class + "a/ports/1"), umad.Selector{Device: "a"}, ""},
		{"the first SMI device", gb300().forbid(class + "smi1"), umad.Selector{NeedSMI: true}, ""},
		{"the named one's SMI device", gb300().forbid(class + "smi1"), umad.Selector{Device: "mlx5_0", NeedSMI: true}, ""},
		{"the named one's parent", gb300().forbid(class + "mlx5_0"), umad.Selector{Device: "smi1"}, ""},
		{"another SMI device", gb300().forbid(class + "smi0"), umad.Selector{NeedSMI: true}, "mlx5_0"},
		{"one plane", gb300().forbid(class + "smi1/ports/3"), umad.Selector{Device: "mlx5_0"}, ""},
	} {
		host := tc.tree.host()
		host.Open = func(string) (umad.Conn, error) { return idleConn{}, nil }
		pair, err := host.Pair(tc.selector)
		if pair.GSI.Device != tc.want || errors.Is(err, fs.ErrPermission) != (tc.want == "") || errors.Is(err, umad.ErrPartial) {
			t.Errorf("%s is unreadable: got %q, %v; want %q", tc.name, pair.GSI.Device, err, tc.want)
		}
	}
}

func TestMissingCounterIsNoZero(t *testing.T) {
	port := umad.Port{Device: "a", Number: 1}
	for _, tree := range []*tree{newTree().port("a", 1, 1, 1), newTree().port("a", 1, 1, 1).remove(class + "a/ports/1/counters")} {
		counters, err := tree.host().Counters(port)
		for _, name := range []string{"symbol_error", "port_xmit_bytes"} {
			if c := counters[name]; c.Present || !errors.Is(c.Err, fs.ErrNotExist) || err != nil {
				t.Errorf("%s is %+v, %v", name, c, err)
			}
		}
		if text, _ := json.Marshal(counters["misspelt"]); string(text) != `{"Count":null}` {
			t.Errorf("a name that is no counter gives %s", text)
		}
	}
	counters, err := newTree().port("a", 1, 1, 1).forbid(class + "a/ports/1/counters/link_downed").host().Counters(port)
	if !errors.Is(err, umad.ErrPartial) || !errors.Is(err, fs.ErrPermission) || counters["link_downed"].Present {
		t.Errorf("an unreadable counter is %+v, %v", counters["link_downed"], err)
	}
}

func TestTextFromSysfsIsSafeToPrint(t *testing.T) {
	const raw = "a\x1b[2J\xff"
	tree := newTree().port("a", 1, 1, 1, values{"link_layer": raw, "rate": "10 Gb/sec (4X " + raw + ")"})
	tree.set(class+"a", values{"node_desc": raw, "fw_ver": raw, "hca_type": raw, "hw_rev": raw, "board_id": raw})
	d, err := tree.host().Device("a")
	shown := fmt.Sprint(d, d.Ports[0].LinkLayer, d.Ports[0].Rate, err)
	if strings.Contains(shown, "\x1b") || d.Description != `a\x1b[2J\xff` || d.RawDescription() != raw {
		t.Errorf("got %q", shown)
	}
}
