package umad

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

// openFIFO opens a file that can be polled, and that receives what it sends.
func openFIFO(t *testing.T) *charDevice {
	t.Helper()
	name := filepath.Join(t.TempDir(), "umad0")
	if err := unix.Mkfifo(name, 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := openFile(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = c.Close() // some tests have closed it
		goleak.VerifyNone(t)
	})
	return c.(*charDevice)
}

func TestFileIsOnNoPoller(t *testing.T) {
	watched := regexp.MustCompile(fmt.Sprintf(`tfd: +%d `, openFIFO(t).file.fd))
	names, err := filepath.Glob("/proc/self/fdinfo/*")
	if len(names) == 0 {
		t.Skip("needs /proc", err)
	}
	for _, name := range names {
		if info, _ := os.ReadFile(name); watched.Match(info) { // the listing's own has gone
			t.Errorf("%s watches the file:\n%s", name, info)
		}
	}
}

func TestRecvWaitsForAPacketOrClose(t *testing.T) {
	d := openFIFO(t)
	got, results := make([]Packet, 1), make(chan error)
	go func() {
		for err := error(nil); err == nil; {
			_, err = d.Recv(got)
			results <- err
		}
	}()
	want := []Packet{{Agent: 3, Data: make([]byte, MADSize)}}
	for range 100 {
		_, err := d.Send(want)
		if err := errors.Join(err, <-results); err != nil {
			t.Fatal(err)
		}
	}
	if err := d.Close(); err != nil {
		t.Error(err)
	}
	if err := <-results; !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Recv: got %v", err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if err := d.Close(); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("a second Close: got %v", err)
	}
}

func TestDescriptorOutlivesACallInProgress(t *testing.T) {
	d := openFIFO(t)
	isOpen := func() bool {
		_, err := unix.FcntlInt(uintptr(d.file.fd), unix.F_GETFD, 0)
		return err == nil
	}
	if err := errors.Join(d.file.lock(true), d.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := d.Recv(make([]Packet, 1)); !errors.Is(err, fs.ErrClosed) || !isOpen() {
		t.Errorf("during the call: Recv gives %v, and open is %v", err, isOpen())
	}
	d.file.unlock()
	goleak.VerifyNone(t)
	if isOpen() {
		t.Error("the descriptor is still open after the call")
	}
}
