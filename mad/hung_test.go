package mad_test

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/mad"
)

func isLocal(x *exchange) bool { return x.Data[1] == 0x81 && x.Data[7] == 0 }

func TestHungFirmwareHoldsUpNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, firmware := planarizedHost(), make(chan struct{})
		defer close(firmware)
		h.answer = func(x *exchange) {
			if isLocal(x) {
				<-firmware // inside the write, as in the kernel
			}
			x.reply(nil)
		}
		pp := h.open(t, mad.Config{})
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantErr(t, pp.Get(ctx, via().OnPlane(2), new(mad.NodeInfo), 0), "", context.DeadlineExceeded)
		must(t, pp.Get(t.Context(), via(2, 1), new(mad.NodeInfo), 0))
		must(t, pp.Get(t.Context(), mad.ToLID(9), counters(), 0))
		if took := time.Since(start); took != time.Second {
			t.Errorf("a deadline of a second and two other requests took %v", took)
		}

		wantErr(t, pp.Set(t.Context(), via().OnPlane(2), new(mad.PortInfo), 0), "", mad.ErrTimeout)
		start = time.Now()
		must(t, pp.Close())
		if took := time.Since(start); took > time.Second {
			t.Errorf("Close took %v", took)
		}
		wantErr(t, pp.Get(t.Context(), via(2, 1), new(mad.NodeInfo), 0), "", fs.ErrClosed)
	})
}

func TestWriteThatWasGivenUpIsNotSentWhenTheFirmwareRecovers(t *testing.T) {
	firmware := func(x *exchange) { time.Sleep(time.Minute) }
	inBubble(t, inTurn(firmware, succeed), func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		wantErr(t, pp.Get(t.Context(), via(), new(mad.NodeInfo), 0), "", mad.ErrTimeout)
		wantErr(t, pp.Set(t.Context(), via(), new(mad.PortInfo), 0), "", mad.ErrTimeout)
		time.Sleep(2 * time.Minute)
		if sent := len(h.take()); sent != 1 {
			t.Errorf("%d MADs were written", sent)
		}
	})
}

func TestHungSysfsOutlastsNoDeadline(t *testing.T) {
	inBubble(t, succeed, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		firmware := make(chan struct{})
		defer close(firmware)
		h.hung.Store(&firmware)
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		wantErr(t, pp.Get(ctx, mad.ToLID(9), counters(), 0), "", context.DeadlineExceeded)
		if took := time.Since(start); took != 100*time.Millisecond {
			t.Errorf("the request took %v", took)
		}
		wantErr(t, pp.Get(t.Context(), mad.ToLID(9), counters(), 0), "has its firmware hung?")
		if lid, took := pp.Local().LID, time.Since(start); lid != localLID || took > 3*time.Second {
			t.Errorf("LID %v after %v", lid, took)
		}
	})
}

func TestLongTimeoutWaitsForSlowSysfs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, firmware := planarizedHost(), make(chan struct{})
		h.answer = succeed
		pp := h.open(t, mad.Config{Timeout: time.Minute})
		h.hung.Store(&firmware)
		time.AfterFunc(10*time.Second, func() { close(firmware) })
		must(t, pp.Get(t.Context(), mad.ToLID(9), counters(), 0))
	})
}

func TestLocalRefusalIsExplained(t *testing.T) {
	h := classicHost()
	h.refuse = func(x *exchange) error { return syscall.EINVAL }
	err := h.open(t, mad.Config{}).Get(t.Context(), via(), new(mad.NodeInfo), 0)
	wantErr(t, err, "M_Key", mad.ErrLocalRefusal, syscall.EINVAL)
	if op, _ := errors.AsType[*mad.OpError](err); op.Device != "mlx5_0" || op.Attempts != 0 {
		t.Errorf("%+v", *op)
	}
}
