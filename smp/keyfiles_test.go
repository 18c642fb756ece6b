package smp_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

func keyFiles(keys, neighbors string) fstest.MapFS {
	return fstest.MapFS{"guid2mkey": {Data: []byte(keys)}, "neighbors": {Data: []byte(neighbors)}}
}

func TestProtectedFabric(t *testing.T) {
	for _, tree := range []sim.FatTree{sim.XDR(), sim.NDR()} {
		fab, bare := open(t, tree)
		fab.SetMKeys(2)
		fab.Origin().Port(1).SetMKey(0, 0)
		found, err := discover.Scan(t.Context(), bare, nil)
		if !errors.As(err, new(*discover.PartialError)) || !strings.Contains(err.Error(), "M_Key") || found.Len() != 1 {
			t.Errorf("without keys: %v", err)
		}

		fab.SetMKeys(2)
		keys, err := smp.ReadKeyFiles(fab.KeyFiles())
		check(t, err)
		c := smp.New(fab.Origin().Open(t, &mad.Config{MKeys: keys}))
		fab.ResetCounts()
		found, err = discover.Scan(t.Context(), c, nil)
		check(t, err)
		if changes := discover.Diff(fab.Topology(), found); len(changes) > 0 {
			t.Errorf("with keys: %v", changes)
		}
		_, err = c.UpdatePort(t.Context(), mad.ToGUID(fab.Node("host3").Port(1).GUID()), 1, func(*smp.Port) error { return nil })
		check(t, err)
		key := keys.Keys[fab.Node("host3").Port(1).GUID()]
		if key == 0 || fab.Node("host3").Port(1).Info().MKey != key || fab.Counts().Timeouts != 0 {
			t.Errorf("the update changed the key, or a key was wrong: %+v", fab.Counts())
		}
		if text := fmt.Sprintf("%v %+v %#v", keys, keys, keys); strings.Contains(text, fmt.Sprint(uint64(key))) || strings.Contains(text, fmt.Sprintf("%x", uint64(key))) {
			t.Error("printing the keys shows them")
		}
	}
}

func TestKeyFilesAsSaved(t *testing.T) {
	got, err := smp.ReadKeyFiles(keyFiles("\ufeff0x0a 0x1F\r\n\r\n# spare\r\t0x0b\t32\n", "0x0a:1 0x0b:200\n\n"))
	check(t, err)
	a, b := smp.LinkEnd{GUID: 0xa, Port: 1}, smp.LinkEnd{GUID: 0xb, Port: 200}
	want := &smp.PortKeys{Keys: map[umad.GUID]mad.Key{0xa: 31, 0xb: 32}, Neighbors: map[smp.LinkEnd]smp.LinkEnd{a: b, b: a}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	for want, files := range map[string]fstest.MapFS{
		"guid2mkey: line 2: want a port GUID": keyFiles("\n0x0a 0xdeadbeefz\n", ""),
		"line 2: an earlier line":             keyFiles("0x0a 0xdeadbeef\n0x0a 1\n", ""),
		"want two words":                      keyFiles("0xdeadbeef", ""),
		"as UTF-8 text":                       keyFiles("0\x00x\x00", ""),
		"neighbors: line 1: want two ends":    keyFiles("", "0x0a 0xdeadbeef\n"),
		"open neighbors":                      {"guid2mkey": {}},
		"too large":                           {"guid2mkey": {Data: make([]byte, 64<<20+1)}},
	} {
		if _, err := smp.ReadKeyFiles(files); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "dead") {
			t.Errorf("got %v, want %q and no key", err, want)
		}
	}
}

