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

func TestRealTopologiesHaveNoFinding(t *testing.T) {
	for _, name := range []string{"ndr-622.txt", "qdr-152.txt", "mixed-with-warnings.txt", "plafrim/ports.txt"} {
		saved := readSample(t, name, topofile.Read)
		_, pp := sim.Open(t, saved)
		found, err := check(t.Context(), smp.New(pp), scan(t, pp), nil)
		if found = append(found, health.Inspect(saved)...); len(found) != 0 || err != nil {
			t.Errorf("%s: %q, error %v", name, describe(found), err)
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
