package mad_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// inBubble runs a test on a fake clock, with a classic host that answers so.
func inBubble(t *testing.T, answer func(*exchange), test func(*testing.T, *fakeHost, *mad.PortPair)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h := classicHost()
		h.answer = answer
		test(t, h, h.open(t, mad.Config{}))
	})
}

func silence(*exchange) {}

// inTurn answers each packet with the next function, and the rest with the last.
func inTurn(answers ...func(*exchange)) func(*exchange) {
	return func(x *exchange) {
		answers[0](x)
		answers = answers[min(1, len(answers)-1):]
	}
}

func succeed(x *exchange) { x.reply(nil) }

func TestTimeouts(t *testing.T) {
	for name, answer := range map[string]func(*exchange){"reported": (*exchange).timeOut, "silent": silence} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, answer, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
				err := pp.Get(t.Context(), via(1, 2), new(mad.PortInfo), 3)
				wantErr(t, err, "SubnGet(PortInfo, 0x3) to path 0,1,2: no reply (4 attempts)", mad.ErrTimeout)
				if errors.Is(err, mad.ErrOutcomeUnknown) {
					t.Error("a Get has an outcome")
				}
				tids := map[uint32]bool{}
				for _, x := range h.take() {
					tids[binary.BigEndian.Uint32(x.Data[12:])] = true
				}
				// Unless the kernel says that it has forgotten an id, it may refuse it.
				if want := map[string]int{"reported": 1, "silent": mad.DefaultAttempts}[name]; len(tids) != want {
					t.Errorf("%d different transaction ids", len(tids))
				}
				wantErr(t, pp.Set(t.Context(), via(1), new(mad.PortInfo), 1), "SubnSet", mad.ErrTimeout, mad.ErrOutcomeUnknown)
			})
		})
	}
}

func TestSetRefusedAfterALostAttemptIsUnsure(t *testing.T) {
	refuse := func(x *exchange) { x.fail(0x1c) }
	inBubble(t, inTurn(silence, refuse), func(t *testing.T, _ *fakeHost, pp *mad.PortPair) {
		_, err := pp.Do(t.Context(), mad.Request{To: via(1), Method: mad.MethodSet, Attr: new(mad.PortInfo), Attempts: 2})
		wantErr(t, err, "", mad.StatusInvalidValue, mad.ErrOutcomeUnknown)
		if err := pp.Set(t.Context(), via(1), new(mad.PortInfo), 1); errors.Is(err, mad.ErrOutcomeUnknown) {
			t.Errorf("a plain refusal is unsure: %v", err)
		}
	})
}

func TestBusy(t *testing.T) {
	busy := func(x *exchange) { x.fail(1) }
	inBubble(t, inTurn(busy, busy, busy, busy, busy, succeed, busy), func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		start := time.Now()
		must(t, pp.Get(t.Context(), via(1), new(mad.NodeInfo), 0))
		if sent, took := len(h.take()), time.Since(start); sent != 6 || took != 62*time.Millisecond {
			t.Errorf("sent %d in %v of the fake clock", sent, took)
		}
		wantErr(t, pp.Get(t.Context(), via(1), new(mad.NodeInfo), 0), "busy", mad.StatusBusy)
	})
}

func TestRedirect(t *testing.T) {
	redirect := func(x *exchange) {
		x.reply(func(m []byte) []byte {
			m[5] = 2
			copy(m[64+24:], []byte{0, 0x50, 0, 0, 0, 33, 0x80, 0x03, 0, 0, 0, 7, 0, 0, 0, 9})
			return m
		})
	}
	inBubble(t, inTurn(redirect, succeed, redirect), func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		must(t, pp.Get(t.Context(), mad.ToLID(9), counters(), 0))
		if diff := cmp.Diff(umad.Address{LID: 33, QP: 7, QKey: 9, SL: 5}, h.take()[1].Addr); diff != "" {
			t.Error(diff)
		}
		wantErr(t, pp.Get(t.Context(), mad.ToLID(9), counters(), 0), "more than 3 times", mad.StatusRedirect)
	})
}

func TestBadReplies(t *testing.T) {
	for name, edit := range map[string]func([]byte) []byte{
		"attribute": func(m []byte) []byte { m[17]++; return m },
		"modifier":  func(m []byte) []byte { m[23]++; return m },
		"method":    func(m []byte) []byte { m[3] = 0x86; return m },
		"class":     func(m []byte) []byte { m[1] = 0x04; return m },
		"short":     func(m []byte) []byte { return m[:70] },
	} {
		t.Run(name, func(t *testing.T) {
			bad := func(x *exchange) { x.reply(edit) }
			inBubble(t, inTurn(bad, succeed, bad), func(t *testing.T, _ *fakeHost, pp *mad.PortPair) {
				must(t, pp.Get(t.Context(), via(1), new(mad.NodeInfo), 0))
				info := mad.NodeInfo{NumPorts: 7}
				if wantErr(t, pp.Get(t.Context(), via(1), &info, 0), "bad reply", mad.ErrBadReply); info.NumPorts != 7 {
					t.Error("a bad reply was decoded")
				}
			})
		})
	}
}

