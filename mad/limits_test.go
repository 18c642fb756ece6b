package mad_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// inFlight queues a request so many times, and returns how many are sent at once.
func inFlight(t *testing.T, h *fakeHost, pp *mad.PortPair, n int, request func(i int) mad.Request) int {
	ctx, cancel := context.WithCancel(t.Context())
	b := pp.Batch(ctx)
	h.take()
	for i := range n {
		b.Go(request(i), func(error) {})
	}
	synctest.Wait()
	sent := len(h.take())
	cancel()
	b.Wait()
	time.Sleep(time.Minute)
	return sent
}

func TestWindowsOfTheOtherClasses(t *testing.T) {
	inBubble(t, silence, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		for name, tt := range map[string]struct {
			request func(i int) mad.Request
			want    int
		}{
			"one port":   {func(int) mad.Request { return mad.Request{To: mad.ToLID(9), Attr: counters()} }, 4},
			"many ports": {func(i int) mad.Request { return mad.Request{To: mad.ToLID(umad.LID(i + 1)), Attr: counters()} }, 64},
			"the SA":     {func(int) mad.Request { return mad.Request{To: mad.ToSM(), Class: mad.ClassSA, Attr: new(mad.Raw)} }, 16},
		} {
			if got := inFlight(t, h, pp, 200, tt.request); got != tt.want {
				t.Errorf("%s: %d in flight, want %d", name, got, tt.want)
			}
		}
	})
}

func TestDeadNodesGiveUpTheirSlotsWithinABound(t *testing.T) {
	inBubble(t, silence, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		b := pp.Batch(t.Context())
		for i := range 1000 {
			b.Go(mad.Request{To: via(1, uint8(i), uint8(i>>8)), Attr: new(mad.NodeInfo)}, func(error) {})
		}
		asked := map[string]bool{}
		for _, tt := range []struct {
			after time.Duration
			want  int
		}{{100 * time.Millisecond, 32}, {100 * time.Millisecond, 64}, {3 * time.Second, 32 + 448}} {
			time.Sleep(tt.after)
			for _, x := range h.take() {
				asked[x.path()] = true
			}
			if len(asked) != tt.want || b.Load() != 1000-(tt.want-32) {
				t.Errorf("%d nodes were asked, want %d; the load is %d", len(asked), tt.want, b.Load())
			}
		}
		b.Wait()
	})
}

func TestLossLeavesAWindowOfFour(t *testing.T) {
	var answer func(*exchange)
	inBubble(t, func(x *exchange) { answer(x) }, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		for range 10 {
			answer = inTurn(silence, succeed)
			must(t, pp.Get(t.Context(), via(1), new(mad.NodeInfo), 0))
		}
		answer = silence
		request := func(i int) mad.Request { return mad.Request{To: via(1, uint8(i)), Attr: new(mad.NodeInfo)} }
		if got := inFlight(t, h, pp, 100, request); got != 4 {
			t.Errorf("%d in flight", got)
		}
	})
}

func TestBusyNodeIsAskedElevenTimes(t *testing.T) {
	inBubble(t, func(x *exchange) { x.fail(1) }, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		wantErr(t, pp.Get(t.Context(), via(1), new(mad.NodeInfo), 0), "busy", mad.StatusBusy)
		if sent := len(h.take()); sent != 11 {
			t.Errorf("sent %d", sent)
		}
	})
}

func TestReplyOnAnotherPlaneIsNotTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := planarizedHost()
		pp := h.open(t, mad.Config{})
		h.answer = func(x *exchange) {
			stray := *x
			stray.conn = h.conns["umad2"]
			stray.reply(nil)
		}
		wantErr(t, pp.Get(t.Context(), via(1, 5), new(mad.NodeInfo), 0), "", mad.ErrTimeout)
	})
}

func TestWriteIsNotRepeatedForANewSubnetManager(t *testing.T) {
	var h *fakeHost
	move := func(*exchange) { h.write("infiniband/mlx5_0/ports/1/sm_lid", "0x7") }
	inBubble(t, inTurn(move, succeed), func(t *testing.T, host *fakeHost, pp *mad.PortPair) {
		h = host
		_, err := pp.Do(t.Context(), mad.Request{To: mad.ToSM(), Class: mad.ClassSA, Method: mad.MethodSet, Attr: new(mad.Raw)})
		wantErr(t, err, "", mad.ErrOutcomeUnknown)
		isRead := func(x *exchange) bool { return mad.Method(x.Data[3]) == mad.MethodGet }
		if sent := len(slices.DeleteFunc(h.take(), isRead)); sent != 1 {
			t.Errorf("sent %d", sent)
		}
	})
}