func TestClassKeyFiles(t *testing.T) {
	got, err := smp.ReadClassKeys(fstest.MapFS{"guid2cckey": {Data: []byte("0x0a 0x1F\n\n")}})
	check(t, err)
	if diff := cmp.Diff(map[mad.Class]mad.KeyTable{mad.ClassCC: {Ports: map[umad.GUID]mad.Key{0xa: 31}}}, got); diff != "" {
		t.Error(diff)
	}
	for _, name := range []string{"guid2vskey", "guid2cckey"} {
		for _, text := range []string{"0x0a 0xdeadbeef", "0x0a 0xdeadbeefz\n", "0xdeadbeef\n"} {
			_, err := smp.ReadClassKeys(fstest.MapFS{name: {Data: []byte(text)}})
			if err == nil || !strings.Contains(err.Error(), name+": line 1") || strings.Contains(err.Error(), "dead") {
				t.Errorf("%q: got %v, want a line and no key", text, err)
			}
		}
	}
	if _, err := smp.ReadClassKeys(os.DirFS(t.TempDir() + "/missing")); err == nil {
		t.Error("a folder that does not exist was read")
	}
}

func TestCutKeyFilesGiveNoWrongValue(t *testing.T) {
	const keys = "0x000000000000000a 0xdeadbeefdeadbeef\n\n0x000000000000000b 0xdeadbeefdeadbeef\n\n"
	const neighbors = "0x000000000000000a:1 0x000000000000000b:127\n\n"
	whole, err := smp.ReadKeyFiles(keyFiles(keys, neighbors))
	check(t, err)
	var cuts []fstest.MapFS
	for n := range len(keys) {
		cuts = append(cuts, keyFiles(keys[:n], neighbors), keyFiles(keys, neighbors[:min(n, len(neighbors))]))
		if n > len(keys)/2 {
			cuts = append(cuts, keyFiles(keys[:n]+"\n", neighbors)) // as an editor saves it
		}
	}
	for _, files := range cuts {
		got, err := smp.ReadKeyFiles(files)
		if err != nil {
			if !strings.Contains(err.Error(), ": line ") || strings.Contains(err.Error(), "dead") {
				t.Errorf("got %v, want a line and no key", err)
			}
			continue
		}
		for guid, key := range got.Keys {
			if key != whole.Keys[guid] {
				t.Errorf("%q gives a wrong key", files["guid2mkey"].Data)
			}
		}
		for from, to := range got.Neighbors {
			if to != whole.Neighbors[from] {
				t.Errorf("%q gives a wrong link", files["neighbors"].Data)
			}
		}
	}
}

func TestKeyFilesOfOpenSM(t *testing.T) {
	subnet := testenv.StartSubnet(t, testenv.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 1}.String())
	far := umad.GUID(testenv.HostGUID(1) + 1)
	keys := new(smp.PortKeys)
	for try := 0; len(keys.Keys) < 5 || len(keys.Neighbors) < 8; try++ {
		// OpenSM saves the files a moment after the subnet is up.
		time.Sleep(20 * time.Millisecond)
		read, err := smp.ReadKeyFiles(os.DirFS(subnet.CacheDir()))
		if err == nil {
			keys = read
		}
		if try == 1000 {
			t.Fatalf("the files hold %+v, %v", keys, err)
		}
	}
	if _, ok := keys.Keys[far]; !ok {
		t.Errorf("the far host is not among %v", keys.Keys)
	}
	keys.Keys[far] = 7 // ibsim keeps no key, so OpenSM has saved zeros
	from := &umad.Port{GUID: umad.GUID(testenv.HostGUID(0) + 1)}
	if keys.MKey(from, mad.ToPath(mad.NewPath(1, 2, 2, 1))) != 7 {
		t.Errorf("the route does not lead to the far host through %v", keys.Neighbors)
	}
}

func FuzzReadKeyFiles(f *testing.F) {
	f.Add("0x0a 0x1\n\n", "0x0a:1 0x0b:2\n")
	f.Fuzz(func(t *testing.T, keys, neighbors string) {
		got, err := smp.ReadKeyFiles(keyFiles(keys, neighbors))
		if err != nil {
			return
		}
		for _, end := range got.Neighbors {
			if _, ok := got.Neighbors[end]; !ok {
				t.Errorf("%v has no way back", end)
			}
		}
	})
}