func TestLateAndDuplicateRepliesAreDropped(t *testing.T) {
	ports := func(n byte) func([]byte) []byte { return func(m []byte) []byte { m[64+3] = n; return m } }
	var late *exchange
	answer := inTurn(
		func(x *exchange) { late = x },
		func(x *exchange) { late.reply(ports(1)); x.reply(ports(2)); x.reply(ports(3)) },
		func(x *exchange) { x.reply(ports(4)) },
	)
	inBubble(t, answer, func(t *testing.T, _ *fakeHost, pp *mad.PortPair) {
		var first, second mad.NodeInfo
		must(t, pp.Get(t.Context(), via(1), &first, 0))
		must(t, pp.Get(t.Context(), via(1), &second, 0))
		if first.NumPorts != 2 || second.NumPorts != 4 {
			t.Errorf("got replies %d and %d", first.NumPorts, second.NumPorts)
		}
	})
}

func TestTablesAndLongRequests(t *testing.T) {
	table := bytes.Repeat([]byte{7}, 100_000)
	answer := inTurn(
		func(x *exchange) { x.reply(func(m []byte) []byte { m[45] = 2; return append(m[:56], table...) }) },
		func(x *exchange) { x.reply(func(m []byte) []byte { return m[:56] }) },
		succeed,
	)
	inBubble(t, answer, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		raw := &mad.Raw{Attr: mad.Spec{Class: mad.ClassSA, ID: 0x20, Size: 8}}
		req := mad.Request{To: mad.ToSM(), Method: mad.MethodGetTable, Attr: raw}
		if _, err := pp.Do(t.Context(), req); err != nil || !bytes.Equal(raw.Data, table) || raw.RecordSize != 16 {
			t.Errorf("%d bytes in records of %d, %v", len(raw.Data), raw.RecordSize, err)
		}
		raw.Data = nil
		if _, err := pp.Do(t.Context(), req); err != nil || len(raw.Data) != 0 {
			t.Errorf("an empty table gave %d bytes, %v", len(raw.Data), err)
		}
		class := mad.VendorClass(0x30, 1, 0x123456).WithRMPP()
		must(t, pp.Set(t.Context(), mad.ToLID(9), &mad.Raw{Attr: mad.Spec{Class: class, ID: 1}, Data: table}, 0))
		x := h.take()[2]
		if len(x.Data) != 40+len(table) || x.Data[26]&1 == 0 || !x.agent.RMPP || x.agent.OUI != 0x123456 {
			t.Errorf("sent %d bytes, headers %x, by %+v", len(x.Data), x.Data[:40], x.agent)
		}
	})
}

func TestOneWayMethodsDoNotWait(t *testing.T) {
	inBubble(t, silence, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		_, err := pp.Do(t.Context(), mad.Request{To: mad.ToLID(9), Method: mad.MethodSend, Attr: counters()})
		if sent := h.take(); err != nil || len(sent) != 1 || sent[0].Timeout != 0 {
			t.Errorf("%v after %d MADs", err, len(sent))
		}
	})
}

// flood queues n SMPs to each of many nodes. Their outcomes go to errs.
func flood(b *mad.Batch, nodes, n int, errs *[]error) {
	for node := range nodes {
		for range n {
			b.Go(mad.Request{To: via(1, uint8(node+1)), Attr: new(mad.NodeInfo)}, func(err error) { *errs = append(*errs, err) })
		}
	}
}

func TestWindows(t *testing.T) {
	inBubble(t, silence, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		var errs []error
		b := pp.Batch(t.Context())
		flood(b, 1, 10, &errs)
		synctest.Wait()
		held := h.take()
		if len(held) != 2 {
			t.Errorf("%d in flight to one node", len(held))
		}
		flood(b, 100, 3, &errs)
		b.Go(mad.Request{To: mad.ToLID(9), Attr: counters()}, func(err error) { errs = append(errs, err) })
		synctest.Wait()
		if held = append(held, h.take()...); len(held) != 32+1 {
			t.Errorf("%d in flight, want 32 SMPs and a GMP", len(held))
		}
		for ; len(held) > 0; held = h.take() {
			for _, x := range held {
				x.reply(nil)
			}
			synctest.Wait()
		}
		b.Wait()
		if err := errors.Join(errs...); err != nil || len(errs) != 311 {
			t.Errorf("%d ended, %v", len(errs), err)
		}
	})
}

