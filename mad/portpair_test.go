package mad_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

func wantErr(t *testing.T, err error, text string, causes ...error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
	for _, cause := range causes {
		if !errors.Is(err, cause) {
			t.Errorf("error %v does not match %v", err, cause)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestClassPicksTheDeviceAndPathThePlane(t *testing.T) {
	h := planarizedHost()
	pp := h.open(t, mad.Config{})
	_, err := pp.ProbePlanes(t.Context())
	must(t, err)
	h.take()
	must(t, pp.Get(t.Context(), mad.ToLID(9), counters(), 0))
	for _, to := range []mad.Addr{via(), via(3, 7), via().OnPlane(4)} {
		must(t, pp.Get(t.Context(), to, new(mad.NodeInfo), 0))
	}
	var got []string
	for _, x := range h.take() {
		got = append(got, fmt.Sprintf("%s qp%d class %#x lid %v", x.conn.name, x.agent.QP, x.agent.Class, x.Addr.LID))
	}
	want := []string{"umad0 qp1 class 0x4 lid 9", "umad1 qp0 class 0x81 lid 65535",
		"umad3 qp0 class 0x81 lid 65535", "umad4 qp0 class 0x81 lid 65535"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	wantErr(t, pp.Get(t.Context(), via(5), new(mad.NodeInfo), 0), "cannot leave smi0 by port 5, only by [1 2 3 4]")
}

func TestDirectedRouteOnTheWire(t *testing.T) {
	h := classicHost()
	pp := h.open(t, mad.Config{MKeys: mad.Key(0x1122334455667788)})
	stale := &mad.PortInfo{MKey: 0xbad, LID: 7}
	must(t, pp.Get(t.Context(), via(1, 200), stale, 3))
	must(t, pp.Get(t.Context(), mad.ToLID(9).Then(mad.NewPath(4)), stale, 3))
	sent := h.take()
	for i, want := range []string{
		"01810101" + "00000002" + "0000000000000000" + "00150000" + "00000003" + "1122334455667788" + "ffffffff",
		"01810101" + "00000001" + "0000000000000000" + "00150000" + "00000003" + "1122334455667788" + "0005ffff",
	} {
		m := sent[i].Data
		clear(m[8:16])
		if diff := cmp.Diff(want, hex.EncodeToString(m[:36])); diff != "" {
			t.Error(diff)
		}
		if !bytes.Equal(m[36:129], make([]byte, 93)) {
			t.Errorf("a Get carries data: %x", m[36:129])
		}
	}
	if sent[0].path() != "[1 200]" || sent[1].path() != "[4]" || sent[1].Addr.LID != 9 {
		t.Errorf("paths %s and %s, LID %v", sent[0].path(), sent[1].path(), sent[1].Addr.LID)
	}
}

type keyByHops struct{}

func (keyByHops) MKey(_ *umad.Port, to mad.Addr) mad.Key {
	path, _ := to.Path()
	return mad.Key(100 + path.Len())
}

func TestLIDRoutedSMPs(t *testing.T) {
	xdr := new(fakeHost)
	xdr.addPort("mlx5_0", 1, localGUID, "800 Gb/sec (4X XDR)", 0xa651e848)
	for name, tt := range map[string]struct {
		host    *fakeHost
		cfg     mad.Config
		refused bool
	}{
		"classic":       {classicHost(), mad.Config{}, false},
		"planarized":    {planarizedHost(), mad.Config{}, true},
		"XDR port":      {xdr, mad.Config{}, true},
		"keys by port":  {classicHost(), mad.Config{MKeys: keyByHops{}}, true},
		"forced direct": {classicHost(), mad.Config{Routing: mad.RoutingDirect}, true},
		"forced LID":    {planarizedHost(), mad.Config{Routing: mad.RoutingLID}, false},
	} {
		pp := tt.host.open(t, tt.cfg)
		for _, to := range []mad.Addr{mad.ToLID(9), mad.ToLID(9).Then(mad.NewPath(1)), mad.ToSM()} {
			err := pp.Get(t.Context(), to, new(mad.NodeInfo), 0)
			sent := len(tt.host.take())
			if errors.Is(err, mad.ErrLIDRouted) != tt.refused || (sent == 0) != tt.refused || pp.Direct() != tt.refused {
				t.Errorf("%s, %v: error %v, %d sent", name, to, err, sent)
			}
		}
	}
}

func TestMKeysDifferByNodeAndStayHidden(t *testing.T) {
	h := classicHost()
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	pp := h.open(t, mad.Config{MKeys: keyByHops{}, Logger: logger})
	must(t, pp.Get(t.Context(), via(1), new(mad.NodeInfo), 0))
	must(t, pp.Get(t.Context(), via(1, 2), new(mad.NodeInfo), 0))
	req := mad.Request{To: via(1), Attr: new(mad.NodeInfo), Key: 0xabcdef987654}
	reply, err := pp.Do(t.Context(), req)
	must(t, err)
	must(t, pp.Close())
	var got []uint64
	for _, x := range h.take() {
		got = append(got, binary.BigEndian.Uint64(x.Data[24:]))
	}
	if diff := cmp.Diff([]uint64{101, 102, 0xabcdef987654}, got); diff != "" {
		t.Error(diff)
	}
	text := fmt.Sprintf("%v %+v %#v %x %d %v %s", req, req, req, req.Key, req.Key, reply, &log)
	if strings.Contains(text, "abcdef987654") || strings.Contains(text, fmt.Sprint(0xabcdef987654)) {
		t.Errorf("the key shows in %s", text)
	}
	if !strings.Contains(log.String(), "SubnGet(0x0011") {
		t.Errorf("nothing was logged: %s", &log)
	}
}

func TestPKeyChoice(t *testing.T) {
	h := classicHost()
	h.write("infiniband/mlx5_0/ports/1/pkeys/1", "0x7fff")
	pp := h.open(t, mad.Config{PKey: umad.DefaultPKey})
	index := func(to mad.Addr) uint16 {
		must(t, pp.Get(t.Context(), to, counters(), 0))
		return h.take()[0].Addr.PKeyIndex
	}
	got := []uint16{index(mad.ToLID(9)), index(mad.ToLID(9).WithPKey(3))}
	wantErr(t, pp.Get(t.Context(), mad.ToLID(9).WithPKey(0x8004), counters(), 0), "not a member of partition 0x0004")
	h.write("infiniband/mlx5_0/ports/1/pkeys/2", "0xffff")
	pp.Local()
	if diff := cmp.Diff([]uint16{1, 0, 2}, append(got, index(mad.ToLID(9)))); diff != "" {
		t.Error(diff)
	}
}

func TestDefaultPlaneIsTheFirstUp(t *testing.T) {
	h := planarizedHost()
	down := map[string]bool{"umad1": true, "umad2": true}
	h.answer = func(x *exchange) {
		x.reply(func(m []byte) []byte {
			if m[64+32] = 4; down[x.conn.name] {
				m[64+32] = 1
			}
			return m
		})
	}
	pp := h.open(t, mad.Config{})
	if sent := len(h.sent); sent != 0 {
		t.Errorf("Open sent %d MADs", sent)
	}
	must(t, pp.Get(t.Context(), via(), new(mad.NodeInfo), 0))
	if sent := h.take(); len(sent) != 5 || sent[4].conn.name != "umad3" {
		t.Errorf("%d MADs, the last on %s", len(sent), sent[len(sent)-1].conn.name)
	}
	first := pp.Plane()
	down["umad2"] = false
	states, err := pp.ProbePlanes(t.Context())
	must(t, err)
	if first != 3 || pp.Plane() != 2 || len(states) != 4 || states[0].IsUp() {
		t.Errorf("plane %d, then %d; states %v", first, pp.Plane(), states)
	}
}

func TestOpen(t *testing.T) {
	for name, tt := range map[string]struct {
		cfg    mad.Config
		planes []uint8
		err    string
	}{
		"all planes":        {planes: []uint8{1, 2, 3, 4}},
		"one plane":         {cfg: mad.Config{Plane: 3}, planes: []uint8{3}},
		"port of SMI":       {cfg: mad.Config{Device: "smi0", Port: 2}, planes: []uint8{2}},
		"port of GSI":       {cfg: mad.Config{Device: "mlx5_0", Port: 1}, planes: []uint8{1, 2, 3, 4}},
		"no such plane":     {cfg: mad.Config{Plane: 5}, err: "no plane 5"},
		"two planes":        {cfg: mad.Config{Device: "smi0", Port: 2, Plane: 3}, err: "not plane 3"},
		"window too large":  {cfg: mad.Config{SMPWindow: 1000}, err: "between 1 and 256"},
		"negative attempts": {cfg: mad.Config{Attempts: -1}, err: "negative"},
	} {
		t.Run(name, func(t *testing.T) {
			h := planarizedHost()
			if tt.cfg.Host = h.host(); tt.err != "" {
				_, err := mad.Open(&tt.cfg)
				wantErr(t, err, tt.err)
			} else if diff := cmp.Diff(tt.planes, h.open(t, tt.cfg).Planes()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOpenInAContainer(t *testing.T) {
	h := classicHost()
	h.addPort("mlx5_1", 1, localGUID+1, "400 Gb/sec (4X NDR)", 0xa651e848)
	h.forbidden = map[string]bool{"umad0": true}
	if got := h.open(t, mad.Config{}).Pair().GSI.Device; got != "mlx5_1" {
		t.Errorf("opened %s", got)
	}
	_, err := mad.Open(&mad.Config{Host: h.host(), Device: "mlx5_0"})
	wantErr(t, err, "umad0", fs.ErrPermission)

	h = planarizedHost()
	h.forbidden = map[string]bool{"umad3": true}
	pp := h.open(t, mad.Config{})
	must(t, pp.Get(t.Context(), mad.ToLID(9), counters(), 0))
	wantErr(t, pp.Get(t.Context(), via(1), new(mad.NodeInfo), 0), "umad3", fs.ErrPermission)
	_, err = mad.Open(&mad.Config{Host: h.host(), NeedSMI: true})
	wantErr(t, err, "umad3", fs.ErrPermission)
}

func TestWithoutTheSMIDevice(t *testing.T) {
	h := new(fakeHost)
	h.addPort("mlx5_0", 1, localGUID, "800 Gb/sec (4X XDR)", 0xa751ec48)
	pp := h.open(t, mad.Config{})
	must(t, pp.Get(t.Context(), mad.ToLID(9), counters(), 0))
	wantErr(t, pp.Get(t.Context(), via(1), new(mad.NodeInfo), 0), "rdma dev add", umad.ErrNoSMI)
}

func TestBadRequests(t *testing.T) {
	h := classicHost()
	pp := h.open(t, mad.Config{})
	long := counters()
	long.Data = make([]byte, 193)
	for text, req := range map[string]mad.Request{
		"no attribute":        {To: mad.ToLID(1)},
		"no destination":      {Attr: counters()},
		"set Request.Class":   {To: mad.ToLID(1), Attr: new(mad.Raw)},
		"not a unicast LID":   {To: mad.ToLID(0), Attr: counters()},
		"only SMPs":           {To: via(1), Attr: counters()},
		"at most 63 hops":     {To: via(bytes.Repeat([]byte{1}, 64)...), Attr: new(mad.NodeInfo)},
		"its class holds 192": {To: mad.ToLID(1), Attr: long},
		"a response cannot":   {To: mad.ToLID(1), Attr: counters(), Method: 0x81},
	} {
		_, err := pp.Do(t.Context(), req)
		if wantErr(t, err, text); !errors.As(err, new(*mad.OpError)) {
			t.Errorf("%v is not an OpError", err)
		}
	}
	if sent := h.take(); len(sent) > 0 {
		t.Errorf("%d were sent", len(sent))
	}
}

func TestGUIDIsResolvedWithTheLocalPrefix(t *testing.T) {
	h := classicHost()
	h.answer = func(x *exchange) {
		x.reply(func(m []byte) []byte {
			if x.attr() == 0x35 {
				m[56+41], m[56+53] = 77, 3
			}
			if x.attr() == 0x11 {
				m[64+26], m[64+27] = 0x0a, 0xbc // the port's GUID
			}
			return m
		})
	}
	pp := h.open(t, mad.Config{Routing: mad.RoutingLID})
	must(t, pp.Get(t.Context(), mad.ToGUID(0xabc), counters(), 0))
	sent := h.take()
	if diff := cmp.Diff("fec00000000000070000000000000abc"+"fec00000000000070002c90300000001",
		hex.EncodeToString(sent[0].Data[56+8:56+40])); diff != "" {
		t.Error(diff)
	}
	if to := sent[3].Addr; len(sent) != 4 || sent[2].Addr.LID != 77 || sent[0].Addr.LID != smLID || to.LID != 77 || to.SL != 3 {
		t.Errorf("sent %d, the last to %+v", len(sent), to)
	}

	if to, err := pp.Resolve(t.Context(), mad.ToGUID(0xabc).WithSL(5)); err != nil || to.SL() != 5 {
		t.Errorf("an address with its own service level resolved to %v, %v", to, err)
	}
	h.take()
	self, err := pp.Resolve(t.Context(), mad.ToGUID(localGUID))
	if err != nil || self.LID() != localLID || len(h.take()) != 0 {
		t.Errorf("the local port resolved to %v, %v", self, err)
	}
	_, err = pp.Resolve(t.Context(), mad.ToGID(umad.NewGID(0xfec0000000000008, 1)))
	wantErr(t, err, "outside the local subnet")

	h.answer = func(x *exchange) { x.fail(0x0300) }
	wantErr(t, pp.Get(t.Context(), mad.ToGUID(0xabc), counters(), 0), "no records", mad.Status(0x0300))
}

func TestFollowsTheSM(t *testing.T) {
	for name, old := range map[string]func(*exchange){
		"host is dead":  (*exchange).timeOut,
		"SM has exited": func(x *exchange) { x.fail(0x000c) },
	} {
		synctest.Test(t, func(t *testing.T) {
			h := classicHost()
			h.answer = func(x *exchange) {
				if x.Addr.LID == smLID {
					old(x)
				} else {
					x.reply(nil)
				}
			}
			pp := h.open(t, mad.Config{})
			req := mad.Request{To: mad.ToSM(), Class: mad.ClassSA, Attr: new(mad.ClassPortInfo)}
			if _, err := pp.Do(t.Context(), req); err == nil {
				t.Errorf("%s: answered with no SM", name)
			}
			h.write("infiniband/mlx5_0/ports/1/sm_lid", "0x8")
			_, err := pp.Do(t.Context(), req)
			must(t, err)
			h.take()
			_, err = pp.Do(t.Context(), req)
			if sent := h.take(); err != nil || len(sent) != 1 || sent[0].Addr.LID != 8 {
				t.Errorf("%s: %v after %d MADs", name, err, len(sent))
			}
		})
	}
}

func TestPairAndMessagesHideKeys(t *testing.T) {
	const key = 0x7365637265742121 // "secret!!"
	pp := classicHost().open(t, mad.Config{MKeys: mad.Key(key)})
	m := mad.Message(append(request(1, 1, 0x15)[:mad.HeaderSize], "secret!!"...))
	var out strings.Builder
	fmt.Fprintf(&out, "%v %+v %#v", pp, pp, pp)
	for _, h := range []slog.Handler{slog.NewTextHandler(&out, nil), slog.NewJSONHandler(&out, nil)} {
		slog.New(h).Info("request", "message", m, "query", mad.NewQuery(mad.ClassSubn, umad.Address{}, m))
	}
	for _, form := range []string{"secret", "c2VjcmV0", fmt.Sprint(uint64(key)), fmt.Sprintf("%x", uint64(key))} {
		if strings.Contains(out.String(), form) {
			t.Errorf("%s is in %s", form, &out)
		}
	}
}

func TestPortThatComesUpAtXDRSendsNoLIDRoutedSMP(t *testing.T) {
	const port = "infiniband/mlx5_0/ports/1/"
	h := classicHost()
	h.write(port+"state", "1: DOWN")
	pp := h.open(t, mad.Config{})
	if pp.Direct() {
		t.Fatal("the pair needs direct routes from the start")
	}
	h.write(port+"state", "4: ACTIVE")
	h.write(port+"rate", "800 Gb/sec (4X XDR)")
	wantErr(t, pp.Get(t.Context(), mad.ToLID(3), new(mad.NodeInfo), 0), "direct route only", mad.ErrLIDRouted)
}

func TestLongestTimeoutDoesNotEndAtOnce(t *testing.T) {
	inBubble(t, silence, func(t *testing.T, h *fakeHost, pp *mad.PortPair) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := pp.Do(ctx, mad.Request{To: via(1), Attr: new(mad.NodeInfo), Timeout: math.MaxInt64})
		if sent := len(h.take()); !errors.Is(err, context.DeadlineExceeded) || sent != 1 {
			t.Errorf("%v after %d attempts", err, sent)
		}
	})
}
