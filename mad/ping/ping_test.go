package ping_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/ping"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTextLengths(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	client, node, to := ping.New(pp, 0), fabric.Node("host1"), mad.ToLID(2)
	for _, n := range []int{0, 215, 216, 217, 5000} { // one MAD holds 216 bytes, with the NUL
		system := ping.System{Host: strings.Repeat("h", n)}
		node.Handle(ping.Class(0), system)
		node.Handle(ping.SysstatClass(0), system)
		if pong, err := client.Ping(t.Context(), to); pong.Host != system.Host[:min(n, 215)] || err != nil {
			t.Errorf("Ping, %d bytes: got %d, %v", n, len(pong.Host), err)
		}
		if host, err := client.Host(t.Context(), to); host != system.Host || err != nil {
			t.Errorf("Host, %d bytes: got %d, %v", n, len(host), err)
		}
	}

	line := strings.Repeat("c", 99) + "\n"
	node.Handle(ping.SysstatClass(0), ping.System{CPUs: strings.Repeat(line, 1000)})
	if cpus, err := client.CPUs(t.Context(), to); cpus != strings.Repeat(line, 654) || err != nil {
		t.Errorf("CPUs beyond the C client's buffer: got %d bytes, %v", len(cpus), err)
	}
}

func TestRefusals(t *testing.T) {
	_, pp := sim.Open(t, sim.XDR())
	for want, req := range map[mad.Status]mad.Request{
		mad.StatusUnsupportedMethod:    {Method: mad.MethodSet, Attr: &mad.Raw{Attr: mad.Spec{Class: ping.Class(0)}}},
		mad.StatusUnsupportedAttribute: {Attr: &mad.Raw{Attr: mad.Spec{Class: ping.SysstatClass(0), ID: 0x13}}},
	} {
		req.To = mad.ToLID(2)
		if _, err := pp.Do(t.Context(), req); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestPingShowsEveryLoss(t *testing.T) {
	fabric, pp := sim.Open(t, sim.XDR())
	fabric.Inject(sim.Rule{Class: ping.Class(0), Drop: true, Limit: 1})
	if _, err := ping.New(pp, 0).Ping(t.Context(), mad.ToLID(2)); !errors.Is(err, mad.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func TestTextsAreSafeToPrint(t *testing.T) {
	fabric, pp := sim.Open(t, sim.NDR())
	node, system := fabric.Node("host1"), ping.System{Host: "a\x1b\n", CPUs: "b\x1b\nc\n"}
	node.Handle(ping.Class(0), system)
	node.Handle(ping.SysstatClass(0), system)
	client, to := ping.New(pp, 0), mad.ToLID(node.LID())
	pong, pingErr := client.Ping(t.Context(), to)
	host, hostErr := client.Host(t.Context(), to)
	cpus, cpusErr := client.CPUs(t.Context(), to)
	if err := errors.Join(pingErr, hostErr, cpusErr); err != nil || pong.Host != `a\x1b\x0a` || host != pong.Host || cpus != "b\\x1b\nc\n" {
		t.Errorf("got %q, %q, %q, %v", pong.Host, host, cpus, err)
	}
}

func ExampleStats() {
	var stats ping.Stats
	stats.Add(ping.Pong{}, mad.ErrTimeout)
	for _, rtt := range []time.Duration{30, 10, 80} {
		stats.Add(ping.Pong{RTT: rtt * time.Microsecond}, nil)
	}
	fmt.Println(stats.Lost(), "of", stats.Sent, "lost;", stats.Min, stats.Mean, stats.Max)
	// Output: 1 of 4 lost; 10µs 40µs 80µs
}

func Example() {
	fabric, err := sim.New(sim.XDR(), nil)
	if err != nil {
		panic(err)
	}
	defer fabric.Close()

	// On the far host:
	far, err := mad.Open(&mad.Config{Host: fabric.Host(fabric.Node("host3"))})
	if err != nil {
		panic(err)
	}
	defer far.Close()
	server, err := far.Listen(ping.Class(0), ping.System{Host: "storage7"}, mad.MethodGet)
	if err != nil {
		panic(err)
	}
	defer server.Close()

	// On this one:
	pp, err := mad.Open(&mad.Config{Host: fabric.Host()})
	if err != nil {
		panic(err)
	}
	defer pp.Close()
	pong, err := ping.New(pp, 0).Ping(context.Background(), mad.ToLID(4))
	fmt.Println(pong.Host, err)
	// Output: storage7 <nil>
}
