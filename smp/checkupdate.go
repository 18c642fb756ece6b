package smp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// The harms that [Client.CheckPortUpdate] foresees. A port accepts both changes,
// so a caller that means one can go ahead.
var (
	// ErrCutsOff means that a change would take down, until someone undoes it, a
	// link that the local host needs in order to undo it.
	ErrCutsOff = errors.New("the change would cut off the local host")
	// ErrLIDInUse means that a change would give a port a LID that another has.
	ErrLIDInUse = errors.New("the LID is in use")
)

// CheckPortUpdate says whether [Client.UpdatePort] should be called with edit for
// the port p, as [Client.Port] read it. It runs edit on a copy, and writes
// nothing. Beside edit's own, its errors match:
//
//   - [mad.ErrBadRequest], if the port would ignore the edit or cannot take it.
//   - [ErrCutsOff], if the edit disables a link or leaves its ends no rate in
//     common, and the link is the local port's, on any plane. So too if it is a
//     remote switch's only link to another switch.
//   - [ErrLIDInUse], if the forwarding tables lead to a port that has one of the
//     new LIDs. A LID that no subnet manager has routed shows only in a scan.
//
// If a node that could settle one of the last two does not answer, the error
// matches that one too.
func (c *Client) CheckPortUpdate(ctx context.Context, p Port, edit func(*Port) error) error {
	before := p.clone()
	before.Info.ClearCommands()
	if before.Mlnx != nil {
		before.Mlnx.ClearCommands()
	}
	after, err := before.edited(edit)
	if err != nil {
		return err
	}
	if err := c.checkLink(ctx, &p, after); err != nil {
		return err
	}
	return c.checkLIDs(ctx, p.Info, after.Info)
}

// checkLink refuses an edit that ends a link which the local host needs.
func (c *Client) checkLink(ctx context.Context, p, edited *Port) error {
	disables := edited.Info.PortPhysicalState == umad.PhysDisabled && p.Info.PortPhysicalState != umad.PhysDisabled
	rates := enabledAfter(p, edited)
	narrows := p.Enabled().Widths&^rates.Widths != 0 || p.Enabled().Speeds&^rates.Speeds != 0
	if !disables && (!narrows || !p.hasLink()) {
		return nil
	}
	role, err := c.linkRole(ctx, p)
	switch {
	case err != nil:
		return fmt.Errorf("cannot tell whether %w: %w", ErrCutsOff, err)
	case role == "":
		return nil
	case disables:
		return fmt.Errorf("%w: %s", ErrCutsOff, role)
	}
	peer, err := c.Peer(ctx, *p)
	if err != nil {
		return fmt.Errorf("cannot tell whether %w: %w", ErrCutsOff, err)
	}
	if offered := peer.Enabled(); !speed.Best(rates, offered).IsValid() {
		return fmt.Errorf("%w: %s, and its peer offers only %v at %v", ErrCutsOff, role, offered.Widths, offered.Speeds)
	}
	return nil
}

// enabledAfter returns what p offers once the edited attributes are written.
func enabledAfter(p, edited *Port) speed.Rates {
	next := p.clone()
	i, e := next.Info, edited.Info
	i.LinkWidthEnabled = cmp.Or(e.LinkWidthEnabled, i.LinkWidthEnabled)
	i.LinkSpeedEnabled = cmp.Or(e.LinkSpeedEnabled, i.LinkSpeedEnabled)
	i.LinkSpeedExtEnabled = cmp.Or(e.LinkSpeedExtEnabled, i.LinkSpeedExtEnabled)
	i.LinkSpeedExtEnabled2 = cmp.Or(e.LinkSpeedExtEnabled2, i.LinkSpeedExtEnabled2)
	next.Mlnx = edited.Mlnx
	return next.Enabled()
}

// linkRole says why the local host needs p's link, and is empty if it does not.
func (c *Client) linkRole(ctx context.Context, p *Port) (string, error) {
	local, err := c.NodeInfo(ctx, mad.ToPath(mad.Path{}))
	if err != nil {
		return "", err
	}
	if local.NodeGUID == p.Node.NodeGUID && slices.Contains(c.pp.Planes(), p.ownNumber()) {
		return "this is the local port", nil
	}
	if !p.hasLink() || local.NodeGUID == p.Node.NodeGUID {
		return "", nil
	}
	if local.NodeType != umad.NodeSwitch {
		cabled, err := c.isCabledToLocal(ctx, p, local.NodeGUID)
		if err != nil {
			return "", err
		}
		if cabled {
			return "the local port is cabled to this one", nil
		}
	}
	if !p.isExternal() || p.Number != p.Node.LocalPortNum {
		return "", nil
	}
	if found, err := c.hasOtherSwitchLink(ctx, p); found || err != nil {
		return "", err
	}
	return "this is its only way to the switch", nil
}

// isCabledToLocal looks from the local end first, so that a port whose peer has
// hung can be disabled.
func (c *Client) isCabledToLocal(ctx context.Context, p *Port, local umad.GUID) (bool, error) {
	planes, err := c.pp.ProbePlanes(ctx)
	if err != nil {
		return false, err
	}
	unsure := false
	for _, plane := range planes {
		if plane.Err == nil && !plane.IsUp() {
			continue
		}
		next, err := c.NodeInfo(ctx, mad.ToPath(mad.NewPath(plane.Plane)))
		if err == nil && next.NodeGUID == p.Node.NodeGUID && next.LocalPortNum == p.ownNumber() {
			return true, nil
		}
		unsure = unsure || err != nil
	}
	if !unsure {
		return false, nil
	}
	peer, err := c.Peer(ctx, *p)
	return peer.Node.NodeGUID == local, err
}

// hasOtherSwitchLink reports whether p's switch is cabled to another switch by a
// port other than p. Such links are usually on the highest ports.
func (c *Client) hasOtherSwitchLink(ctx context.Context, p *Port) (bool, error) {
	path, err := c.pathTo(ctx, p.Addr)
	if err != nil {
		return false, err
	}
	for number := p.Node.NumPorts; number > 0; number-- {
		info, err := c.PortInfo(ctx, p.Addr, number)
		if err != nil {
			return false, err
		}
		if number == p.Number || !info.PortState.IsUp() {
			continue
		}
		// A silent neighbor is no way in.
		next, err := c.NodeInfo(ctx, mad.ToPath(path.Append(number)))
		if err == nil && next.NodeType == umad.NodeSwitch && next.NodeGUID != p.Node.NodeGUID {
			return true, nil
		}
	}
	return false, ctx.Err()
}

// checkLIDs follows the forwarding tables for each LID that the port would gain.
func (c *Client) checkLIDs(ctx context.Context, was, is *mad.PortInfo) error {
	for offset := range umad.LID(1) << is.LMC {
		lid := is.LID + offset
		if !is.LID.IsUnicast() || was.LID.Covers(lid, was.LMC) {
			continue
		}
		to, err := c.Route(ctx, mad.ToLID(lid))
		if errors.Is(err, ErrNoEntry) || errors.Is(err, ErrWrongPort) || errors.Is(err, ErrLinkDown) || errors.Is(err, ErrLoop) {
			continue
		}
		var owner mad.NodeInfo
		if err == nil {
			owner, err = c.NodeInfo(ctx, to)
		}
		if err != nil {
			return fmt.Errorf("cannot tell whether %w: %w", ErrLIDInUse, err)
		}
		return fmt.Errorf("%w: port %v has LID %v", ErrLIDInUse, owner.PortGUID, lid)
	}
	return nil
}
