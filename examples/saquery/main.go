// Saquery prints the records of the subnet administrator.
//
//	saquery --sim xdr NR 3
//	saquery --sim xdr --src-to-dst 1:3
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/sa"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

type session struct {
	ctx context.Context
	app *cli.App
	q   *query
	c   *sa.Client
	cut error // the tables that did not arrive whole
}

func run(ctx context.Context, app *cli.App) error {
	q, err := parseFlags(app)
	if err != nil {
		return err
	}
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	s := &session{ctx: ctx, app: app, q: q, c: sa.New(pp, &sa.Options{SMKey: q.key})}
	q.lookup = s.lidOf
	err = s.query(&ctext.SA{Names: app.Names, ShowKeys: app.ShowKeys})
	if errors.Is(err, mad.ErrBadRequest) {
		return cli.Usagef("%w", err)
	}
	return errors.Join(err, cli.Partial(s.cut))
}

// query passes each table a function that assigns the fields to match, as in
// func(r *sa.NodeRecord) { r.LID = 12 }. Here q does the assigning.
func (s *session) query(text *ctext.SA) (err error) {
	q := s.q
	switch q.kind {
	case "NR":
		return show(s, text.Node, func(r *sa.NodeRecord) { q.arg(0, &r.LID) })
	case "O":
		return show(s, text.NodeName, func(r *sa.NodeRecord) { q.arg(0, &r.LID) })
	case "U":
		return show(s, text.NodeName, func(r *sa.NodeRecord) { q.arg(0, &r.NodeInfo.PortGUID) })
	case "PIR":
		return show(s, text.PortInfo, func(r *sa.PortInfoRecord) { q.arg(0, &r.EndPortLID, &r.PortNum, &r.Options) })
	case "SL2VL":
		return show(s, text.SLToVL, func(r *sa.SLToVLRecord) { q.arg(0, &r.LID, &r.InputPort, &r.OutputPort) })
	case "PKTR":
		return show(s, text.PKey, func(r *sa.PKeyRecord) { q.arg(0, &r.LID, &r.PortNum, &r.Block) })
	case "VLAR":
		return show(s, text.VLArbitration, func(r *sa.VLArbitrationRecord) { q.arg(0, &r.LID, &r.OutputPort, &r.Block) })
	case "LFTR":
		return show(s, text.LFT, func(r *sa.LFTRecord) { q.arg(0, &r.LID, &r.Block) })
	case "MFTR":
		return show(s, text.MFT, func(r *sa.MFTRecord) { q.arg(0, &r.LID, &r.Position, &r.Block) })
	case "GIR":
		return show(s, text.GUIDInfo, func(r *sa.GUIDInfoRecord) { q.arg(0, &r.LID, &r.Block) })
	case "SMIR":
		return show(s, text.SMInfo, func(r *sa.SMInfoRecord) { q.arg(0, &r.LID) })
	case "IIR":
		return show(s, text.InformInfo, func(r *sa.InformInfoRecord) { q.arg(0, &r.SubscriberGID) })
	case "LR":
		return show(s, text.Link, func(r *sa.LinkRecord) {
			q.arg(0, &r.FromLID, &r.FromPort)
			q.arg(1, &r.ToLID, &r.ToPort)
		})
	case "SR":
		return show(s, text.Service, func(*sa.ServiceRecord) {})
	case "PR":
		return show(s, text.Path, q.path)
	case "MCMR":
		return show(s, text.MCMember, q.member)
	case "g":
		return show(s, text.Group, func(*sa.MCMemberRecord) {})
	case "m":
		return s.members(text)
	case "D":
		nodes, err := table(s, func(r *sa.NodeRecord) { r.NodeInfo.NodeType = umad.NodeCA })
		return s.print(nodes, err, func(w io.Writer) { text.List(w, nodes) })
	case "s":
		running, err1 := table(s, func(r *sa.PortInfoRecord) { r.PortInfo.CapabilityMask = umad.CapIsSM })
		disabled, err2 := table(s, func(r *sa.PortInfoRecord) { r.PortInfo.CapabilityMask = umad.CapSMDisabled })
		both := ctext.Managers{IsSM: running, IsSMDisabled: disabled}
		return s.print(both, cmp.Or(err1, err2), func(w io.Writer) { text.Managers(w, running, disabled) })
	case "CPI":
		text.Info, err = s.c.ClassPortInfo(s.ctx)
		return s.print(text.Info, cmp.Or(q.check(), err), text.ClassPortInfo)
	case "SWIR":
		text.Info, err = s.c.ClassPortInfo(s.ctx)
		if err != nil {
			return err
		}
		return show(s, text.SwitchInfo, func(r *sa.SwitchInfoRecord) { q.arg(0, &r.LID) })
	}
	return s.named(text)
}

