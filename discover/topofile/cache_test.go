package topofile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/google/go-cmp/cmp"
)

// records returns the records of ibnetdiscover's text, or the lines of --ports,
// in an order that does not depend on the scan, and without the date.
func records(text string) []string {
	gap := "\n"
	if _, rest, ok := strings.Cut(text, "\n#\n# Initiated"); ok {
		text, gap = rest, "\n\n"
	}
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(text), gap))
}

func saveFile(t *testing.T, name, content string) string {
	t.Helper()
	name = filepath.Join(t.TempDir(), name)
	if err := topofile.Save(name, writing(content, nil)); err != nil {
		t.Fatal(err)
	}
	return name
}

func succeeded(t *testing.T, r testenv.Result) string {
	t.Helper()
	if r.Status != 0 {
		t.Fatalf("exit status %d: %s", r.Status, r.Stderr)
	}
	return r.Stdout
}

func TestCacheKeepsWhatTextKnows(t *testing.T) {
	want := read(t, strings.ReplaceAll(fixture("fabric.txt"), "FDR10", "FDR"))
	if diff := diffFabrics(want, read(t, written(t, topofile.WriteCache, want))); diff != "" {
		t.Error(diff)
	}
}

func TestCacheHoldsNoKey(t *testing.T) {
	f := read(t, fixture("fabric.txt"))
	const key, prefix = "\x11\x22\x33\x44\x55\x66\x77\x88", "\xfe\x80\x00\x00\x00\x00\x12\x34"
	f.Origin.Info.MKey, f.Origin.Info.GIDPrefix = 0x1122334455667788, 0xfe80000000001234
	file := written(t, topofile.WriteCache, f)
	if strings.Contains(file, key) {
		t.Error("the cache holds the M_Key")
	}
	// rdma-core does store the key, just before the GID prefix.
	at := strings.Index(file, prefix)
	if got := read(t, file[:at-len(key)]+key+file[at:]).Origin.Info; got.MKey != 0 || got.GIDPrefix != 0xfe80000000001234 {
		t.Errorf("got key %#x and prefix %#x", uint64(got.MKey), got.GIDPrefix)
	}
}

func TestCacheRefusesWhatItCannotHold(t *testing.T) {
	text := fixture("fabric.txt")
	for reason, f := range map[string]*discover.Fabric{
		"no nodes":       new(discover.Builder).Fabric(nil),
		"same port GUID": read(t, strings.ReplaceAll(text, "2c90300000301", "2c90300000101")),
		"longer than 64": read(t, strings.ReplaceAll(text, "node1", strings.Repeat("n", 64))),
		"more than 255":  read(t, strings.ReplaceAll(text, "Switch\t8", "Switch\t255")),
	} {
		var b bytes.Buffer
		if err := topofile.WriteCache(&b, f); err == nil || !strings.Contains(err.Error(), reason) || b.Len() > 0 {
			t.Errorf("got %v and %d bytes, want %q and none", err, b.Len(), reason)
		}
	}
}

func TestDamagedCache(t *testing.T) {
	file := written(t, topofile.WriteCache, read(t, fixture("fabric.txt")))
	if _, err := topofile.Read(strings.NewReader(file[:4] + "\x02" + file[5:])); !errors.Is(err, topofile.ErrFormat) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a later version: got %v", err)
	}
	// The last byte is the peer's number of the router's port.
	f, err := topofile.Read(strings.NewReader(file[:len(file)-1] + "\x09"))
	wantProblems(t, err, map[int]string{0: "which the cache lacks"})
	if diff := cmp.Diff(fixtureLinks[:4], links(f)); diff != "" {
		t.Error(diff)
	}
}

