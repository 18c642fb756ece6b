package portop

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

// Check returns an error if the port cannot take c or, without force, if c would
// cut off the local host or take a LID that is in use.
func (c *Change) Check(ctx context.Context, client *smp.Client, p smp.Port, force bool) error {
	if p.Port0 != nil && p.Number != 0 && c.Sets("lid", "smlid", "lmc", "mkey", "mkeylease", "mkeyprot") {
		return errors.New("a switch keeps its LIDs and its M_Key in port 0")
	}
	if n := c.values["espeed"]; n != 0 && n < uint64(mad.LinkSpeedExtAll) && p.Enabled().Speeds.Has(speed.XDR) {
		return fmt.Errorf("cannot disable XDR, as espeed %d asks: no published value does so; espeed %d keeps it", n, n+32)
	}
	var edited *mad.PortInfo
	err := client.CheckPortUpdate(ctx, p, func(draft *smp.Port) error {
		edited = draft.Info
		return c.Apply(draft.Port)
	})
	if err == nil && !force && c.Sets("lid", "lmc") {
		err = scanForLIDs(ctx, client, p.Info, edited)
	}
	switch {
	case !errors.Is(err, smp.ErrCutsOff) && !errors.Is(err, smp.ErrLIDInUse):
		return err
	case force:
		return nil
	}
	return fmt.Errorf("%w; --force makes the change anyway", err)
}

// scanForLIDs finds the LIDs that were given by hand, which no table leads to.
// A part of the fabric that cannot be scanned does not hold the change up.
func scanForLIDs(ctx context.Context, client *smp.Client, was, is *mad.PortInfo) error {
	fabric, err := discover.Scan(ctx, client, nil)
	if fabric == nil {
		return fmt.Errorf("cannot tell whether %w: %w", smp.ErrLIDInUse, err)
	}
	for port := range fabric.Ports() {
		for lid := range port.LIDs() {
			if port.IsEndPort() && is.LID.Covers(lid, is.LMC) && !was.LID.Covers(lid, was.LMC) {
				return fmt.Errorf("%w: %v has LID %v", smp.ErrLIDInUse, port, lid)
			}
		}
	}
	return nil
}

// Describe names a port for messages. If it is on one plane of a host, others
// says which of the host's planes stay up without it. What cannot be read is
// left out, since a silent peer is a common reason to change a port.
func Describe(ctx context.Context, client *smp.Client, p smp.Port) (name, others string) {
	name = fmt.Sprintf("port %d of %v", p.Number, p.Node.NodeGUID)
	if description, err := client.NodeDescription(ctx, p.Addr); err == nil {
		name += fmt.Sprintf(` "%v"`, description)
	}
	host, ok, _ := client.HostPlane(ctx, p)
	if !ok {
		if path, _ := p.Addr.Path(); path.Len() > 0 && p.Node.NodeType == umad.NodeSwitch && client.PortPair().Pair().Planarized() {
			name += fmt.Sprintf(", reached by plane %d", path.Hop(0))
		}
		return name, ""
	}
	name += fmt.Sprintf(", plane %d", host.Plane)
	var planes []string
	for _, plane := range host.OthersUp {
		planes = append(planes, strconv.Itoa(int(plane)))
	}
	switch len(planes) {
	case 0:
		return name, fmt.Sprintf("no other plane of host %v is up", host.Host)
	case 1:
		return name, fmt.Sprintf("plane %s of host %v stays up", planes[0], host.Host)
	}
	return name, fmt.Sprintf("planes %s of host %v stay up", strings.Join(planes, ", "), host.Host)
}
