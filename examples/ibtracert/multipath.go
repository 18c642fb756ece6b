package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

// noteOtherPaths asks each switch that forwards a trace whether it has other ways
// than its table. It gives the traces their notes, and returns each note once.
func noteOtherPaths(ctx context.Context, pp *mad.PortPair, traces []trace) (all []string) {
	notes := map[umad.GUID]string{}
	b := mlx.Batch{Batch: pp.Batch(ctx)}
	for _, t := range traces {
		for _, hop := range t.Hops {
			if _, asked := notes[hop.NodeGUID]; asked || hop.Type != umad.NodeSwitch || hop.Out == 0 {
				continue
			}
			notes[hop.NodeGUID] = ""
			to, info := mad.ToPath(hop.Path), new(mad.NodeInfo)
			answered := func(r mlx.Routing, err error) { notes[hop.NodeGUID] = describeRouting(r, err) }
			b.Go(mad.Request{To: to, Attr: info}, func(err error) {
				if err == nil && mlx.IsVendor(info) {
					b.Routing(to, answered)
				} else {
					answered(mlx.Routing{}, cmp.Or(err, errors.ErrUnsupported))
				}
			})
		}
	}
	b.Wait()

	add := func(list *[]string, note string) {
		if note != "" && !slices.Contains(*list, note) {
			*list = append(*list, note)
		}
	}
	for i, t := range traces {
		for _, hop := range t.Hops {
			if hop.Out != 0 {
				add(&traces[i].Notes, notes[hop.NodeGUID])
				add(&all, notes[hop.NodeGUID])
			}
		}
	}
	return all
}

// describeRouting returns the note for a switch's answer, or nothing.
func describeRouting(r mlx.Routing, err error) string {
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return "not checked whether there are other paths: a switch does not say if it routes adaptively"
	case err != nil:
		return fmt.Sprint("not checked whether there are other paths: ", err)
	case r.Multipath():
		return fmt.Sprintf("this is one path of several: a switch on it uses %v", r)
	}
	return ""
}
