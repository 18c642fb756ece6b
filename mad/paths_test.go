package mad_test

import (
	"context"
	"encoding/binary"
	"errors"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// withPaths answers a PathRecord for LID n with the GUID 0xa00+n and partition 3,
// and passes on all else.
func withPaths(others func(*exchange)) func(*exchange) {
	return func(x *exchange) {
		if x.attr() != 0x35 {
			others(x)
			return
		}
		x.reply(func(m []byte) []byte {
			record := m[56:]
			binary.BigEndian.PutUint64(record[16:], 0xa00+uint64(record[41]))
			binary.BigEndian.PutUint16(record[50:], 0x8003)
			return m
		})
	}
}

func TestPortThatRequiresAGRH(t *testing.T) {
	h := classicHost()
	h.answer = withPaths(succeed)
	h.refuse = func(x *exchange) error {
		if x.agent.QP == 1 && x.Addr.GRH == (umad.GRH{}) {
			return syscall.EINVAL
		}
		return nil
	}
	pp := h.open(t, mad.Config{})
	must(t, pp.Set(t.Context(), mad.ToLID(9), counters(), 0))
	must(t, pp.Get(t.Context(), mad.ToLID(9), counters(), 0))
	must(t, pp.Get(t.Context(), mad.ToGUID(0xbbb).WithLID(11), counters(), 0))
	must(t, pp.Get(t.Context(), via(1), new(mad.NodeInfo), 0))
	var got []string
	for _, x := range h.take() {
		got = append(got, x.Addr.GRH.GID.String())
	}
	want := []string{"fec0::7:200:0:0:2", "fec0:0:0:7::a09", "fec0:0:0:7::a09", "fec0:0:0:7::bbb", "::"}
	for i := range want {
		gid, err := umad.ParseGID(want[i])
		must(t, err)
		want[i] = gid.String()
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func limited(t *testing.T, answer func(*exchange), test func(*fakeHost, *mad.PortPair)) {
	synctest.Test(t, func(t *testing.T) {
		h := classicHost()
		h.write("infiniband/mlx5_0/ports/1/pkeys/1", "0x7fff")
		h.answer = answer
		test(h, h.open(t, mad.Config{}))
	})
}

func TestLimitedMemberUsesThePartitionOfThePath(t *testing.T) {
	limited(t, withPaths(inTurn(succeed, succeed, silence, silence, silence, silence, succeed)), func(h *fakeHost, pp *mad.PortPair) {
		var got []string
		for range 4 {
			_ = pp.Get(context.Background(), mad.ToLID(9), counters(), 0) // the third is lost
			line := ""
			for _, x := range h.take() {
				line += map[uint16]string{0: "3 ", 1: "default "}[x.Addr.PKeyIndex]
			}
			got = append(got, line)
		}
		if diff := cmp.Diff([]string{"default 3 ", "3 ", "3 3 3 3 ", "default 3 "}, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestLimitedMemberWithoutAPath(t *testing.T) {
	limited(t, func(x *exchange) { x.fail(0x0300) }, func(h *fakeHost, pp *mad.PortPair) {
		wantErr(t, pp.Get(context.Background(), mad.ToLID(9), counters(), 0), "partition", mad.ErrNoPath)
		if sent := len(h.take()); sent != 1 {
			t.Errorf("%d MADs", sent)
		}
	})
}

func TestSilentSACostsALimitedMemberOneTimeout(t *testing.T) {
	answer := func(x *exchange) {
		if x.attr() != 0x35 {
			x.reply(nil)
		}
	}
	limited(t, answer, func(_ *fakeHost, pp *mad.PortPair) {
		start := time.Now()
		b := pp.Batch(context.Background())
		for lid := range umad.LID(500) {
			b.Go(mad.Request{To: mad.ToLID(lid + 10), Attr: counters()}, func(err error) { must(t, err) })
		}
		b.Wait()
		if took := time.Since(start); took > 5*time.Second {
			t.Errorf("took %v", took)
		}
	})
}

func TestKeysOfOtherClasses(t *testing.T) {
	h, vendor := classicHost(), mad.NewClass(0x0a, 1)
	h.answer = withPaths(succeed)
	pp := h.open(t, mad.Config{ClassKeys: map[mad.Class]mad.KeyTable{
		vendor:      {Ports: map[umad.GUID]mad.Key{0xa09: 9, 0xbbb: 11}, Default: 1},
		mad.ClassCC: {Default: 2},
	}})
	var got []uint64
	for _, req := range []mad.Request{
		{Class: vendor, To: mad.ToLID(9)},
		{Class: vendor, To: mad.ToGUID(0xbbb).WithLID(11)},
		{Class: vendor, To: mad.ToLID(12)},
		{Class: vendor, To: mad.ToLID(9), Key: 77},
		{Class: mad.ClassCC, To: mad.ToLID(9)},
		{Class: mad.ClassPerf, To: mad.ToLID(9)},
	} {
		req.Attr = new(mad.Raw)
		_, err := pp.Do(t.Context(), req)
		must(t, err)
		sent := h.take()
		got = append(got, binary.BigEndian.Uint64(sent[len(sent)-1].Data[24:]))
	}
	if diff := cmp.Diff([]uint64{9, 11, 1, 77, 2, 0}, got); diff != "" {
		t.Error(diff)
	}
	_, err := pp.Do(t.Context(), mad.Request{Class: vendor, To: mad.ToLID(9), Attr: &mad.Raw{Data: []byte{1}}})
	wantErr(t, err, "where the key goes", mad.ErrBadRequest)
	_, err = mad.Open(&mad.Config{Host: h.host(), ClassKeys: map[mad.Class]mad.KeyTable{mad.VendorClass(0x30, 1, 1): {Default: 1}}})
	wantErr(t, err, "takes no key")
}

func TestObserver(t *testing.T) {
	type caller struct{}
	synctest.Test(t, func(t *testing.T) {
		h := planarizedHost()
		late := func(x *exchange) { time.AfterFunc(3*time.Millisecond, func() { x.reply(nil) }) }
		h.answer = inTurn((*exchange).timeOut, late, func(x *exchange) { x.fail(0x1c) })
		var got []mad.Exchange
		pp := h.open(t, mad.Config{Observer: func(ctx context.Context, x mad.Exchange) {
			if ctx.Value(caller{}) == nil {
				t.Error("the context is not the caller's")
			}
			got = append(got, x)
		}})
		ctx := context.WithValue(t.Context(), caller{}, true)
		must(t, pp.Get(ctx, via(3, 1), new(mad.PortInfo), 7))
		err := pp.Get(ctx, mad.ToLID(9), counters(), 0)
		want := []mad.Exchange{
			{Device: "smi0", Plane: 3, Class: mad.ClassSubn, Method: mad.MethodGet, Attr: "PortInfo", Modifier: 7, To: via(3, 1),
				Attempts: 2, RoundTrip: 1003 * time.Millisecond},
			{Device: "mlx5_0", Class: mad.ClassPerf, Method: mad.MethodGet, Attr: "PortCounters", To: mad.ToLID(9), Attempts: 1, Err: err},
		}
		same := cmp.Options{cmp.Comparer(func(a, b mad.Addr) bool { return a == b }), cmp.Comparer(errors.Is)}
		if diff := cmp.Diff(want, got, same); diff != "" {
			t.Error(diff)
		}
	})
}

func TestSilentSAIsFoundOutDespiteItsClassKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := classicHost()
		h.answer = (*exchange).timeOut
		pp := h.open(t, mad.Config{ClassKeys: map[mad.Class]mad.KeyTable{mad.ClassSA: {Default: 7}}})
		_, err := pp.Resolve(t.Context(), mad.ToGUID(0xbbb))
		wantErr(t, err, "no subnet manager", mad.ErrNoSM)
		sent := h.take()
		const keyOffset = 36
		first, last := sent[0].Data[keyOffset:], sent[len(sent)-1].Data[keyOffset:]
		if a, b := binary.BigEndian.Uint64(first), binary.BigEndian.Uint64(last); a != 7 || b != 0 {
			t.Errorf("the query has the key %d, and the check %d", a, b)
		}
	})
}