// table runs a query, once the command line is known to fit it.
func table[R sa.Record](s *session, where func(*R)) ([]R, error) {
	where(new(R))
	if err := s.q.check(); err != nil {
		return nil, err
	}
	records, err := sa.Table(s.ctx, s.c, where)
	if errors.Is(err, sa.ErrTruncated) {
		s.cut, err = errors.Join(s.cut, err), nil
	}
	return records, err
}

func show[R sa.Record](s *session, text func(io.Writer, *R), where func(*R)) error {
	records, err := table(s, where)
	return s.print(records, err, ctext.Each(records, text))
}

func (s *session) print(value any, err error, text func(io.Writer)) error {
	if err != nil {
		return err
	}
	if s.app.ShowKeys {
		value = ctext.RevealKeys(value)
	}
	return s.app.Print(value, text)
}

// named prints the nodes that have a name, or all.
func (s *session) named(text *ctext.SA) error {
	name := s.q.word()
	nodes, err := table(s, func(r *sa.NodeRecord) {
		if name != "" && s.app.Names == nil { // the SA does not know the name map
			r.NodeDescription = mad.NewNodeDescription(name)
		}
	})
	nodes = slices.DeleteFunc(nodes, func(r sa.NodeRecord) bool {
		own := r.NodeDescription.Text()
		return name != "" && name != own && name != s.app.Names.Name(r.NodeInfo.NodeGUID, own)
	})
	if s.q.kind == "l" && len(nodes) > 0 {
		nodes, s.cut = nodes[:1], nil
	}
	forms := map[string]func(io.Writer, *sa.NodeRecord){"N": text.Node, "L": text.NodeLID, "l": text.NodeLID, "G": text.NodeGUID}
	return s.print(nodes, err, ctext.Each(nodes, forms[s.q.kind]))
}

// members prints the members of one multicast group, or of all, with their names.
func (s *session) members(text *ctext.SA) error {
	members, err := table(s, func(r *sa.MCMemberRecord) { s.q.arg(0, &r.MLID) })
	if err == nil && slices.ContainsFunc(members, func(m sa.MCMemberRecord) bool { return !m.PortGID.IsZero() }) {
		text.Nodes, err = table(s, func(*sa.NodeRecord) {})
	}
	return s.print(members, err, func(w io.Writer) { text.Members(w, members, s.q.word() != "") })
}

// lidOf returns the LID of the one port that a name means. It asks only the SA, so
// it needs no SMI device. A whole description takes one query, and any other name
// the whole fabric.
func (s *session) lidOf(name string) (umad.LID, error) {
	if s.app.Names == nil {
		nodes, err := sa.Table(s.ctx, s.c, func(r *sa.NodeRecord) { r.NodeDescription = mad.NewNodeDescription(name) })
		if err == nil && len(nodes) == 1 && nodes[0].NodeDescription.Text() == name {
			return nodes[0].LID, nil
		}
	}
	fabric, err := discover.FromSA(s.ctx, s.c)
	if fabric == nil {
		return 0, fmt.Errorf("look up %q: %w", cli.Discreet(name), err)
	}
	port, err := s.app.PortNamed(fabric, name)
	if err != nil {
		return 0, err
	}
	return port.LID(), nil
}
