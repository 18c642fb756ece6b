package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/speed"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var planarized = sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 2, Planes: 4, Ring: true}

func export(t *testing.T, tree sim.FatTree) (*sim.Fabric, *exporter) {
	fab, _ := sim.Open(t, tree)
	host := fab.Host()
	e := &exporter{
		open: func() (*mad.PortPair, error) { return mad.Open(&mad.Config{Host: host}) },
		log:  slog.New(slog.DiscardHandler),
	}
	t.Cleanup(e.disconnect)
	return fab, e
}

const absent = -1

// expect polls, and checks series named as in "port_state 0x… 1": the metric, then
// its label values in the order of their names.
func expect(t *testing.T, e *exporter, want map[string]float64) {
	t.Helper()
	e.poll(t.Context())
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(e)
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	got := make(map[string]float64)
	for name := range want {
		got[name] = absent
	}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name := strings.TrimPrefix(family.GetName(), "infiniband_")
			for _, l := range m.GetLabel() {
				name += " " + l.GetValue()
			}
			if _, ok := want[name]; ok {
				got[name] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func of(metric string, n *sim.Node, labels ...string) string {
	return strings.Join(append([]string{metric, n.GUID().String()}, labels...), " ")
}

func TestPlanesAndLinks(t *testing.T) {
	fab, e := export(t, planarized)
	host, leaf := fab.Node("host3"), fab.Node("leaf1/U2")
	expect(t, e, map[string]float64{
		"up": 1, "poll_complete": 1,
		of("aggregate_rate_bytes_per_second", host):                    100e9,
		of("plane_up", host, "2"):                                      1,
		of("port_state", leaf, "2"):                                    4,
		of("port_rate_bytes_per_second", leaf, "2"):                    25e9,
		of("link_info", leaf, host.GUID().String(), "2", "2", "1xXDR"): 1,
	})

	host.Port(2).Cut()
	host.Port(3).Degrade(speed.Rate{Speed: speed.NDR})
	host.SetDescription("a\"\n\xff")
	expect(t, e, map[string]float64{
		of("aggregate_rate_bytes_per_second", host):  62.5e9,
		of("plane_up", host, "2"):                    0,
		of("port_state", leaf, "2"):                  1,
		of("port_rate_bytes_per_second", leaf, "2"):  absent,
		of("findings", host, "plane-slow", "3", "3"): 1,
		of(`node_info a"\x0a\xff`, host, "CA"):       1,
	})
	if problems, err := testutil.CollectAndLint(e); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
}

func TestPlaneOutOfSightIsNotDown(t *testing.T) {
	fab, e := export(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 2, Planes: 4})
	local, far := fab.Node("host0"), fab.Node("host1")
	local.Port(4).Cut()
	expect(t, e, map[string]float64{
		"poll_complete":                            0,
		of("plane_up", local, "4"):                 0,
		of("plane_up", far, "3"):                   1,
		of("plane_up", far, "4"):                   absent,
		of("plane_unseen", far, "4"):               1,
		"poll_holes scan":                          1,
		of("aggregate_rate_bytes_per_second", far): absent,
	})
}

func TestHungSwitchIsNotPlanesDown(t *testing.T) {
	fab, e := export(t, planarized)
	host := fab.Node("host3")
	expect(t, e, map[string]float64{"poll_holes scan": 0, "poll_holes counters": 0, of("plane_unseen", host, "2"): absent})
	fab.Node("leaf1/U2").Hang()
	expect(t, e, map[string]float64{
		"up": 1, "poll_complete": 0, "poll_holes scan": 3,
		of("plane_up", host, "2"):                                      absent,
		of("plane_unseen", host, "2"):                                  1,
		of("aggregate_rate_bytes_per_second", host):                    absent,
		of("findings", fab.Node("spine0/U2"), "peer-silent", "2", "2"): 1,
		of("port_stale", fab.Node("leaf1/U2"), "1"):                    1,
		of("port_stale", fab.Node("leaf0/U1"), "1"):                    absent,
	})
}

func TestBlindIsNotUp(t *testing.T) {
	for name, blind := range map[string]func(*sim.Fabric){
		"link down": func(f *sim.Fabric) { f.Origin().Port(1).Cut() },
		"hung leaf": func(f *sim.Fabric) { f.Node("leaf0").Hang() },
	} {
		t.Run(name, func(t *testing.T) {
			fab, e := export(t, sim.NDR())
			stale := of("port_stale", fab.Node("leaf1"), "1")
			expect(t, e, map[string]float64{"up": 1, stale: absent})
			blind(fab)
			expect(t, e, map[string]float64{"up": 0, "poll_complete": 0, "poll_holes scan": 1, stale: 1})
		})
	}
}

func TestCountersSurvive(t *testing.T) {
	fab, e := export(t, planarized)
	leaf := fab.Node("leaf1")
	errs, state := of("port_symbol_errors_total", leaf, "1"), of("port_state", leaf, "1")

	leaf.Port(1).SetCounter(perf.SymbolErrors, 70)
	expect(t, e, map[string]float64{errs: 70, "poll_complete": 1})

	leaf.Port(1).SetCounter(perf.SymbolErrors, 7) // someone else's reset
	expect(t, e, map[string]float64{errs: 77})

	heal := fab.Inject(sim.Rule{Node: leaf, Class: mad.ClassPerf, Drop: true})
	leaf.Port(1).AddCounter(perf.SymbolErrors, 3)
	expect(t, e, map[string]float64{errs: 77, state: 4, "up": 1, "poll_complete": 0})
	heal()

	fab.Origin().RemoveDevice()
	for range 2 {
		expect(t, e, map[string]float64{errs: 77, state: absent, "up": 0})
	}
	fab.Origin().RestoreDevice()
	expect(t, e, map[string]float64{errs: 80, state: 4, "up": 1, "poll_complete": 1})

	if n := fab.Counts().Sets; n > 0 {
		t.Errorf("sent %d Sets", n)
	}
}

func TestOldHardware(t *testing.T) {
	fab, e := export(t, sim.NDR())
	leaf := fab.Node("leaf1")
	leaf.SetPerfCapabilities(0)
	leaf.Port(1).SetCounter(perf.LinkDowned, 1000)
	expect(t, e, map[string]float64{
		of("port_link_downed_total", leaf, "1"):              255,
		of("port_saturated", leaf, "LinkDownedCounter", "1"): 1,
		of("port_transmit_unicast_packets_total", leaf, "1"): absent,
	})
	if problems, err := testutil.CollectAndLint(e); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
	for c := range perf.AllCounters.All() {
		if counters[c] == nil {
			t.Errorf("%v has no metric", c)
		}
	}
}

func TestWithoutTheSMIDevice(t *testing.T) {
	fab, e := export(t, planarized)
	fab.Origin().RemoveSMI()
	leaf := fab.Node("leaf1")
	expect(t, e, map[string]float64{"up": 1, of("port_state", leaf, "1"): 4, of("port_receive_errors_total", leaf, "1"): 0})
}

func TestServes(t *testing.T) {
	example := helpExample(t)
	ctx, cancel := context.WithCancel(t.Context())
	log, stderr := io.Pipe()
	status := make(chan int)
	go func() {
		defer stderr.Close()
		status <- run(ctx, append(example, "--listen", "localhost:0", "--interval", "50ms"), stderr)
	}()
	defer func() {
		cancel()
		if got := <-status; got != 0 {
			t.Errorf("exit %d", got)
		}
	}()
	line, _ := bufio.NewReader(log).ReadString('\n')
	go func() { _, _ = io.Copy(io.Discard, log) }()
	url := regexp.MustCompile(`http://(127\.0\.0\.1|\[::1\]):\d+/metrics`).FindString(line)
	if url == "" {
		t.Fatalf("the log starts with %q", line)
	}
	defer http.DefaultClient.CloseIdleConnections()

	var body []byte
	for try := 0; !strings.Contains(string(body), "\ninfiniband_up 1\n"); try++ {
		reply, err := http.Get(url)
		if err != nil || try == 1000 {
			t.Fatalf("%v; the last scrape gave %s", err, body)
		}
		body, _ = io.ReadAll(reply.Body)
		_ = reply.Body.Close()
		time.Sleep(10 * time.Millisecond)
	}
	if want := fmt.Sprintf("\ninfiniband_plane_up{guid=%q,plane=\"4\"} 1\n", "0x0002c90300100006"); !strings.Contains(string(body), want) {
		t.Errorf("the scrape lacks %s", want)
	}
}

// helpExample returns the arguments of the example in the help.
func helpExample(t *testing.T) []string {
	t.Helper()
	var text strings.Builder
	status := run(t.Context(), []string{"--help"}, &text)
	match := regexp.MustCompile(`^Serves .+\n\nUsage: .+\nExample: ibexporter (--sim .+)`).FindStringSubmatch(text.String())
	if match == nil || status != 0 {
		t.Fatalf("exit %d, and the help lacks its opening or its example:\n%s", status, &text)
	}
	return strings.Fields(match[1])
}

func TestUsage(t *testing.T) {
	for _, args := range []string{"--sim hdr", "--interval 0s", "--port 300", "extra", "--nonsense"} {
		var stderr strings.Builder
		if got := run(t.Context(), strings.Fields(args), &stderr); got != 2 || stderr.Len() == 0 {
			t.Errorf("%s: exit %d, %q", args, got, &stderr)
		}
	}
	var stderr strings.Builder
	if got := run(t.Context(), strings.Fields("--sim xdr --device mlx5_9"), &stderr); got != 255 || !strings.Contains(stderr.String(), "mlx5_9") {
		t.Errorf("a missing device: exit %d, %q", got, &stderr)
	}
}
