package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
)

// Without --all, a report has at most 80 lines, whatever the fabric.
const (
	mostOfAKind  = 20
	mostFindings = 55
)

type printer struct {
	*health.Report
	*options
	app   *cli.App
	named map[string]int // how many nodes have each name
}

func newPrinter(app *cli.App, r *health.Report, o *options) *printer {
	p := &printer{r, o, app, map[string]int{}}
	for n := range r.Evidence.Fabric.Nodes() {
		p.named[app.NodeName(n)]++
	}
	return p
}

// name adds the GUID to a name that several nodes have.
func (p *printer) name(n *discover.Node) string {
	name := p.app.NodeName(n)
	if p.named[name] > 1 {
		return fmt.Sprintf(`"%s" %v`, name, n.GUID)
	}
	return `"` + name + `"`
}

func (p *printer) print(w io.Writer) {
	for _, o := range p.Outcomes {
		fmt.Fprintf(w, "%-10v %s\n", o.Topic, p.outcome(o))
		if missed := slices.Concat(o.Holes, o.Unchecked); p.all && len(missed) > 1 {
			for _, h := range missed {
				fmt.Fprintf(w, "  %s: %v\n", p.what(h), h.Err)
			}
		}
	}
	p.printFindings(w)

	f, links := p.Evidence.Fabric, 0
	for range f.Links() {
		links++
	}
	fmt.Fprintf(w, "\nnodes: %d, links: %d, findings: %d", f.Len(), links, len(p.Faults()))
	if p.Err() != nil {
		fmt.Fprint(w, " (incomplete)")
	}
	fmt.Fprintln(w)
}

func (p *printer) outcome(o health.Outcome) string {
	line := o.Status.String()
	missed := slices.Concat(o.Holes, o.Unchecked)
	switch {
	case o.Status == health.NotChecked && missed[0].What == o.Topic.String():
		return fmt.Sprintf("%s: %s", line, p.whyNot(o.Topic, missed[0].Err))
	case o.Status == health.NotChecked:
		return fmt.Sprintf("%s: %s", line, p.missed(missed))
	case o.Status == health.Passed && len(missed) > 0:
		line += " in part"
	case o.Status == health.Found && o.Faults == 0:
		line += " only effects of other findings"
	case o.Status == health.Found:
		line += fmt.Sprint(" ", o.Faults)
	}
	if o.Silenced > 0 {
		line += fmt.Sprintf(", with %d silenced", o.Silenced)
	}
	if o.Topic == health.TopicManagers {
		line += p.managers()
	}
	if len(missed) > 0 {
		line += "; not checked: " + p.missed(missed)
	}
	return line
}

// whyNot gives the reason for which a topic was not read at all.
func (p *printer) whyNot(t health.Topic, err error) string {
	switch {
	case !errors.Is(err, health.ErrNotRead):
		return err.Error()
	case p.file != "":
		return "the file does not hold that"
	case t == health.TopicCounters && p.SkipCounters, t == health.TopicRoutes && p.SkipRoutes:
		return "skipped"
	case p.SkipPhysical && t != health.TopicCounters && t != health.TopicRoutes:
		return "skipped"
	}
	return "no node has any"
}

// missed tells the first thing that was not checked, and counts the rest.
func (p *printer) missed(holes []discover.Hole) string {
	first, alike := holes[0], 0
	for _, h := range holes[1:] {
		if h.What == first.What {
			alike++
		}
	}
	line := p.what(first)
	if alike > 0 {
		line += fmt.Sprintf(" and %d more", alike)
	}
	line += ": " + first.Err.Error()
	if others := len(holes) - 1 - alike; others > 0 {
		line += fmt.Sprintf("; --all lists %d more", others)
	}
	return line
}

// what names a thing that was not checked. Without --all, it leaves out the middle
// of a long list of a plan's lines.
func (p *printer) what(h discover.Hole) string {
	const mostItems = 8
	what := h.What
	if items := strings.Split(what, ", "); !p.all && len(items) > mostItems {
		what = strings.Join(items[:mostItems-1], ", ") + ", ..., " + items[len(items)-1]
	}
	if h.Node != nil {
		what += " of " + p.name(h.Node)
	}
	if h.Port != nil && h.Port.Number != 0 && p.all {
		what += fmt.Sprint(" port ", h.Port.Number)
	}
	return what
}

func (p *printer) managers() (line string) {
	standbys := 0
	for _, m := range p.Evidence.Managers {
		switch {
		case m.State == mad.SMStandby:
			standbys++
		case m.State == mad.SMMaster && line == "" && m.Port != nil:
			line = fmt.Sprintf("; the master is %s (LID %v)", p.name(m.Port.Node), m.LID)
		case m.State == mad.SMMaster && line == "":
			line = fmt.Sprintf("; the master is at LID %v", m.LID)
		}
	}
	switch {
	case line == "":
		return ""
	case standbys == 0:
		return line + ", with no standby"
	}
	return fmt.Sprintf("%s, with %d on standby", line, standbys)
}

func (p *printer) printFindings(w io.Writer) {
	total := map[health.Kind]int{}
	for _, f := range p.Findings {
		total[f.Kind]++
	}
	most := quota(total)
	shown := map[health.Kind]int{}
	var severity health.Severity
	var hidden []string
	for _, f := range p.Findings {
		shown[f.Kind]++
		if !p.all && shown[f.Kind] > most {
			if shown[f.Kind] == total[f.Kind] {
				hidden = append(hidden, fmt.Sprintf("%d %v", total[f.Kind]-most, f.Kind))
			}
			continue
		}
		if f.Kind.Severity() != severity {
			severity = f.Kind.Severity()
			fmt.Fprintf(w, "\n%vs:\n", severity)
		}
		fmt.Fprintln(w, f.Describe(p.name))
		for i := 0; p.all && i < len(f.Also); i++ {
			fmt.Fprintln(w, "  "+f.Also[i].Describe(p.name))
		}
	}
	if hidden != nil {
		fmt.Fprintf(w, "\nnot shown: %s; --all shows them\n", strings.Join(hidden, ", "))
	}
}

// quota returns how many findings of each kind fit.
func quota(total map[health.Kind]int) int {
	for most := mostOfAKind; most > 1; most-- {
		lines := 0
		for _, n := range total {
			lines += min(n, most)
		}
		if lines <= mostFindings {
			return most
		}
	}
	return 1
}
