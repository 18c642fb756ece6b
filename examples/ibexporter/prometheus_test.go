package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/internal/testenv"
)

func promtool(t *testing.T, input []byte, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "promtool"), args...)
	cmd.Stdin = bytes.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

func TestAlertRules(t *testing.T) {
	promtool(t, nil, "check", "rules", "--lint-fatal", "alerts.yml")
	promtool(t, nil, "test", "rules", "testdata/alerts_test.yml")
}

func TestPrometheusScrapes(t *testing.T) {
	program := testenv.Program(t, "prometheus")
	fab, _ := sim.Open(t, planarized)
	fab.Node("host3").Port(2).Cut()
	fab.Node("host3").SetDescription(`a"} 7 \n é`)
	fab.Reroute()
	metrics, _ := serve(t, fab.Host(), complete, "--interval", "1h")
	text := get(t, metrics, "")
	promtool(t, text, "check", "metrics")

	rules, err := filepath.Abs("alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	config := fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: infiniband, static_configs: [{targets: [%q]}]}]`,
		rules, strings.TrimSuffix(strings.TrimPrefix(metrics, "http://"), "/metrics"))
	address, log := freeAddress(t), new(logBuffer)
	cmd := exec.CommandContext(t.Context(), program, "--config.file", writeFile(t, config),
		"--storage.tsdb.path", t.TempDir(), "--web.listen-address", address)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test kills it

	for expr, want := range map[string]string{
		`up`: "1",
		// All that was sent is stored, so no series came twice.
		`count({__name__=~"infiniband_.+"})`:                                               fmt.Sprint(len(parsePage(t, bytes.NewReader(text)))),
		`infiniband_node_info{description="a\"} 7 \\n é"}`:                                 "1",
		`sum(infiniband_findings{kind="plane-down"})`:                                      "1",
		`sum(infiniband_findings{kind="duplicate-guid"})`:                                  "0",
		`count(ALERTS{alertname="InfinibandError",kind="plane-down",description=~"a.*é"})`: "1",
	} {
		eventually(t, func() string {
			if diff := cmp.Diff([]string{want}, query(address, expr)); diff != "" {
				return expr + ": " + diff + log.String()
			}
			return ""
		})
	}
}

// query returns the values of an expression, or what kept it from them.
func query(address, expr string) (values []string) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(expr))
	if err != nil {
		return []string{err.Error()}
	}
	defer reply.Body.Close()
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.Number } // a time and a value
		}
	}
	if err := json.NewDecoder(reply.Body).Decode(&answer); err != nil {
		return []string{err.Error()}
	}
	for _, r := range answer.Data.Result {
		values = append(values, r.Value[1].String())
	}
	return values
}

func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
