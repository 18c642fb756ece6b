package cli

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad/perf"
)

const defaultThresholdFile = "/etc/infiniband-diags/error_thresholds"

// ThresholdFlags are the flags that say which counts are errors.
type ThresholdFlags struct {
	app      *App
	file     string
	suppress []string
	common   bool
}

// ThresholdFlags defines --threshold-file, -s and -c.
func (a *App) ThresholdFlags() *ThresholdFlags {
	t := &ThresholdFlags{app: a}
	a.Flags.StringVar(&t.file, "threshold-file", defaultThresholdFile, "read the highest counts that pass from `FILE`")
	a.Flags.StringSliceVarP(&t.suppress, "suppress", "s", nil, "ignore the counters in `LIST`")
	a.Flags.BoolVarP(&t.common, "suppress-common", "c", false, "ignore PortRcvSwitchRelayErrors")
	return t
}

// Read returns the thresholds, after [App.Parse]. Only the default file may be
// missing.
func (t *ThresholdFlags) Read() (health.Thresholds, error) {
	var ignore perf.Set
	if err := ignore.UnmarshalText([]byte(strings.Join(t.suppress, ","))); err != nil {
		return health.Thresholds{}, Usagef("--suppress: %w", err)
	}
	if t.common {
		ignore |= perf.SetOf(perf.RcvSwitchRelayErrors)
	}
	thresholds, err := ReadFile(t.file, health.ReadThresholds)
	if errors.Is(err, fs.ErrNotExist) && !t.app.Flags.Changed("threshold-file") {
		err = nil
	}
	thresholds.Ignore = ignore
	return thresholds, err
}
