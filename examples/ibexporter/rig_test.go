package main

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/umad"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var planarized = sim.FatTree{Leaves: 2, Spines: 1, HostsPerLeaf: 2, Planes: 4, Ring: true}

// samples holds series named as in "port_state 0x… 1": the metric, then its label
// values that are not empty, in the order of their names.
type samples map[string]float64

const absent = -1000

func of(metric string, n *sim.Node, labels ...string) string {
	return strings.Join(append([]string{metric, n.GUID().String()}, labels...), " ")
}

// parsePage reads a page with Prometheus's own parser.
func parsePage(t testing.TB, text io.Reader) samples {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(text)
	if err != nil {
		t.Fatal(err)
	}
	vector, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	if err != nil {
		t.Fatal(err)
	}
	got := samples{}
	for _, s := range vector {
		var words []string
		for _, name := range slices.Sorted(maps.Keys(s.Metric)) { // the metric's name sorts first
			if value := s.Metric[name]; value != "" {
				words = append(words, string(value))
			}
		}
		name := strings.TrimPrefix(strings.Join(words, " "), "infiniband_")
		if _, twice := got[name]; twice {
			t.Errorf("%s is there twice", name)
		}
		got[name] = float64(s.Value)
	}
	return got
}

// lacks returns how s differs from the series in want.
func (s samples) lacks(want samples) string {
	got := samples{}
	for name := range want {
		value, ok := s[name]
		if !ok {
			value = absent
		}
		got[name] = value
	}
	return cmp.Diff(want, got)
}

// A rig is a simulated fabric and an exporter on a fake clock, with no network.
type rig struct {
	*sim.Fabric
	t   *testing.T
	e   *exporter
	log logBuffer
}

func simulate(t *testing.T, tree sim.FatTree, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		fab, err := sim.New(tree, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(fab.Close)
		test(&rig{Fabric: fab, t: t})
	})
}

// start runs the exporter, and returns after its first polls.
func (r *rig) start(args ...string) {
	r.t.Helper()
	command := func(ctx context.Context, app *cli.App) error {
		o, err := parse(app)
		if err != nil {
			return err
		}
		r.e = newExporter(o, app.Log())
		return r.e.follow(ctx, app)
	}
	r.t.Cleanup(launch(r.t, r.Host(), command, &r.log, args))
	r.wait(10 * time.Second)
}

func (r *rig) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) scrape() samples {
	r.t.Helper()
	text, _ := r.e.page().text()
	return parsePage(r.t, text)
}

// expect waits, and checks some series.
func (r *rig) expect(after time.Duration, want samples) {
	r.t.Helper()
	r.wait(after)
	if diff := r.scrape().lacks(want); diff != "" {
		r.t.Errorf("-want +got:\n%s%s", diff, &r.log)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// launch runs a command until stop, and fails the test unless it then exits with 0.
// A nil host has no device.
func launch(t *testing.T, host *umad.Host, command cli.Command, log *logBuffer, args []string) (stop func()) {
	if host == nil {
		host = &umad.Host{Sysfs: fstest.MapFS{}}
	}
	ctx, cancel := context.WithCancel(t.Context())
	status := make(chan int, 1)
	go func() {
		status <- cli.Run(ctx, cli.Env{Args: append([]string{"ibexporter"}, args...), Stdout: log, Stderr: log, Host: host}, command)
	}()
	return sync.OnceFunc(func() {
		cancel()
		if got := <-status; got != 0 {
			t.Errorf("exit status %d: %s", got, log)
		}
	})
}

var servingURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+/metrics`)

// serve runs the whole program on loopback, and returns once a scrape has the series.
func serve(t *testing.T, host *umad.Host, want samples, args ...string) (url string, stop func()) {
	t.Helper()
	log := new(logBuffer)
	stop = launch(t, host, run, log, append(args, "--listen", "127.0.0.1:0"))
	t.Cleanup(stop)
	eventually(t, func() string {
		url = servingURL.FindString(log.String())
		if url == "" {
			return "the log has no URL: " + log.String()
		}
		return parsePage(t, bytes.NewReader(get(t, url, ""))).lacks(want)
	})
	return url, stop
}

// eventually fails the test unless check comes to have no complaint.
func eventually(t testing.TB, check func() (complaint string)) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		complaint := check()
		if complaint == "" {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(complaint)
		}
	}
}

// get returns a body as it was sent.
func get(t testing.TB, url, acceptEncoding string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Accept-Encoding", acceptEncoding)
	reply, err := (&http.Transport{DisableKeepAlives: true, DisableCompression: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		t.Fatalf("%s: %v", reply.Status, err)
	}
	return body
}
