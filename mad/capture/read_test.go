package capture_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/capture"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/umad"
)

// pinned returns a capture of version 1. It must never be written again.
func pinned(t testing.TB) []byte {
	file, err := os.ReadFile("testdata/v1.pcapng")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// sample sends one request of each kind. It speaks to the file itself, so that
// the pinned capture does not depend on what the engine chooses to send.
func sample(host *umad.Host) string {
	conn, err := host.Open("umad0")
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	lid, err := fs.ReadFile(host.Sysfs, "class/infiniband/mlx5_0/ports/1/sm_lid")
	_, missing := fs.Stat(host.Sysfs, "class/infiniband/mlx5_9")
	out := fmt.Sprintf("%q %v %t\n", lid, err, errors.Is(missing, fs.ErrNotExist))
	for i, r := range []struct {
		class, version uint8
		method         mad.Method
		attr           mad.AttrID
		to             umad.Address
		bytes          map[int]byte
	}{
		{0x81, 1, mad.MethodGet, 0x10, umad.Address{LID: umad.PermissiveLID}, map[int]byte{7: 2, 32: 255, 33: 255, 34: 255, 35: 255, 129: 1, 130: 2}},
		{0x01, 1, mad.MethodGet, 0x11, umad.Address{LID: 4}, nil},
		{0x04, 1, mad.MethodGet, 0x12, umad.Address{LID: 3, QP: 1, SL: 2}, map[int]byte{65: 1}},
		{0x03, 2, mad.MethodGetTable, 0x11, umad.Address{LID: 1, QP: 1}, nil},
		{0x04, 1, mad.MethodGet, 0x12, umad.Address{LID: 99, QP: 1}, nil},
		{0x04, 1, mad.MethodGet, 0x12, umad.Address{LID: 3, QP: 1, GRH: umad.GRH{GIDIndex: 200, HopLimit: 1}}, nil},
	} {
		agent, _ := conn.Register(umad.Agent{QP: r.to.QP, Class: r.class, ClassVersion: r.version, RMPP: r.class == 0x03})
		packets := []umad.Packet{{Agent: agent, Addr: r.to, Timeout: time.Second, Data: make([]byte, umad.MADSize)}}
		p := &packets[0]
		(&mad.Header{BaseVersion: 1, ClassID: r.class, ClassVersion: r.version, Method: r.method, TID: uint64(i), AttrID: r.attr}).Encode(p.Data)
		for at, b := range r.bytes {
			p.Data[at] = b
		}
		_, err := conn.Send(packets)
		if err == nil {
			_, err = conn.Recv(packets)
		}
		if err != nil {
			out += fmt.Sprintln(err, errors.Is(err, syscall.EINVAL))
		} else {
			out += fmt.Sprintf("%v from %d, timed out %t, %08x\n", mad.Message(p.Data), p.Addr.LID, p.TimedOut, crc32.ChecksumIEEE(p.Data[mad.HeaderSize:]))
		}
	}
	return out
}

func recordSample(t *testing.T) (out string, file []byte) {
	fab := newFabric(t, sim.NDR(), nil)
	fab.Node("host2").Port(1).SetCounter(perf.SymbolErrors, 77)
	var b bytes.Buffer
	rec := capture.Record(&b, fab.Host())
	out = sample(rec.Host())
	if err := rec.Close(); err != nil {
		t.Fatal(err)
	}
	return out, b.Bytes()
}

func TestVersion1(t *testing.T) {
	want, err := os.ReadFile("testdata/v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), sample(replayHost(t, pinned(t)))); diff != "" {
		t.Error(diff)
	}
	out, file := recordSample(t)
	if diff := cmp.Diff(out, sample(replayHost(t, file))); diff != "" {
		t.Error(diff)
	}
}

func TestBadFiles(t *testing.T) {
	good := pinned(t)
	edit := func(from, to string) []byte { return bytes.Replace(good, []byte(from), []byte(to), 1) }
	section := good[:binary.LittleEndian.Uint32(good[4:])]
	for want, file := range map[string][]byte{
		"before the end of a capture's header": good[:60],
		"not a capture":                        []byte("Switch 36 \"S-0002c90300000001\"\n"),
		"another program has rewritten":        slices.Concat(section, section),
		"has version 2":                        edit(`"version":1`, `"version":2`),
		"claims 4294967292 bytes":              slices.Concat(section, []byte("\x06\x00\x00\x00\xfc\xff\xff\xff")),
		"never opened":                         edit(`"conn":1`, `"conn":2`),
		`of kind "dear"`:                       edit(`"read"`, `"dear"`),
		"goes on after its end":                slices.Concat(good, good),
	} {
		if r, err := capture.Read(bytes.NewReader(file)); r != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	huge, err := fstest.MapFS{"f": {Data: good}}.Open("f")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := capture.Read(hugeFile{File: huge}); err == nil || !strings.Contains(err.Error(), "at most 4 GiB") {
		t.Error(err)
	}
}

type hugeFile struct {
	fs.File
	fs.FileInfo
}

func (f hugeFile) Stat() (fs.FileInfo, error) { return f, nil }
func (hugeFile) Size() int64                  { return capture.MaxSize + 1 }

func FuzzRead(f *testing.F) {
	f.Add(pinned(f))
	_, file := record(f, mad.Config{Host: newFabric(f, sim.FatTree{Leaves: 1, HostsPerLeaf: 2}, nil).Host()}, survey)
	f.Add(file)
	f.Fuzz(func(t *testing.T, file []byte) {
		r, err := capture.Read(bytes.NewReader(file))
		if (r != nil) != (err == nil || errors.Is(err, mad.ErrPartial)) {
			t.Fatalf("%v with %v", r, err)
		}
		if r != nil {
			synctest.Test(t, func(t *testing.T) { run(t, mad.Config{Host: r.Host()}, survey) })
		}
	})
}

func TestTsharkDissects(t *testing.T) {
	tshark := testenv.Program(t, "tshark")
	_, file := recordSample(t)
	name := filepath.Join(t.TempDir(), "sample.pcapng")
	if err := os.WriteFile(name, file, 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), testenv.Program(t, "editcap"), name, name+".copy").CombinedOutput(); err != nil {
		t.Errorf("editcap: %v\n%s", err, out)
	}
	args := []string{"-r", name, "-T", "fields", "-e", "_ws.malformed", "-e", "frame.interface_name"}
	for _, field := range strings.Fields(`lrh.vl lrh.sl lrh.slid lrh.dlid bth.destqp mad.mgmtclass mad.method smpdirected.hopcount
		nodedescription.nodestring nodeinfo.nodeguid portcounters.symbolerrorcounter rmpp.segmentnumber rmpp.payloadlength`) {
		args = append(args, "-e", "infiniband."+field)
	}
	out, err := exec.CommandContext(t.Context(), tshark, args...).Output()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(string(out)) {
		got = append(got, strings.Join(strings.Fields(line), " "))
	}
	want := []string{
		"umad0 0x0f 0 65535 65535 0x000000 0x81 0x01 0x02",
		"umad0 0x0f 0 65535 65535 0x000000 0x81 0x81 0x02 host1 mlx5_0",
		"umad0 0x0f 0 0 4 0x000000 0x01 0x01 0x0000000000000000",
		"umad0 0x0f 0 4 0 0x000000 0x01 0x81 0x0002c90300100006",
		"umad0 0x00 2 0 3 0x000001 0x04 0x01 0",
		"umad0 0x00 2 3 0 0x000001 0x04 0x81 77",
		"umad0 0x00 0 0 1 0x000001 0x03 0x12 0x0000000000000000",
		// Eight records of 112 bytes. Wireshark reads each segment as if a record began there.
		"umad0 0x00 0 1 0 0x000001 0x03 0x92 leaf0 0x0002c90300800000 0x00000001 0x000003e4",
		"umad0 0x00 0 1 0 0x000001 0x03 0x92 0x0000000000000000 0x00000002 0x00000000",
		"umad0 0x00 0 1 0 0x000001 0x03 0x92 0x0000000000000000 0x00000003 0x00000000",
		"umad0 0x00 0 1 0 0x000001 0x03 0x92 0x0000000000000000 0x00000004 0x00000000",
		"umad0 0x00 0 1 0 0x000001 0x03 0x92 0x0080102100000000 0x00000005 0x00000074",
		"umad0 0x00 0 0 99 0x000001 0x04 0x01 0",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
