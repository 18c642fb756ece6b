package health_test

import (
	"io"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/internal/testenv"
	"github.com/go-infiniband/ib/smp"
)

func readSample[T any](t *testing.T, name string, read func(io.Reader) (T, error)) T {
	t.Helper()
	file, err := os.Open(testenv.Sample(t, name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	value, err := read(file)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// Each finding here has been checked against the lines of its file.
func TestFindingsOfRealTopologies(t *testing.T) {
	for name, want := range map[string]map[health.Kind]int{
		"ndr-622.txt":             {health.UplinksMissing: 12, health.OffRail: 1, health.AdaptersMissing: 1},
		"qdr-152.txt":             {health.UplinksMissing: 1},
		"mixed-with-warnings.txt": {health.LoopbackCable: 3},
		"plafrim/ports.txt":       {health.UplinksMissing: 1, health.LinkSlow: 1},
	} {
		saved := readSample(t, name, topofile.Read)
		_, pp := sim.Open(t, saved)
		live, err := check(t.Context(), smp.New(pp), scan(t, pp), &health.CheckOptions{SkipRoutes: true})
		for _, found := range [][]health.Finding{live, (&health.Evidence{Fabric: saved}).Judge(nil).Findings} {
			if diff := cmp.Diff(want, countKinds(found)); diff != "" || err != nil {
				t.Errorf("%s: error %v\n%s", name, err, diff)
			}
		}
	}
}

func TestFindingsInRealTablesAreTrue(t *testing.T) {
	tables, err := topofile.ReadRoutesFS(os.DirFS(testenv.Sample(t, "plafrim")), "routes")
	if err != nil {
		t.Fatal(err)
	}
	f := readSample(t, "plafrim/ports.txt", topofile.Read)
	found := health.InspectRoutes(f, tables)
	t.Logf("findings: %q", describe(found))
	if diff := cmp.Diff(walkAllPairs(f, tables), faultsOf(found)); diff != "" || len(tables) != 9 {
		t.Errorf("%d tables; -walked +found:\n%s", len(tables), diff)
	}
}
