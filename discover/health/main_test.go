package health_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scan returns the fabric, whole or not.
func scan(t testing.TB, pp *mad.PortPair) *discover.Fabric {
	t.Helper()
	f, err := discover.Scan(t.Context(), smp.New(pp), nil)
	if f == nil {
		t.Fatal(err)
	}
	return f
}

var decoration = regexp.MustCompile(`^MF0;|:Q3[24]00_RA| mlx5_0$`)

// short gives the simulator's name for a node, such as "leaf0/U2".
func short(n *discover.Node) string { return decoration.ReplaceAllString(n.Description, "") }

var address = regexp.MustCompile(` \((LID|cage) [^)]*\)`)

// describe gives the lines of findings, without LIDs and cages.
func describe(found []health.Finding) (lines []string) {
	for _, f := range found {
		lines = append(lines, address.ReplaceAllString(f.Describe(short), ""))
	}
	return lines
}

// holes names the ports of a *PartialError.
func holes(t *testing.T, err error) (ports []string) {
	t.Helper()
	if err == nil {
		return nil
	}
	partial, ok := errors.AsType[*health.PartialError](err)
	if !ok || !errors.Is(err, mad.ErrPartial) {
		t.Fatalf("not a PartialError: %v", err)
	}
	for _, h := range partial.Holes {
		if h.Port == nil {
			ports = append(ports, h.What)
			continue
		}
		ports = append(ports, fmt.Sprintf("%s:%d", short(h.Port.Node), h.Port.Number))
	}
	return ports
}

// check is health.Check without the wait between the readings of the counters.
func check(ctx context.Context, c *smp.Client, f *discover.Fabric, opts *health.CheckOptions) ([]health.Finding, error) {
	quick := *cmp.Or(opts, &health.CheckOptions{})
	quick.Interval = time.Nanosecond
	return health.Check(ctx, c, f, &quick)
}

// judge returns the report on a live fabric, without the wait between the readings.
func judge(t testing.TB, pp *mad.PortPair, opts health.CheckOptions) *health.Report {
	t.Helper()
	opts.Interval = time.Nanosecond
	return health.Gather(t.Context(), smp.New(pp), scan(t, pp), &opts).Judge(&opts)
}

func countKinds(found []health.Finding) map[health.Kind]int {
	counts := map[health.Kind]int{}
	for _, f := range found {
		counts[f.Kind]++
	}
	return counts
}
