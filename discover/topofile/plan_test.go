package topofile_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/internal/testenv"
)

func readPlan(file string) (*health.Plan, error) { return topofile.ReadPlan(strings.NewReader(file)) }

// onPlan returns the findings of a report on its plan, and the holes of that topic.
func onPlan(f *discover.Fabric, plan *health.Plan) (found []health.Finding, holes []discover.Hole) {
	report := (&health.Evidence{Fabric: f}).Judge(&health.CheckOptions{Expect: plan})
	for _, finding := range report.Findings {
		if finding.Kind.Topic() == health.TopicPlan {
			found = append(found, finding)
		}
	}
	for _, o := range report.Outcomes {
		if o.Topic == health.TopicPlan {
			holes = o.Holes
		}
	}
	return found, holes
}

func TestPlansAsSpreadsheetsSaveThem(t *testing.T) {
	want := []string{"{n1 mlx5_0} {leaf 1/3}", "{leaf 1/4} {spine 2}"}
	for name, file := range map[string]string{
		"NDT":            "#StartDevice,StartPort,EndDevice,EndPort,LinkType\nn1,mlx5_0,leaf,1/3, Data\nleaf,1/4,spine,2,Data",
		"NDT among more": ",rack #,#Fields:StartDevice,StartPort,StartDeviceLocation,EndDevice,EndPort,,\n,#1,n1,mlx5_0,x,leaf,1/3,,y\n,,,,,,,,z\n,,leaf,1/4,x,spine,2\n",
		"two files":      "StartDevice,StartPort,EndDevice,EndPort\nn1,mlx5_0,leaf,1/3\nZ-Port;Z-Node;A-Port;A-Node\n2;spine;1/4;leaf\n",
		"titles":         "\ufeffsep=;\r\nHall 2, ports by node;;;\r\n;;;\r\nA-NODE NAME;a-port;Z Node;Z_Port\r\nn1;mlx5_0;leaf;1/3\r\n;;;\r\nRow B;;;\r\nleaf;1/4;spine;2\r\n",
		"quotes":         "\"A-Node\",\"A-Port\",\"Z-Node\",\"Z-Port\",Note\n\"n1\", \"mlx5_0\",leaf,'1/3,\"one,\n\"\"two\"\"\"\nleaf,\"=\"\"1/4\"\"\",spine,2,19\" rack\n",
		"tabs":           "Rack\tA-Node\tA-Port\tZ-Node\tZ-Port\tProtocol\r\tn1\tmlx5_0\tleaf\t1/3\tIB\r\tn1\teno1\tsw\t1\tEthernet\r\t\"leaf\"\t1/4\tspine\t2\t\r",
		"older form":     "Rack,U,Name,HCA/Port,Rack,Name,Name,Port\nA,1,n1,mlx5_0,B,2,leaf,1/3\n# B,2,old,1,B,2,leaf,9\nB,2,leaf,1/4,C,3,spine,2\n",
	} {
		plan, err := readPlan(file)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		var got []string
		for _, c := range plan.Cables {
			if !errors.Is(c.Err, errors.ErrUnsupported) {
				got = append(got, fmt.Sprint(c.A, c.Z))
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestRowsOfAPlanThatCannotBeRead(t *testing.T) {
	rows := map[string]string{
		"host1,mlx5_0,leaf0,":        "lacks a name or a port",
		"host1,mlx5_0":               "lacks a name or a port",
		"host1,mlx5_0,leaf0,2,ibb":   "not a known protocol",
		"host1;mlx5_0;leaf0;2":       "another separator",
		`host1,mlx5_0,leaf0,2,ib,"a`: "never closed",
	}
	for _, date := range []string{"3-Jan", "Jan-03", "03. Mär", "1/3/2026", "01/03/26", "01.02.2001", "2026-01-03 00:00:00", "46025", "1月3日"} {
		rows["host1,mlx5_0,leaf0,"+date] = "is a date"
	}
	fab, _ := sim.Open(t, sim.FatTree{Leaves: 1, HostsPerLeaf: 2})
	for row, reason := range rows {
		plan, err := readPlan("A-Node,A-Port,Z-Node,Z-Port,Protocol\n" + row + "\nhost0,mlx5_0,leaf0,1/1/1\n")
		wantProblems(t, err, map[int]string{2: reason})
		found, holes := onPlan(fab.Topology(), plan)
		if len(holes) != 1 || holes[0].What != "line 2 of the plan" || !strings.Contains(holes[0].Error(), reason) || found != nil {
			t.Errorf("%s: got %v and %v", row, found, holes)
		}
	}
}

func TestStrayQuotesSwallowNoRow(t *testing.T) {
	plan, err := readPlan("Name,Port,Name,Port,Length\na,1,z,1,\"3 m\nb,1,z,2,\nc,1,z,3,\"5 m\n")
	wantProblems(t, err, map[int]string{2: "never closed", 4: "never closed"})
	if plan.Cables[1].A.Node != "b" {
		t.Errorf("got %v", plan.Cables)
	}
}

func TestFilesThatAreNoPlan(t *testing.T) {
	for file, reason := range map[string]string{
		"":                                   "empty",
		"a,b\n1,2\n":                         "A-Node",
		"x\nA-Node,A-Port,Z-Node,Slot\n":     "line 2: the row of column names lacks Z-Port",
		"A-Node,A-Port,Z-Node,Z-Port\n":      "no InfiniBand cable",
		"Name,Port,Name,Port\na,1,b,1-Jan\n": "is a date",
		"PK\x03\x04\x00":                     "as CSV",
		"A\x00-\x00N\x00":                    "UTF-16",
	} {
		if plan, err := readPlan(file); plan != nil || !errors.Is(err, topofile.ErrFormat) || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q: got %v, want %q", file, err, reason)
		}
	}
	if _, err := readPlan("Name,Port,Name,Port" + strings.Repeat("\n", topofile.MaxPlanLines+1)); !errors.Is(err, topofile.ErrTooLarge) {
		t.Errorf("too many lines: %v", err)
	}
}

func TestEverySavedFabricIsAPlan(t *testing.T) {
	fab, _ := sim.Open(t, sim.XDR())
	good := fab.Topology()
	for plane := range uint8(4) {
		fab.Node("host3").Port(plane + 1).Cut()
	}
	for name, write := range formats {
		plan := must(readPlan(written(t, write, good)))
		if found, holes := onPlan(good, plan); found != nil || holes != nil {
			t.Errorf("%s: got %v and %v", name, found, holes)
		}
		if found, holes := onPlan(fab.Topology(), plan); len(found) != 1 || found[0].Kind != health.NodeMissing || holes != nil {
			t.Errorf("%s without a host: got %v and %v", name, found, holes)
		}
	}
}

func TestSheetOfHosts(t *testing.T) {
	fab, _ := sim.Open(t, sim.NDR())
	found, holes := onPlan(fab.Topology(), must(readPlan(`Name,HCA/Port,Name,Port
host0,1,leaf0,1
host1,1,leaf0,2
host2,1,leaf1,2
host3,1,leaf1,1
host4,1,leaf1,3
`)))
	var got []string
	for _, f := range found {
		got = append(got, fmt.Sprint(f.Kind, ": ", f.Detail))
	}
	if diff := cmp.Diff([]string{
		"node-missing: host4 (line 6 of the plan) is not in the fabric; it should be cabled to",
		"link-miscabled: host2 mlx5_0 and host3 mlx5_0 are swapped (lines 4-5 of the plan): exchange this cable with the one in",
	}, got); diff != "" || holes != nil {
		t.Error(diff, holes)
	}
}

func TestSampleFabricsMatchThemselves(t *testing.T) {
	for _, name := range []string{"ndr-622.txt", "qdr-152.txt", "plafrim/ports.txt"} {
		file := string(must(os.ReadFile(testenv.Sample(t, name))))
		if found, holes := onPlan(read(t, file), must(readPlan(file))); found != nil || holes != nil {
			t.Errorf("%s: got %v and %v", name, found, holes)
		}
	}
}

func csvRows(file string) [][]string {
	r := csv.NewReader(strings.NewReader(file))
	r.FieldsPerRecord = -1
	return must(r.ReadAll())
}

// sampleNet builds a net file for the rows of NDT files, with another CSV reader than ours.
func sampleNet(files ...string) string {
	blade := regexp.MustCompile(`^Blade (\d+)_Port (\d)/(\d+)$`)
	end := func(device, port string) (node, number string) {
		if m := blade.FindStringSubmatch(port); m != nil {
			return fmt.Sprintf("MF0;%s:MCS8500/L%02s/U%s", strings.ToLower(device), m[1], m[2]), m[3]
		}
		if number, ok := strings.CutPrefix(port, "Port "); ok {
			return "MF0;" + strings.ToLower(device) + ":MQM8700/U1", number
		}
		return device, "1"
	}
	var order []string
	records := map[string]string{}
	for _, file := range files {
		for _, row := range csvRows(file)[1:] {
			a, p := end(row[3], row[4])
			z, q := end(row[6], row[7])
			for _, e := range [][4]string{{a, p, z, q}, {z, q, a, p}} {
				if records[e[0]] == "" {
					order, records[e[0]] = append(order, e[0]), fmt.Sprintf("Hca 1 %q\n", e[0])
					if strings.HasPrefix(e[0], "MF0;") {
						records[e[0]] = fmt.Sprintf("Switch 41 %q\n", e[0])
					}
				}
				records[e[0]] += fmt.Sprintf("[%s] %q[%s]\n", e[1], e[2], e[3])
			}
		}
	}
	var net strings.Builder
	for _, name := range order {
		net.WriteString(records[name] + "\n")
	}
	return net.String()
}

// One site's plans have two faults: a director's name stands for two, and the servers
// of every rack have the same names.
func TestSamplePlans(t *testing.T) {
	trunks := string(must(os.ReadFile(testenv.Sample(t, "plans/ndt.csv"))))
	hosts := string(must(os.ReadFile(testenv.Sample(t, "plans/ndth2s.csv"))))
	raw := trunks
	mend := func(file string, edit func(row []string, taken bool)) string {
		rows, seen := csvRows(file), map[string]bool{}
		for _, row := range rows[1:] {
			port := row[6] + row[7]
			edit(row, seen[port])
			seen[port] = true
		}
		var out strings.Builder
		_ = csv.NewWriter(&out).WriteAll(rows) // a Builder takes everything
		return out.String()
	}
	trunks = mend(trunks, func(row []string, taken bool) {
		if taken {
			row[6] += "B"
		}
	})
	hosts = mend(hosts, func(row []string, _ bool) { row[3] = strings.TrimSpace(row[0]) + " " + row[3] })
	net := sampleNet(trunks, hosts)
	plan := must(readPlan(trunks + hosts))
	if found, holes := onPlan(read(t, net), plan); found != nil || holes != nil || len(plan.Cables) != 720 {
		t.Fatalf("%d cables: got %v and %v", len(plan.Cables), found, holes)
	}
	found, holes := onPlan(read(t, net), must(readPlan(raw)))
	if found != nil || len(holes) != 1 || strings.Count(holes[0].What, "-") != 40 || !strings.Contains(holes[0].Error(), "more than one cable") {
		t.Errorf("the plan as it is: got %v and %v", found, holes)
	}

	fab, _ := sim.Open(t, read(t, net))
	leaf := fab.Node("dsm07-0101-0806-02ib0")
	a, b := leaf.Port(21).Peer(), leaf.Port(30).Peer()
	leaf.Port(21).Connect(b)
	leaf.Port(30).Connect(a)
	leaf.Port(35).Cut()
	leaf.Port(19).Connect(fab.Node("dsm07-0101-0806-03ib0").Port(19))
	fab.Node("dsm07-0101-0806-07ib0").Kill()
	found, holes = onPlan(fab.Topology(), plan)
	var kinds []health.Kind
	for _, f := range found {
		kinds = append(kinds, f.Kind)
	}
	if !slices.Equal(kinds, []health.Kind{health.NodeMissing, health.LinkMissing, health.LinkMiscabled, health.LinkUnexpected}) || holes != nil {
		t.Errorf("with four faults: got %v and %v", found, holes)
	}
}

func FuzzReadPlan(f *testing.F) {
	f.Add("#Fields:StartDevice,StartPort,EndDevice,EndPort,LinkType\nleaf0,Port 5,spine0,Blade 1_Port 1/1,Data\nhost0,host0 mlx5_0,leaf0,1/1/1,Data\n")
	f.Add("t;\nA-Node;A-Port;Z-Node;Z-Port\nhost1;mlx5_0 P2;leaf0;sw1p2pl1\nhost2;1;leaf0/U2;2\n\"host3\";2;leaf9;3-Jan\nleaf1;5;spine1;1\n")
	f.Add("Name\tHCA/Port\tName\tPort\nhost0\t1\tleaf0\t2\nhost1\t1\tleaf0\t1\nx\t1\ty\t1\nleaf0\t3\ty\t2")
	tree := sim.XDR()
	tree.PrismLeaves, tree.SpinePorts = 1, 4
	planes, _ := sim.Open(f, tree)
	classic, _ := sim.Open(f, sim.NDR())
	fabrics := []*discover.Fabric{planes.Topology(), classic.Topology()}
	f.Fuzz(func(t *testing.T, file string) {
		plan, err := readPlan(file)
		checkResult(t, plan != nil, err)
		for i := 0; plan != nil && i < len(fabrics); i++ {
			found, holes := onPlan(fabrics[i], plan)
			if err != nil && holes == nil {
				t.Errorf("a plan with the error %v has no hole", err)
			}
			if shown := fmt.Sprint(found, holes); strings.ContainsAny(shown, "\x1b\n") {
				t.Errorf("not safe to print: %q", shown)
			}
		}
	})
}