// rdma-core 65 prints from our cache just what we print, in the same order.
// Unlike ibsim, a cache can hold XDR, planes and hosts that are back to back.
func TestRDMACoreReadsOurCache(t *testing.T) {
	socket := testenv.StartIbsim(t, testenv.FatTree{Leaves: 1, Spines: 1, HostsPerLeaf: 1}.String()).Name
	date := regexp.MustCompile(`generated on .*`)
	unseenPorts := regexp.MustCompile(`# (Scan|Ports): .*\n`) // a rack has only the ports that it cables
	r := rack{planes: 2}
	origin := r.cable("caf\xc3\xa9 \x1b", "sw0", "1xXDR")
	r.cable("caf\xc3\xa9 \x1b", "sw1", "1xNDR")
	r.cable(strings.Repeat("x", 64), "back", "8xEDR")
	r.cable("sw0", "xsigo host", "4xSDR").Peer.GUID = 0x0013970200000001
	r.cable("sw0", "xsigo target", "4xQDR").Peer.GUID = 0x0013970300000001
	text := read(t, strings.ReplaceAll(fixture("fabric.txt"), "FDR10", "FDR"))
	for _, f := range []*discover.Fabric{text, r.b.Fabric(origin)} {
		cache := saveFile(t, "cache", written(t, topofile.WriteCache, f))
		names := topofile.NameMap{leaf: "mapped leaf", host: "mapped host"}
		nameMap := saveFile(t, "names", fmt.Sprintf("%v \"mapped leaf\"\n%v \"mapped host\"\n", leaf, host))
		for flags, c := range map[string]struct {
			write func(io.Writer, *discover.Fabric, *topofile.TextOptions) error
			opts  *topofile.TextOptions
		}{
			"":                              {topofile.WriteText, nil},
			"-p":                            {topofile.WritePorts, nil},
			"-f --node-name-map " + nameMap: {topofile.WriteText, &topofile.TextOptions{Full: true, Names: names}},
			"-p --node-name-map " + nameMap: {topofile.WritePorts, &topofile.TextOptions{Names: names}},
		} {
			want := succeeded(t, testenv.RunC(t, socket, "ibnetdiscover --load-cache "+cache+" "+flags))
			got := written(t, func(w io.Writer, f *discover.Fabric) error { return c.write(w, f, c.opts) }, f)
			got = unseenPorts.ReplaceAllString(got, "")
			if diff := cmp.Diff(date.ReplaceAllString(want, ""), date.ReplaceAllString(got, "")); diff != "" {
				t.Errorf("ibnetdiscover %s (-C +Go):\n%s", flags, diff)
			}
		}
	}
}

func TestSwapFilesWithRDMACore(t *testing.T) {
	subnet := testenv.StartSubnet(t, testenv.FatTree{Leaves: 2, Spines: 2, HostsPerLeaf: 2}.String(), "-l", "1")
	c := func(command string) string { return succeeded(t, subnet.C(t, command)) }
	theirs := filepath.Join(t.TempDir(), "theirs")
	text := c("ibnetdiscover --cache " + theirs)
	f := read(t, string(must(os.ReadFile(theirs))))
	if !f.Origin.Known.Has(discover.KnownPortInfo) || !f.Origin.Peer.Node.Known.Has(discover.KnownNodeInfo|discover.KnownSwitchInfo) {
		t.Error("the attributes of rdma-core's cache are not known whole")
	}
	full := func(w io.Writer, f *discover.Fabric) error {
		return topofile.WriteText(w, f, &topofile.TextOptions{Full: true})
	}
	for flag, write := range map[string]writer{"": writeText, "-f": full, "-p": writePorts} {
		want := c("ibnetdiscover " + flag)
		for source, f := range map[string]*discover.Fabric{"cache": f, "text": read(t, want)} {
			if diff := cmp.Diff(records(want), records(written(t, write, f))); diff != "" {
				t.Errorf("ibnetdiscover %s from its %s (-C +Go):\n%s", flag, source, diff)
			}
		}
	}
	if diff := diffFabrics(read(t, text), read(t, c("ibnetdiscover -g -s -m"))); diff != "" {
		t.Errorf("with grouping and progress:\n%s", diff)
	}

	ours := saveFile(t, "ours", written(t, topofile.WriteCache, f))
	if diff := cmp.Diff(records(c("iblinkinfo -l -p")), records(c("iblinkinfo -l -p --load-cache "+ours))); diff != "" {
		t.Errorf("iblinkinfo (-live +our cache):\n%s", diff)
	}
	diff := "ibnetdiscover --diffcheck sw,ca,port,lid,nodedesc --diff " + ours
	if out := c(diff); out != "" {
		t.Errorf("rdma-core finds differences from our cache:\n%s", out)
	}
	subnet.Console(t, `Unlink "leaf1"[1]`)
	if out := c(diff); !strings.Contains(out, "< Ca\t1") {
		t.Errorf("rdma-core misses a lost host:\n%s", out)
	}
}

func FuzzReadCache(f *testing.F) {
	f.Add(written(f, topofile.WriteCache, version1()))
	f.Fuzz(fuzzRead)
}
