package topofile_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/google/go-cmp/cmp"
)

// slurm returns the lines of a topology.conf that are not comments, and the
// descriptions of the unplaced adapters.
func slurm(t *testing.T, f *discover.Fabric, opts *topofile.SlurmOptions) (lines, unplaced []string) {
	t.Helper()
	var b strings.Builder
	nodes, err := topofile.WriteSlurm(&b, f, opts)
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range nodes {
		if unplaced = append(unplaced, n.RawDescription()); !strings.Contains(b.String(), n.GUID.String()) {
			t.Errorf("the file does not mention %v", n)
		}
	}
	for line := range strings.SplitSeq(b.String(), "\n") {
		if line != "" && line[0] != '#' {
			lines = append(lines, strings.TrimPrefix(line, "SwitchName="))
		}
	}
	return lines, unplaced
}

// twoGroups cables hosts n1 to n3 and n4 to n6 to a leaf for each rail, and each
// rail's leaves to its own spine. It leaves out one cable of n2.
func twoGroups(r *rack, adapter func(host, rail int) string) {
	for rail := range 2 {
		for host := 1; host <= 6; host++ {
			if host != 2 || rail != 1 {
				r.cable(adapter(host, rail), fmt.Sprint("sw-leaf", (host-1)/3, rail), "1xXDR")
			}
		}
		for group := range 2 {
			r.cable(fmt.Sprint("sw-leaf", group, rail), fmt.Sprint("sw-spine", rail), "4xXDR")
		}
	}
}

func rails(host, rail int) string { return fmt.Sprintf("n%d mlx5_%d", host, rail) }

func TestSlurmTrees(t *testing.T) {
	two := []string{"leaf0 Nodes=n[1-3]", "leaf1 Nodes=n[4-6]", "spine0 Switches=leaf[0-1]"}
	for name, c := range map[string]struct {
		cable func(*rack)
		want  []string
	}{
		"rails": {func(r *rack) { twoGroups(r, rails) }, two},
		"planes with a ring": {func(r *rack) {
			r.planes = 2
			twoGroups(r, func(host, _ int) string { return rails(host, 0) })
			r.cable("sw-leaf0 0", "sw-leaf0 1", "1xSDR")
		}, two},
		"a stray cable": {func(r *rack) {
			twoGroups(r, rails)
			r.cable("n1 mlx5_2", "sw-leaf1 0", "4xNDR")
		}, two},
		"a host on a spine": {func(r *rack) {
			twoGroups(r, rails)
			r.cable("ufm mlx5_0", "sw-spine0", "4xNDR")
		}, []string{two[0], two[1], "leaf2 Nodes=ufm", "spine0 Switches=leaf[0-2]"}},
		"a storage switch": {func(r *rack) {
			twoGroups(r, rails)
			for host := 1; host <= 6; host++ {
				r.cable(rails(host, 4), "sw-store", "4xNDR")
			}
			r.cable("sw-store", "sw-spine0", "4xNDR")
		}, two},
		"two storage switches apart, and a host on neither": {func(r *rack) {
			twoGroups(r, rails)
			for host := 1; host <= 5; host++ {
				r.cable(rails(host, 4), "sw-store0", "4xNDR")
				r.cable(rails(host, 5), "sw-store1", "4xNDR")
			}
			r.cable("oss mlx5_0", "sw-store0", "4xNDR")
		}, []string{two[0], two[1], "leaf2 Nodes=oss", two[2], "fabric0 Switches=leaf2,spine0"}},
		"empty leaves": {func(r *rack) {
			twoGroups(r, rails)
			r.cable("sw-empty0", "sw-spine0", "4xNDR")
			r.cable("sw-empty1", "sw-spine1", "4xNDR")
			r.cable("sw-empty2", "sw-leaf0 0", "4xNDR")
		}, two},
		"leaves in a row": {func(r *rack) {
			for i := range 3 {
				r.cable(rails(i, 0), fmt.Sprint("sw", i), "4xNDR")
			}
			r.cable("sw0", "sw1", "4xNDR")
			r.cable("sw1", "sw2", "4xNDR")
		}, []string{"leaf0 Nodes=n0", "leaf1 Nodes=n1", "leaf2 Nodes=n2", "fabric0 Switches=leaf[0-2]"}},
		"islands": {func(r *rack) {
			r.cable("a", "sw0", "4xNDR")
			r.cable("b", "sw1", "4xNDR")
		}, []string{"leaf0 Nodes=a", "leaf1 Nodes=b"}},
		"padded numbers": {func(r *rack) {
			for name := range strings.FieldsSeq("n10 n9 n08 n09 n11 n007 n n2b 12345678901 12345678902") {
				r.cable(name, "sw", "4xNDR")
			}
		}, []string{"leaf0 Nodes=12[345678901-345678902],n,n[9,08-11,007],n2b"}},
	} {
		var r rack
		c.cable(&r)
		got, _ := slurm(t, r.fabric(), nil)
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}

	got, _ := slurm(t, threeTiers(2048), nil)
	want := []string{"leaf63 Nodes=node[02016-02047]", "spine0 Switches=leaf[0-31]", "spine1 Switches=leaf[32-63]", "core0 Switches=spine[0-1]"}
	if diff := cmp.Diff(want, got[63:]); diff != "" {
		t.Errorf("three tiers:\n%s", diff)
	}
}

