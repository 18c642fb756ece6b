// Perfquery reads the counters of a node's ports, and resets them if asked to.
//
//	perfquery --sim xdr -x 10 1-3
//	perfquery --sim xdr --json -a 10
package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
	"github.com/go-infiniband/ib/smp"
)

func main() { cli.Main(run) }

// A result is what was read from one port.
type result struct {
	Port      uint8
	Counters  *perf.Counters      `json:",omitempty"` // from PortCounters or PortCountersExtended
	Attribute ctext.PerfAttribute `json:",omitempty"` // any other
	raw       ctext.PerfAttribute
}

func run(ctx context.Context, app *cli.App) error {
	q, err := parseFlags(app)
	if err != nil {
		return err
	}
	app.Writes = q.reset || q.resetOnly
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	c := perf.New(pp)
	if app.Config.Plane != 0 {
		app.Warnf("--plane steers only SMPs: the counters are those of the target's port, on all its planes")
	}

	to := mad.ToGUID(pp.Local().GUID)
	if q.target != "" {
		to, err = app.LIDTarget(ctx, pp, q.target)
		if err != nil {
			return err
		}
	} else if q.ports == nil {
		q.ports = []uint8{pp.Local().Number}
	}
	agent, err := c.Agent(ctx, to)
	if err != nil {
		return err
	}
	if q.ports[0] == perf.AllPorts && (q.loop || !agent.Capabilities.Has(perf.CapAllPortSelect)) {
		if !q.loop && !q.canSum {
			return perf.ErrNoAllPorts
		}
		q.ports, err = smp.New(pp).CounterPorts(ctx, agent.Addr)
		if err != nil {
			return err
		}
	}

	results := []result{}
	if !q.resetOnly {
		for _, port := range q.ports {
			var r result
			r, err = read(ctx, pp, agent, port, q.attribute())
			if err != nil {
				break
			}
			if r.Counters != nil && r.Counters.Invalid() != 0 {
				app.Warnf("port %d: %v is just below zero, and so no count", port, r.Counters.Invalid())
			}
			results = append(results, r)
		}
		summed := q.sum && q.canSum && q.ports[0] != perf.AllPorts
		if err != nil && (summed || len(results) == 0) {
			return err
		}
		if summed {
			results = []result{sum(results)}
		}
	}
	printErr := app.Print(results, func(w io.Writer) {
		for _, r := range results {
			ctext.PerfQuery(w, agent, r.Port, r.raw)
		}
	})
	if err != nil || printErr != nil || !q.reset && !q.resetOnly {
		return errors.Join(cli.Partial(err), printErr)
	}

	if err := app.Stdout.Flush(); err != nil { // counts that could not be shown are not thrown away
		return err
	}
	if q.mask == 0 {
		q.mask = agent.Capabilities.ResetMask(q.attribute())
	}
	for _, port := range q.ports {
		if err := c.ResetAttribute(ctx, agent.Addr, port, q.attribute(), q.mask); err != nil {
			return err
		}
		app.Warnf("reset %s of LID %v port %d, mask %#x", q.attribute().Spec().Name, agent.Addr.LID(), port, q.mask)
	}
	return nil
}

func read(ctx context.Context, pp *mad.PortPair, agent perf.Agent, port uint8, attr ctext.PerfAttribute) (result, error) {
	caps := agent.Capabilities
	attr, err := get(ctx, pp, agent, port, attr)
	if err != nil {
		return result{}, fmt.Errorf("port %d: %w", port, err)
	}
	r := result{Port: port, raw: attr}
	switch attr := attr.(type) {
	case *perf.PortCounters:
		r.Counters = new(perf.NewCounters(caps, attr, nil))
	case *perf.PortCountersExtended:
		r.Counters = new(perf.NewCounters(caps, nil, attr))
	default:
		r.Attribute = attr
	}
	return r, nil
}

// get reads attr, or the form of it that the port has.
func get(ctx context.Context, pp *mad.PortPair, agent perf.Agent, port uint8, attr ctext.PerfAttribute) (ctext.PerfAttribute, error) {
	if _, ok := attr.(*perf.PortExtendedSpeedsCounters); !ok {
		return attr, perf.New(pp).Get(ctx, agent.Addr, port, attr)
	}
	physical, err := perf.New(pp).ExtendedSpeeds(ctx, agent, port, smp.New(pp))
	if physical.RSFEC != nil {
		return physical.RSFEC, err
	}
	return physical.Plain, err
}

// sum returns what AllPortSelect would give for just these ports.
func sum(results []result) result {
	var all []perf.Counters
	for _, r := range results {
		all = append(all, *r.Counters)
	}
	total := perf.Sum(all...)
	narrow, extended := total.PortCounters(), total.PortCountersExtended()
	narrow.PortSelect, extended.PortSelect = perf.AllPorts, perf.AllPorts
	if _, ok := results[0].raw.(*perf.PortCounters); ok {
		return result{Port: perf.AllPorts, Counters: &total, raw: &narrow}
	}
	return result{Port: perf.AllPorts, Counters: &total, raw: &extended}
}
