package health

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/umad"
)

// A Plan says how a fabric should be cabled: as a saved fabric was, or by a list of
// names. topofile.ReadPlan reads either from a file.
//
// What cannot be matched, or lies behind a hole of the fabric, is a hole of
// [TopicPlan] and no finding. A cable with planes is right if most of its linked
// planes are; the others are left to [TopicPlanes].
type Plan struct {
	// Fabric, if set, is the fabric as it should be, and Cables is not used. Its nodes
	// are found by GUID, or else by a description that only one node has on each side.
	Fabric *discover.Fabric

	// Cables may list a cable from both ends, and once for each plane. Cables between
	// switches are judged only if it has one, and so are those of hosts and of routers.
	Cables []Cable

	// Names holds names for nodes by their GUIDs, as a node-name map does. They come
	// before descriptions, and are the way to name unmanaged switches.
	Names map[umad.GUID]string
}

// A Cable is one row of a [Plan].
//
//ib:json errors
type Cable struct {
	A, Z CableEnd
	// Line is the row's place in its file, from 1, or 0 if it has none.
	Line int
	// Err, if set, says why the row is not judged. The row is then a hole, unless Err
	// matches [errors.ErrUnsupported]. The ports that it names are not unexpected.
	Err error
}

// A CableEnd is a port as people name it, in any letter case.
type CableEnd struct {
	// Node is a host, a managed switch's NAME in "MF0;NAME:MODEL/U1", a whole
	// description, a name of [Plan.Names], or a node GUID after "0x".
	Node string
	// Port is, on a switch, a number such as "3" or "Port 3", or a label such as
	// "1/2/1", "sw2p1" or "Blade 6_Port 2/1". On a host it is the adapter: "mlx5_0",
	// its whole description, or a number from 1, which stands for mlx5_0 or HCA-1.
	// "mlx4_0 P2" is the second port of an adapter.
	Port string
}

// A comparison has three steps. expect_names.go or expect_saved.go finds the plan's
// cables in the fabric. expect_absent.go explains those with an end that is not
// there, and expect_cables.go judges the others and what no row lists.
type comparison struct {
	wiring
	plan   *Plan
	cables []*plannedCable

	// claimed holds the sockets that the plan names, with the cable if that is judged.
	claimed map[socket]*plannedCable
	named   map[*discover.Node]bool // the devices of those sockets
	// excused holds the devices that a row may mean, so that their cables are not unexpected.
	excused map[*discover.Node]bool
	// unlisted reports whether the plan says that no cable belongs between two ports.
	unlisted func(p, q *discover.Port) bool
	// nameless reports whether a node may be any that the plan names.
	nameless func(*discover.Node) bool

	found    []Finding
	judged   int // cables
	unjudged []unjudged
	reasons  map[string]int // the index in unjudged
	Coverage
}

// A plannedCable is a cable of the plan, with its ends looked up.
type plannedCable struct {
	ends [2]plannedEnd
	line int
}

type plannedEnd struct {
	// socket has no device if the node is absent from the fabric.
	socket
	// owner is the host or switch, and text the whole end. Both are the plan's words.
	owner, text string
	typ         umad.NodeType // zero if the node is absent and its port does not tell

	// An absent node has a key, which is the same in all its cables.
	key     string
	guid    umad.GUID // if the plan has it
	adapter bool      // it is an adapter of a host that is there
}

func (e *plannedEnd) absent() bool { return e.device == nil }

// unjudged holds the cables that are passed over for one reason.
type unjudged struct {
	why   error
	lines []int
}

// judgePlan compares a fabric with a plan.
func judgePlan(f *discover.Fabric, plan *Plan, labels map[PortID]string) ([]Finding, Coverage) {
	c := &comparison{
		wiring: wiringOf(f, plan.Names), plan: plan, reasons: map[string]int{},
		claimed: map[socket]*plannedCable{}, named: map[*discover.Node]bool{}, excused: map[*discover.Node]bool{},
	}
	if f.Stopped != nil {
		// A part of the links does not tell which ports are the planes of one cable.
		c.miss(nil, nil, "the plan", f.Stopped)
		return nil, c.Coverage
	}
	if plan.Fabric != nil {
		c.takeSaved(plan.Fabric)
	} else {
		c.takeRows(plan.Cables, labels)
	}
	if len(c.named) == 0 && len(c.cables) > 0 {
		c.miss(nil, nil, "the plan", fmt.Errorf("it names no node of this fabric; its first cable is from %s to %s",
			c.cables[0].ends[0].text, c.cables[0].ends[1].text))
		return nil, c.Coverage
	}
	c.judgeAbsent()
	c.judgeCables()
	if c.judged == 0 {
		c.miss(nil, nil, "the plan", errors.New("none of its cables could be judged"))
	} else {
		c.findUnexpected()
	}
	for _, u := range c.unjudged {
		what := plural(len(u.lines), "cable")
		if runs := lineRuns(u.lines); runs != nil {
			what = lineWord(runs) + strings.Join(runs, ", ")
		}
		c.miss(nil, nil, what+" of the plan", u.why)
	}
	return c.found, c.Coverage
}

// claim notes that the plan names an end.
func (c *comparison) claim(e plannedEnd, cable *plannedCable) {
	if !e.absent() {
		c.claimed[e.socket], c.named[e.device] = cmp.Or(cable, c.claimed[e.socket]), true
	}
}

func (c *comparison) add(cable *plannedCable) {
	c.cables = append(c.cables, cable)
	c.claim(cable.ends[0], cable)
	c.claim(cable.ends[1], cable)
}

// skip notes that the cable on a line is not judged.
func (c *comparison) skip(line int, why error) {
	i, ok := c.reasons[why.Error()]
	if !ok {
		i = len(c.unjudged)
		c.reasons[why.Error()] = i
		c.unjudged = append(c.unjudged, unjudged{why: why})
	}
	c.unjudged[i].lines = append(c.unjudged[i].lines, line)
}

func linesOf(cables ...*plannedCable) (lines []int) {
	for _, cable := range cables {
		if cable.line != 0 {
			lines = append(lines, cable.line)
		}
	}
	return lines
}

// cite returns " (lines 4-6 of the plan)", or nothing if the plan has no lines.
func cite(cables ...*plannedCable) string {
	runs := lineRuns(linesOf(cables...))
	if runs == nil {
		return ""
	}
	return " (" + lineWord(runs) + text.List(runs, strings.Clone) + " of the plan)"
}

// lineRuns returns "4-6" and "9" for 4, 5, 6 and 9. It leaves out 0.
func lineRuns(lines []int) (runs []string) {
	lines = slices.Compact(slices.Sorted(slices.Values(lines)))
	lines = slices.DeleteFunc(lines, func(line int) bool { return line <= 0 })
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && lines[n] == lines[0]+n {
			n++
		}
		run := fmt.Sprint(lines[0])
		if n > 1 {
			run += fmt.Sprint("-", lines[n-1])
		}
		runs, lines = append(runs, run), lines[n:]
	}
	return runs
}

func lineWord(runs []string) string {
	if len(runs) == 1 && !strings.Contains(runs[0], "-") {
		return "line "
	}
	return "lines "
}
