package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/smp"
	"github.com/go-infiniband/ib/umad"
)

// describe names a port for messages. If it is on one plane of a host, others
// says which of the host's planes stay up without it. What cannot be read is
// left out, since a silent peer is a common reason to change a port.
func describe(ctx context.Context, client *smp.Client, p smp.Port) (name, others string) {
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
