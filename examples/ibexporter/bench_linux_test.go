package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-infiniband/ib/internal/testenv"
)

const releasedCommit = "b4437c5"

var large = flag.Bool("large", false, "benchmark 4,032 hosts, which takes a quarter of an hour, and not 16")

// BenchmarkBesideTheRelease runs this exporter and the released one, each as a process
// that also holds the simulator. It gives the CPU time of each of these steps, and the
// peak RSS of them all:
//
//   - start: making the fabric, and the first poll
//   - first: the scrape after that, for which everything is new
//   - poll and scrape: the next of each, on a fabric that has not changed
//   - third: the third poll, which is also a full scan
//
// "all" has every metric, and its first and third polls are also slow ones. "same" has
// --skip-physical, and so about the metrics of the release.
func BenchmarkBesideTheRelease(b *testing.B) {
	tree, interval := "Leaves: 4, Spines: 2, HostsPerLeaf: 4", 2*time.Second
	if *large {
		tree, interval = "Leaves: 56, Spines: 72, HostsPerLeaf: 72, LeafPorts: 144, SpinePorts: 144", time.Minute
	}
	old := b.TempDir()
	if out, err := exec.CommandContext(b.Context(), "sh", "-c", `git -C ../.. archive "$0" | tar -x -C "$1"`, releasedCommit, old).CombinedOutput(); err != nil {
		testenv.Missing(b, "no released commit: %v: %s", err, out)
	}
	released := build(b, old+"/examples/ibexporter", "main.go", "main", "sim.New(tree, nil)", "site(); _ = tree", tree)
	current := build(b, ".", "../internal/cli/sim.go", "cli", "sim.New(sim.XDR(), &opts)", "site()", tree)
	for _, encoding := range []string{"gzip", "identity"} {
		for _, run := range [][]string{
			{"released", released},
			{"same", current, "--slow-interval", (2 * interval).String(), "--skip-physical"},
			{"all", current, "--slow-interval", (2 * interval).String()},
		} {
			b.Run(encoding+"/"+run[0], func(b *testing.B) {
				for b.Loop() {
					measure(b, run[1:], interval, encoding)
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// build compiles the exporter in a folder, with the call in one file that makes the fabric
// of --sim xdr replaced. The release can simulate no other.
func build(b *testing.B, folder, file, pkg, call, replacement, tree string) (program string) {
	file, err := filepath.Abs(filepath.Join(folder, file))
	code := readFile(b, file)
	if err != nil || !strings.Contains(code, call) {
		b.Fatalf("%s lacks %s: %v", file, call, err)
	}
	site := strings.NewReplacer("PACKAGE", pkg, "TREE", tree).Replace(readFile(b, "testdata/site.go.txt"))
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
		file: writeFile(b, strings.Replace(code, call, replacement, 1)),
		filepath.Join(filepath.Dir(file), "site.go"): writeFile(b, site),
	}})
	if err != nil {
		b.Fatal(err)
	}
	program = filepath.Join(b.TempDir(), "ibexporter")
	cmd := exec.CommandContext(b.Context(), "go", "build", "-C", folder, "-overlay", writeFile(b, string(overlay)), "-o", program)
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	return program
}

func measure(b *testing.B, argv []string, interval time.Duration, encoding string) {
	address := freeAddress(b)
	cmd := exec.CommandContext(b.Context(), argv[0], append(argv[1:], "--sim", "xdr", "--listen", address, "--interval", interval.String())...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	// settle reports the CPU time since its last call, once the process is idle.
	var used float64
	settle := func(unit string) {
		before := used
		for last := -1.0; used != last; used = cpuSeconds(b, cmd.Process.Pid) {
			last = used
			time.Sleep(interval / 30)
		}
		b.ReportMetric(used-before, unit)
	}

	url := "http://" + address + "/metrics"
	settle("start-cpu-s")
	started := time.Now() // so the later polls begin before each interval from now
	get(b, url, encoding)
	settle("first-cpu-s")
	time.Sleep(time.Until(started.Add(interval)))
	settle("poll-cpu-s")
	body := get(b, url, encoding)
	settle("scrape-cpu-s")
	time.Sleep(time.Until(started.Add(2 * interval)))
	settle("third-cpu-s")
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindStringSubmatch(readFile(b, fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)))
	b.ReportMetric(parseNumber(b, peak[1])*1024/1e6, "peak-MB")
	b.ReportMetric(float64(len(body))/1e6, "body-MB")

	if encoding == "gzip" {
		r, err := gzip.NewReader(bytes.NewReader(body))
		if err == nil {
			body, err = io.ReadAll(r)
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	if !bytes.Contains(body, []byte("\ninfiniband_poll_complete 1\n")) || bytes.Contains(body, []byte("poll_complete 0\n")) {
		b.Fatal("the scrape is not of complete polls")
	}
	b.ReportMetric(float64(bytes.Count(body, []byte("\ninfiniband_"))), "series")
}

// cpuSeconds returns the user and system time of a process, to a hundredth of a second.
func cpuSeconds(b *testing.B, pid int) float64 {
	fields := strings.Fields(readFile(b, fmt.Sprintf("/proc/%d/stat", pid)))
	return (parseNumber(b, fields[13]) + parseNumber(b, fields[14])) / 100
}

func parseNumber(b *testing.B, text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		b.Fatal(err)
	}
	return n
}