func TestSlurmHostNames(t *testing.T) {
	var r rack
	const sw = "sw\nSwitchName=forged \\"
	nameless := []string{"MT4129 ConnectX7   Mellanox Technologies", "localhost.localdomain HCA-1", "", "a,b[1-9] mlx5_0", "x\nSwitchName=y", "Mellanox Technologies", "MT4123 ConnectX6"}
	for _, description := range append([]string{"abc_1 HCA-1", "abc_11.example.org ibp11s0f0", "Mellanox Technologies Aggregation Node"}, nameless...) {
		r.cable(description, sw, "4xNDR")
	}
	r.cable("back mlx5_0", "front mlx5_0", "4xNDR")
	unnamed := r.nodes[nameless[0]]
	f := r.fabric()

	lines, unplaced := slurm(t, f, nil)
	if diff := cmp.Diff([][]string{{"leaf0 Nodes=abc_[1,11]"}, append(nameless, "back mlx5_0", "front mlx5_0")}, [][]string{lines, unplaced}); diff != "" {
		t.Error(diff)
	}
	for _, name := range []string{"abc_2 mlx5_0", "abc_2  MT4123 ConnectX6", "abc_2 HCA-1 (rack 4)"} {
		if lines, _ = slurm(t, f, &topofile.SlurmOptions{Names: topofile.NameMap{unnamed.GUID: name}}); lines[0] != "leaf0 Nodes=abc_[1-2,11]" {
			t.Errorf("mapped to %q: got %q", name, lines)
		}
	}
	lines, _ = slurm(t, f, &topofile.SlurmOptions{HostName: func(n *discover.Node) string {
		if n == unnamed {
			return "mine"
		}
		return n.Description // none is a valid name
	}})
	if diff := cmp.Diff([]string{"leaf0 Nodes=mine"}, lines); diff != "" {
		t.Error(diff)
	}

	var b strings.Builder
	nodes, err := topofile.WriteSlurm(&b, f, &topofile.SlurmOptions{HostName: func(*discover.Node) string { return "" }})
	if err == nil || b.Len() > 0 || len(nodes) != 11 {
		t.Errorf("with no names: got %v, %d bytes and %d adapters", err, b.Len(), len(nodes))
	}
}

// Whatever the cabling of a connected fabric, the result is one tree that has
// each host once, and defines each switch before its use.
func TestSlurmAlwaysGivesOneTree(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var r rack
		switches := 2 + rng.IntN(12)
		sw := func(below int) string { return fmt.Sprint("sw", rng.IntN(below)) }
		for i := 1; i < switches; i++ {
			for range 1 + rng.IntN(2) {
				r.cable(fmt.Sprint("sw", i), sw(i), "4xNDR")
			}
		}
		roots := map[string]bool{}
		for rail := range 1 + rng.IntN(10) {
			host := string(rune('a' + rng.IntN(6)))
			r.cable(fmt.Sprint(host, " mlx5_", rail), sw(switches), "4xNDR")
			roots[host] = true
		}
		lines, _ := slurm(t, r.fabric(), nil)
		for _, line := range lines {
			name, _, _ := strings.Cut(line, " ")
			_, children, _ := strings.Cut(line, "=")
			for _, child := range expand(children) {
				if !roots[child] {
					t.Fatalf("seed %d: %s is undefined or has two parents in %q", seed, child, lines)
				}
				delete(roots, child)
			}
			roots[name] = true
		}
		if len(roots) != 1 {
			t.Fatalf("seed %d: got the roots %v in %q", seed, roots, lines)
		}
	}
}

// expand lists the names of a hostlist whose numbers are not padded.
func expand(list string) (names []string) {
	prefix := ""
	for term := range strings.SplitSeq(list, ",") {
		if before, after, ok := strings.Cut(term, "["); ok {
			prefix, term = before, after
		}
		var first, last int
		if n, _ := fmt.Sscanf(term, "%d-%d", &first, &last); n == 0 {
			names = append(names, term)
			continue
		}
		for i := first; i <= max(first, last); i++ {
			names = append(names, fmt.Sprint(prefix, i))
		}
	}
	return names
}
