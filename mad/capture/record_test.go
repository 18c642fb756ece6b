package capture_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/capture"
	"github.com/go-infiniband/ib/umad"
)

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestFailedWriteSparesTheTraffic(t *testing.T) {
	fab := newFabric(t, sim.NDR(), nil)
	rec := capture.Record(writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC }), fab.Host())
	if got, want := run(t, mad.Config{Host: rec.Host()}, survey), run(t, mad.Config{Host: fab.Host()}, survey); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if err := rec.Close(); !errors.Is(err, syscall.ENOSPC) {
		t.Error(err)
	}
}

func TestStalledWriterSparesTheTrafficAndTheMemory(t *testing.T) {
	stalled := make(chan struct{})
	var file bytes.Buffer
	host := hooked(newFabric(t, sim.NDR(), nil).Host(), func(*umad.Packet) (bool, error) { return false, nil })
	rec := capture.Record(writerFunc(func(b []byte) (int, error) {
		<-stalled
		return file.Write(b)
	}), host)
	conn, err := rec.Host().Open("umad0")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for range 10 {
		if n, err := conn.Send([]umad.Packet{{Data: make([]byte, 8<<20)}}); n != 1 || err != nil {
			t.Fatal(n, err)
		}
	}
	close(stalled)
	if err := rec.Close(); err == nil || !strings.Contains(err.Error(), "behind") || file.Len() > 128<<20 {
		t.Errorf("%d bytes: %v", file.Len(), err)
	}
	if _, err := capture.Read(&file); !errors.Is(err, capture.ErrCutShort) {
		t.Error(err)
	}
}

func TestItWritesBeforeClose(t *testing.T) {
	written := make(chan []byte, 1000)
	rec := capture.Record(writerFunc(func(b []byte) (int, error) {
		written <- bytes.Clone(b)
		return len(b), nil
	}), newFabric(t, sim.NDR(), nil).Host())
	defer rec.Close()
	run(t, mad.Config{Host: rec.Host()}, describe(mad.ToLID(4)))
	for !bytes.Contains(<-written, []byte("host3")) {
		continue
	}
}

func TestCreate(t *testing.T) {
	host, folder := newFabric(t, sim.NDR(), nil).Host(), t.TempDir()
	empty := filepath.Join(folder, "empty")
	if err := os.WriteFile(empty, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{filepath.Join(folder, "new"), empty} {
		rec, err := capture.Create(name, host)
		if err != nil {
			t.Fatal(err)
		}
		if err := rec.Close(); err != nil {
			t.Fatal(err)
		}
		if _, err := capture.Create(name, host); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a second capture in %s: %v", name, err)
		}
		info, err := os.Stat(name)
		if err != nil || info.Size() == 0 || info.Mode() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%v, %v", info, err)
		}
	}
}

func TestSysfsIsAFileSystem(t *testing.T) {
	var file bytes.Buffer
	rec := capture.Record(&file, &umad.Host{Sysfs: fstest.MapFS{"a/b": {Data: []byte("\xff\n")}, "a/c": {}, "d": {}}})
	if err := errors.Join(fstest.TestFS(rec.Host().Sysfs, "a/b", "a/c", "d"), rec.Close()); err != nil {
		t.Fatal(err)
	}
	sysfs := replayHost(t, file.Bytes()).Sysfs
	if data, err := fs.ReadFile(sysfs, "a/b"); string(data) != "\xff\n" || err != nil {
		t.Errorf("%q, %v", data, err)
	}
}

func TestHostWithoutOpenUsesTheDeviceFiles(t *testing.T) {
	host := &umad.Host{Sysfs: fstest.MapFS{
		"class/infiniband_mad/umad99999/ibdev": {Data: []byte("mlx5_3\n")},
		"class/infiniband_mad/umad99999/port":  {Data: []byte("2\n")},
	}}
	rec := capture.Record(io.Discard, host)
	defer rec.Close()
	port := umad.Port{Device: "mlx5_3", Number: 2}
	_, want := host.OpenPort(port)
	_, got := rec.Host().OpenPort(port)
	if runtime.GOOS == "linux" && (!errors.Is(got, fs.ErrNotExist) || got.Error() != want.Error()) {
		t.Errorf("got %v, want %v", got, want)
	}
}
