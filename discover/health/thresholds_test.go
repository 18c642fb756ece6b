package health_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad/perf"
)

var thresholdSpellings = map[string]string{
	"clean":            "# limits\n\nSymbolErrorCounter=10\nPortXmitWait=1000\n",
	"no last newline":  "SymbolErrorCounter=10\nPortXmitWait=1000",
	"CRLF":             "# limits\r\n\r\nSymbolErrorCounter=10\r\nPortXmitWait=1000\r\n",
	"CR":               "# limits\rSymbolErrorCounter=10\rPortXmitWait=1000\r",
	"byte-order mark":  "\ufeffSymbolErrorCounter=10\nPortXmitWait=1000\n",
	"spaces":           "  SymbolErrorCounter = 10 \n \t\n\tPortXmitWait\t=\t1000\n",
	"no-break spaces":  "SymbolErrorCounter\u00a0=\u00a010\nPortXmitWait=1000\u00a0\n",
	"case":             "symbolerrorcounter=10\nPORTXMITWAIT=1000\n",
	"comments":         "SymbolErrorCounter=10 # per day\n  # LinkDownedCounter=1\nPortXmitWait=1000#x\n",
	"Latin-1 comment":  "# f\xfcr alle\nSymbolErrorCounter=10\nPortXmitWait=1000\n",
	"other separators": "SymbolErrorCounter: 10\nPortXmitWait 1000;\n",
	"quotes":           "SymbolErrorCounter=\"10\"\n'PortXmitWait'='1000'\n",
	"hexadecimal":      "SymbolErrorCounter=0xA\nPortXmitWait=0X3e8\n",
	"older names":      "SymbolErrors=10\nXmtWait=1000\n",
	"repeated":         "SymbolErrorCounter=10\nPortXmitWait=1000\nSymbolErrorCounter=10\n",
}

func TestThresholdsAsPeopleTypeThem(t *testing.T) {
	want := health.Thresholds{Limits: map[perf.Counter]uint64{perf.SymbolErrors: 10, perf.XmitWait: 1000}}
	for name, text := range thresholdSpellings {
		got, err := health.ReadThresholds(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v; -want +got:\n%s", name, err, diff)
		}
	}
}

func TestBadThresholdsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"\nSymbolErorCounter=10":                  `line 2: unknown counter "SymbolErorCounter"`,
		"SymbolErrorCounter":                      "line 1: SymbolErrorCounter has no value",
		"SymbolErrorCounter=":                     "has no value",
		"=10":                                     "not NAME=VALUE",
		"PortXmitWait=1,000":                      `"1,000" is not a count`,
		"PortXmitWait=1.000":                      `"1.000" is not a count`,
		"PortXmitWait=1 000":                      `"1 000" is not a count`,
		"PortXmitWait=10k":                        `"10k" is not a count`,
		"PortXmitWait=-1":                         `"-1" is not a count`,
		"PortXmitWait=18446744073709551616":       "up to 64 bits",
		"PortXmitWait=010":                        "octal",
		"PortXmitPkts=5":                          "only error counters",
		"VL15Dropped=1\r\n\r\nvl15dropped=2":      "line 3: VL15Dropped is 2 here and 1 on line 1",
		"VL15Dropped=1 PortXmitWait=2":            "is not a count",
		"V\x00L\x001\x005\x00":                    "save the file as UTF-8",
		"VL15Dropped\xa0=1":                       "not UTF-8",
		"$ cat error_thresholds\nVL15Dropped=1\n": "line 1:",
	} {
		if _, err := health.ReadThresholds(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got error %v, want %q", text, err, want)
		}
	}
}

// endless is a comment that never ends.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return copy(p, strings.Repeat("\n", len(p))), nil
}

func TestThresholdsSizeLimit(t *testing.T) {
	if _, err := health.ReadThresholds(io.LimitReader(new(endless), health.MaxThresholdsSize)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	var source endless
	if _, err := health.ReadThresholds(&source); err == nil || source.read > health.MaxThresholdsSize+1 {
		t.Errorf("past the limit: error %v after %d bytes", err, source.read)
	}
}

func TestExceeded(t *testing.T) {
	reading := perf.NewCounters(perf.CapXmitWait|perf.CapQP1Dropped, &perf.PortCounters{
		SymbolErrorCounter: 10, LinkDownedCounter: 1, LocalLinkIntegrityErrors: 15, QP1Dropped: 3, PortXmitPkts: 99,
	}, nil)
	type limits = map[perf.Counter]uint64
	always := perf.SetOf(perf.LinkDowned, perf.LocalLinkIntegrityErrors)
	for name, test := range map[string]struct {
		thresholds health.Thresholds
		want       perf.Set
	}{
		"default":      {health.Thresholds{}, always | perf.SetOf(perf.SymbolErrors)},
		"at the limit": {health.Thresholds{Limits: limits{perf.SymbolErrors: 10}}, always},
		"above it":     {health.Thresholds{Limits: limits{perf.SymbolErrors: 9}}, always | perf.SetOf(perf.SymbolErrors)},
		"ignored":      {health.Thresholds{Ignore: always}, perf.SetOf(perf.SymbolErrors)},
		"saturated":    {health.Thresholds{Limits: limits{perf.SymbolErrors: 10, perf.LocalLinkIntegrityErrors: 100}}, always},
		"added":        {health.Thresholds{Limits: limits{perf.SymbolErrors: 10, perf.QP1Dropped: 2}}, always | perf.SetOf(perf.QP1Dropped)},
	} {
		if got := test.thresholds.Exceeded(&reading); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func FuzzReadThresholds(f *testing.F) {
	for _, text := range thresholdSpellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := health.ReadThresholds(strings.NewReader(text))
		if err != nil {
			return
		}
		var clean strings.Builder
		for c, limit := range got.Limits {
			fmt.Fprintf(&clean, "%v=%d\n", c, limit)
		}
		again, err := health.ReadThresholds(strings.NewReader(clean.String()))
		if diff := cmp.Diff(got, again); err != nil || diff != "" {
			t.Errorf("rewritten as %q: error %v\n%s", &clean, err, diff)
		}
	})
}
