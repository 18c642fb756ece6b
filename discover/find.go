package discover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// The errors that [Find] and [Fabric.PortNamed] match, beside those of a scan.
var (
	// ErrNotFound means that no port that the scan saw has the address or name.
	ErrNotFound = errors.New("no port has this address or name")
	// ErrAmbiguous means that several ports have it, other than as the planes
	// of one host.
	ErrAmbiguous = errors.New("several ports have this address or name")
)

// Resolve is [smp.Client.Resolve] for fabrics whose routing may be broken. If
// the subnet administrator or the forwarding tables do not lead to the port, it
// falls back on [Find]. On a pair that routes SMPs by LID, learning that takes
// one SMP.
func Resolve(ctx context.Context, c *smp.Client, to mad.Addr) (mad.Addr, error) {
	resolved, err := c.Resolve(ctx, to)
	if _, routed := resolved.Path(); err == nil && !routed && (to.GUID() == 0 || to.LID() != 0) {
		named, _ := resolved.Split()
		err = checkLID(ctx, c, named)
		if err == nil && c.PortPair().Direct() {
			resolved, err = c.Resolve(ctx, to) // the check has shown that it needs a route
		}
	}
	return orFind(ctx, c, to, resolved, err)
}

// ResolveLID is [mad.PortPair.Resolve] for fabrics whose subnet administrator may
// be down or out of date: it falls back on [Find] for a GUID's LID, and confirms
// that the LID leads there. Use it for every class but subnet management.
//
// If the LID is found but not confirmed, the address beside the error has it.
func ResolveLID(ctx context.Context, c *smp.Client, to mad.Addr) (mad.Addr, error) {
	pp := c.PortPair()
	resolved, err := pp.Resolve(ctx, to)
	if err == nil || to.GUID() == 0 {
		return resolved, err
	}
	found, findErr := orFind(ctx, c, to, resolved, err)
	switch {
	case findErr != nil:
		return resolved, findErr
	case !found.LID().IsUnicast():
		return resolved, fmt.Errorf("%w\n%v has no LID", err, found)
	}
	return pp.Confirm(ctx, mad.ClassPerf, to.WithLID(found.LID()))
}

// checkLID returns an error unless an SMP to the LID of to reaches its owner.
func checkLID(ctx context.Context, c *smp.Client, to mad.Addr) error {
	if to.GUID() != 0 {
		_, err := c.PortPair().Confirm(ctx, mad.ClassSubn, to)
		return err
	}
	info, err := c.PortInfo(ctx, to, 0)
	switch {
	case refused(err):
		return nil
	case err == nil && !info.LID.Covers(to.LID(), info.LMC):
		return fmt.Errorf("%v: %w, with LID %v", to, smp.ErrWrongPort, info.LID)
	}
	return err
}

// route is like Resolve, but always gives a direct route.
func route(ctx context.Context, c *smp.Client, to mad.Addr) (mad.Addr, error) {
	routed, err := c.Route(ctx, to)
	return orFind(ctx, c, to, routed, err)
}

// orFind returns resolved, or if resolving failed and a scan may do better,
// what Find makes of to.
func orFind(ctx context.Context, c *smp.Client, to, resolved mad.Addr, err error) (mad.Addr, error) {
	if err == nil {
		return resolved, nil
	}
	named, _ := to.Split()
	searchable := named.LID().IsUnicast() || named.GUID() != 0 || named == mad.ToSM().OnPlane(to.Plane())
	if !searchable || ctx.Err() != nil || len(c.PortPair().Planes()) == 0 {
		return to, err
	}
	found, findErr := Find(ctx, c, to)
	if findErr != nil {
		return to, fmt.Errorf("%w\n%w", err, findErr)
	}
	return found, nil
}

// Find returns a direct route to the port that to names by LID or GUID, using
// neither forwarding tables nor the subnet administrator.
//
// It scans the whole fabric, even after it has met the port: where routing is
// broken two ports may have one LID, and a Set must not go to the wrong one.
// Holes elsewhere do not make it fail.
func Find(ctx context.Context, c *smp.Client, to mad.Addr) (mad.Addr, error) {
	if _, routed := to.Path(); routed {
		return to, nil
	}
	named, beyond := to.Split()
	found, err := find(ctx, c, named)
	if err != nil {
		return to, fmt.Errorf("find %v: %w", named, err)
	}
	return found.Then(beyond), nil
}

func find(ctx context.Context, c *smp.Client, to mad.Addr) (_ mad.Addr, err error) {
	pp := c.PortPair()
	if to.GUID() == 0 {
		// This asks no one: it looks up the subnet manager's LID in the local port.
		to, err = pp.Resolve(ctx, to)
		if err != nil {
			return to, err
		}
		if !to.LID().IsUnicast() {
			return to, errors.New("only a unicast LID or a GUID can be searched for")
		}
	}
	f, err := scanToEnd(ctx, c)
	if err != nil {
		return to, err
	}
	p, err := f.owner(to, pp.Plane())
	if err != nil {
		return to, err
	}
	path, _ := p.Path()
	if (to.LID() == 0 || to.GUID() != 0) && p.LID().IsUnicast() {
		to = to.WithLID(p.LID())
	}
	if path.Len() == 0 && p.Node.Planarized() {
		to = to.OnPlane(p.Number)
	}
	return to.Via(path), nil
}

// scanToEnd is Scan for a search, which can use a fabric with holes but not one
// whose scan was stopped.
func scanToEnd(ctx context.Context, c *smp.Client) (*Fabric, error) {
	f, err := Scan(ctx, c, nil)
	if f == nil {
		return nil, err
	}
	return f, f.Stopped
}

// notFound returns ErrNotFound, with the holes that leave it in doubt, if any.
func notFound(holes error) error {
	if holes == nil {
		return ErrNotFound
	}
	// Not wrapped: there is no partial result here for a caller to look for.
	return fmt.Errorf("%w, but it may lie behind a hole: %s", ErrNotFound, holes.Error())
}

// owner returns the one port that to names. Among the planes of a host, that is
// the plane of to if it has one, and otherwise the preferred one if it is there.
func (f *Fabric) owner(to mad.Addr, preferred uint8) (*Port, error) {
	var owners []*Port
	for p := range f.Ports() {
		if !p.IsEndPort() || !p.answersTo(to.LID(), to.GUID()) {
			continue
		}
		if to.Plane() == 0 || !p.Node.Planarized() || p.Number == to.Plane() {
			owners = append(owners, p)
		}
	}
	if len(owners) == 0 {
		return nil, notFound(f.Err())
	}
	best := owners[0]
	if slices.ContainsFunc(f.Duplicates, func(d Duplicate) bool { return d.GUID == best.Node.GUID }) && to.GUID() != 0 {
		return nil, fmt.Errorf("%w: %v has a twin with its GUID", ErrAmbiguous, best.Node)
	}
	for _, p := range owners[1:] {
		if p.Node != best.Node || !p.Node.Planarized() {
			return nil, fmt.Errorf("%w: %v and %v", ErrAmbiguous, best, p)
		}
		if p.Number == preferred {
			best = p
		}
	}
	return best, nil
}

// answersTo reports whether p has the GUID or, if that is zero, the LID.
func (p *Port) answersTo(lid umad.LID, guid umad.GUID) bool {
	if guid != 0 {
		return p.GUID == guid
	}
	return p.LID().Covers(lid, p.LMC())
}