func TestWindowShrinksOnLossButNotForTheDead(t *testing.T) {
	var answer func(*exchange)
	inBubble(t, func(x *exchange) { answer(x) }, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		window := func() int {
			answer = silence
			h.take()
			ctx, cancel := context.WithCancel(t.Context())
			b := pp.Batch(ctx)
			flood(b, 100, 1, new([]error))
			synctest.Wait()
			n := len(h.take())
			cancel()
			b.Wait()
			time.Sleep(time.Minute)
			return n
		}
		run := func(nodes, n int, with func(*exchange)) int {
			answer = with
			b := pp.Batch(t.Context())
			flood(b, nodes, n, new([]error))
			b.Wait()
			return window()
		}
		got := []int{
			run(40, 1, silence),
			run(3, 1, inTurn(silence, silence, silence, succeed)),
			run(1, 1, inTurn(silence, succeed)),
			run(100, 5, succeed),
		}
		if diff := cmp.Diff([]int{32, 16, 8, 32}, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestCancellingStopsTheSending(t *testing.T) {
	inBubble(t, (*exchange).timeOut, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		var errs []error
		b := pp.Batch(ctx)
		flood(b, 100, 5, &errs)
		b.Go(mad.Request{To: mad.ToGUID(7), Attr: counters()}, func(err error) { errs = append(errs, err) })
		start := time.Now()
		b.Wait()
		flood(b, 1, 1, &errs)
		b.Wait()
		if len(errs) != 502 || time.Since(start) != time.Millisecond {
			t.Errorf("%d ended after %v of the fake clock", len(errs), time.Since(start))
		}
		for _, err := range errs {
			wantErr(t, err, "", context.DeadlineExceeded)
		}
		time.Sleep(time.Minute)
		if sent := len(h.take()); sent != 32+1 {
			t.Errorf("%d were sent", sent)
		}

		ctx, cancel = context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		wantErr(t, pp.Set(ctx, via(1), new(mad.PortInfo), 1), "", context.DeadlineExceeded, mad.ErrOutcomeUnknown)
		time.Sleep(time.Minute)
	})
}

func TestCloseAndRemovalEndEverything(t *testing.T) {
	for want, end := range map[error]func(*fakeHost, *mad.PortPair){
		fs.ErrClosed:       func(_ *fakeHost, pp *mad.PortPair) { must(t, pp.Close()) },
		umad.ErrDeviceGone: func(h *fakeHost, _ *mad.PortPair) { h.conns["umad0"].kill(umad.ErrDeviceGone) },
	} {
		inBubble(t, silence, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
			var errs []error
			b := pp.Batch(t.Context())
			flood(b, 50, 3, &errs)
			synctest.Wait()
			end(h, pp)
			b.Wait()
			errs = append(errs, pp.Get(t.Context(), via(1), new(mad.NodeInfo), 0))
			for _, err := range errs {
				wantErr(t, err, "", want)
			}
			if len(errs) != 151 {
				t.Errorf("%d ended", len(errs))
			}
		})
	}
}

func TestRefusedWrite(t *testing.T) {
	inBubble(t, succeed, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		h.conns["umad0"].refuse = syscall.EINVAL
		err := pp.Set(t.Context(), via(1), new(mad.PortInfo), 0)
		if wantErr(t, err, "", syscall.EINVAL); errors.Is(err, mad.ErrOutcomeUnknown) {
			t.Errorf("a Set that never left is unsure: %v", err)
		}
	})
}

// Under every kind of misbehaviour, each caller gets its own answer or an error.
func TestCallersNeverGetEachOthersReplies(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	answer := func(x *exchange) {
		stamp := func(m []byte) []byte { copy(m[64:], m[20:24]); return m }
		switch after := time.Duration(rng.IntN(700)) * time.Millisecond; rng.IntN(10) {
		case 0:
		case 1:
			x.fail(1)
		case 2:
			x.reply(stamp)
			x.reply(stamp)
		default:
			time.AfterFunc(after, func() { x.reply(stamp) })
		}
	}
	inBubble(t, answer, func(t *testing.T, _ *fakeHost, pp *mad.PortPair) {
		var wg sync.WaitGroup
		answered := make([]bool, 2000)
		for i := range answered {
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Second)
				defer cancel()
				raw := &mad.Raw{Attr: mad.Spec{Class: mad.ClassSubn, ID: 0x19}}
				if pp.Get(ctx, via(1, uint8(i)), raw, uint32(i)) != nil {
					return
				}
				if answered[i] = true; binary.BigEndian.Uint32(raw.Data) != uint32(i) {
					t.Errorf("caller %d got %x", i, raw.Data[:4])
				}
			})
		}
		wg.Wait()
		time.Sleep(time.Minute)
		count := 0
		for _, ok := range answered {
			if ok {
				count++
			}
		}
		if count < len(answered)*9/10 {
			t.Errorf("only %d were answered", count)
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add([]byte{1, 4, 1, 0x81, 0, 2}, uint8(200))
	f.Add([]byte{1, 4, 1, 0x81, 0, 0}, uint8(30))
	f.Fuzz(func(t *testing.T, head []byte, length uint8) {
		answer := func(x *exchange) {
			x.reply(func(m []byte) []byte {
				copy(m, head)
				copy(m[8:16], x.Data[8:])
				return m[:int(length)+1]
			})
		}
		inBubble(t, answer, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
			raw := counters()
			err := pp.Get(t.Context(), mad.ToLID(9), raw, 0)
			if sent := len(h.take()); sent > 20 || (err == nil && len(raw.Data) < raw.Attr.Size) {
				t.Errorf("sent %d, got %d bytes, %v", sent, len(raw.Data), err)
			}
		})
	})
}
