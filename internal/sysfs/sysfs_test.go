package sysfs

import (
	"testing"

	"github.com/go-infiniband/ib/speed"
)

func TestRateIsTheKernels(t *testing.T) {
	for text, want := range map[string]string{
		"1xSDR": "2.5 Gb/sec (1X SDR)", "4xQDR": "40 Gb/sec (4X QDR)", "4xFDR": "56 Gb/sec (4X FDR)",
		"4xFDR10": "40 Gb/sec (4X FDR10)",
		"4xEDR":   "100 Gb/sec (4X EDR)", "2xNDR": "200 Gb/sec (2X NDR)", "1xXDR": "200 Gb/sec (1X XDR)",
	} {
		r, err := speed.ParseRate(text)
		p := Port{Rate: func() (speed.Rate, error) { return r, err }}
		if got, err := p.rateText(); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}
