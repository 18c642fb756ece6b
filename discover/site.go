package discover

import (
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
)

// A site is what one direct route reaches: a switch, or one port of any other
// node. An adapter's ports are asked through their own links, since each has
// its own M_Key and, on a planarized fabric, its own plane.
//
// The comment on [scanner] lists the states of a site.
type site struct {
	end     *Port    // port 0 of a switch; never changes
	path    mad.Path // changes only between rounds, and never for a root
	ingress uint8    // the port by which path arrives
	entry   *Port    // the port whose probe first arrived here, or nil if none has
	depth   int      // links from the start by the shortest way known; only falls

	root     bool // path is given
	expanded bool // the links that leave it are followed; never cleared
	cutOff   bool // no known link leads to it; set anew between rounds

	// saw holds, by port number, what a probe through each port found. It is nil
	// until one is answered. Every link in the graph is in the saw of one end.
	saw []*Port

	reads   []task  // not yet sent
	probes  []uint8 // the ports to probe, not yet sent, each at most once
	queued  bool    // it is in scanner.ready
	reading uint16  // reads in flight, at most scanner.nodeWindow; 0 between rounds
	silent  uint8   // reads that failed in a row in this round, at most maxSilent

	used     bool  // path has carried requests since it was last checked
	troubled bool  // path has failed, and its links are distrusted for that
	lost     bool  // the last check failed
	misses   uint8 // rounds in a row in which it fell silent or failed its check
	err      error // the last error of a read or a check; not nil if misses > 0
}

// A task is a request to make of a site.
type task struct {
	kind taskKind
	port uint8
}

type taskKind uint8

const (
	readDescription taskKind = iota
	readSwitchInfo
	readPortInfo
	readMlnxInfo
	probe   // the NodeInfo of whatever is behind the port
	check   // the site's own NodeInfo, before failed tasks are tried again
	confirm // the same after the last task, to show that no cable moved meanwhile
)

func (k taskKind) String() string {
	return [...]string{"NodeDescription", "SwitchInfo", "PortInfo", "MlnxExtPortInfo", farEnd, "NodeInfo", "NodeInfo"}[k]
}

// maxSilent is how many reads of a site may fail in a row before the rest are
// left for the next round.
const maxSilent = 2

// maxPorts bounds the memory that nodes can claim by inventing neighbors. It is
// about twice the ports of a four-plane fat tree that uses every LID.
const maxPorts = 1 << 21

// trustedHops is the longest route of a fat tree of four levels. A switch further
// away is confirmed first too: garbled GUIDs make known switches look new, and
// the scan would go round the fabric's cycles with ever more requests.
const trustedHops = 7

// isStandIn reports whether n only represents the second node with some GUID.
func (n *Node) isStandIn() bool { return n.ports == nil }

// site returns the site that serves p, or nil if p is not in the graph.
func (s *scanner) site(p *Port) *site {
	if p.Node.isStandIn() {
		return nil
	}
	return s.siteOf[p.EndPort()]
}

// addr returns the address that requests to t take.
func (t *site) addr() mad.Addr {
	if t.path.Len() == 0 && !t.end.Node.IsSwitch() {
		return mad.ToPath(t.path).OnPlane(t.end.Number)
	}
	return mad.ToPath(t.path)
}

// ownPorts returns the ports that t serves, with nil for those not yet seen.
func (t *site) ownPorts() []*Port {
	n := t.end.Node
	if n.IsSwitch() {
		return n.ports
	}
	return n.ports[t.end.Number : int(t.end.Number)+1]
}

// forwards reports whether an SMP can go on from t.
func (t *site) forwards() bool { return t.end.Node.IsSwitch() || t.path.Len() == 0 }

// sighted returns what the probe through a port found, or nil.
func (t *site) sighted(number uint8) *Port {
	if t.saw == nil {
		return nil
	}
	return t.saw[number]
}

// portFor returns the port by which info was read, and adds its node if that is
// new. If the node only has the GUID of a known one, the port belongs to a
// stand-in that is not in the graph.
func (s *scanner) portFor(info *mad.NodeInfo) (*Port, error) {
	n := s.graph.Node(info.NodeGUID)
	switch {
	case n == nil:
		s.ports += int(info.NumPorts)
		if s.ports > maxPorts {
			return nil, fmt.Errorf("the nodes claim more than %d ports in all", maxPorts)
		}
		var err error
		n, err = s.graph.AddNode(*info)
		if err != nil {
			return nil, err
		}
		n.Known = KnownNodeInfo
	case !n.matches(info):
		twin := &Node{GUID: info.NodeGUID, Type: info.NodeType}
		return &Port{Node: twin, Number: info.LocalPortNum}, nil
	}
	p := n.port(info.LocalPortNum)
	p.GUID = info.PortGUID
	return p, nil
}

// matches reports whether info, which has n's GUID, can have come from n.
func (n *Node) matches(info *mad.NodeInfo) bool {
	a := &n.Info
	if a.NodeType != info.NodeType || a.NumPorts != info.NumPorts ||
		a.SystemImageGUID != info.SystemImageGUID || a.DeviceID != info.DeviceID {
		return false
	}
	p := n.Port(info.LocalPortNum)
	if n.IsSwitch() {
		p = n.Port(0)
	}
	return p == nil || p.GUID == info.PortGUID
}

// visit notes that path arrives at p, depth links from the start. It returns
// p's site, having queued whatever that makes worth asking.
func (s *scanner) visit(p *Port, path mad.Path, depth int) *site {
	n, t := p.Node, s.site(p)
	if t == nil {
		t = &site{end: p.EndPort(), path: path, ingress: p.Number, depth: depth + 1}
		s.sites = append(s.sites, t)
		s.siteOf[t.end] = t
		if n.IsSwitch() && path.Len() > trustedHops {
			s.read(t, confirm, 0)
		}
		s.read(t, readPortInfo, t.end.Number)
		if n.IsSwitch() {
			s.read(t, readSwitchInfo, 0)
		}
		if !n.Known.Has(KnownPath) {
			n.Known |= KnownPath
			s.read(t, readDescription, 0)
		}
	}
	s.approach(t, depth)
	if unread := (task{readPortInfo, p.Number}); !t.expanded && p != t.end && p.Known == 0 && !slices.Contains(t.reads, unread) {
		s.read(t, readPortInfo, p.Number)
	}
	return t
}

func (s *scanner) addRoot(t *site) {
	if !t.root {
		t.root = true
		s.roots = append(s.roots, t)
	}
}

// approach records that t is at most depth links from the start. Replies come
// in any order, so a node may be found by a long way first, and come within the
// hop limit later.
func (s *scanner) approach(t *site, depth int) {
	if depth >= t.depth {
		return
	}
	t.depth = depth
	if !t.forwards() || s.opts.Hops != 0 && depth >= s.opts.Hops {
		return
	}
	if !t.expanded {
		s.expand(t)
	}
	if s.opts.Hops == 0 {
		return
	}
	for _, p := range t.ownPorts() {
		if p != nil && p.Peer != nil {
			s.approach(s.site(p.Peer), depth+1)
		}
	}
}

// expand starts to follow the links that leave t.
func (s *scanner) expand(t *site) {
	t.expanded = true
	n := t.end.Node
	if !n.IsSwitch() {
		s.probeIfNeeded(t, t.end)
		return
	}
	// Each switch takes its ports in a different, scattered order. Uplinks then
	// turn up early, and the spines do not all probe one leaf at once.
	const stride = 263 // a prime above any number of ports
	count := int(n.Info.NumPorts)
	t.reads = slices.Grow(t.reads, count)
	for i := range count {
		p := n.port(uint8(1 + (len(s.sites)+i*stride)%count))
		if p.Known != 0 {
			s.probeIfNeeded(t, p)
		} else if p.Peer == nil || !slices.Contains(t.reads, task{readPortInfo, p.Number}) {
			s.read(t, readPortInfo, p.Number)
		}
	}
}

// needsProbe reports whether a probe through p, a port of t, is yet to be
// answered. One that arrived at p from the other end does not count: it may have
// reached a twin of t's node.
func (t *site) needsProbe(p *Port) bool {
	if !t.expanded || p.Number == 0 || p.IsDown() || t.sighted(p.Number) != nil {
		return false
	}
	toLocalHost := t.foundBy(p) && !p.Peer.Node.IsSwitch()
	return !toLocalHost
}

// foundBy reports whether p's link is the one through which t was found. That
// link leads to t itself, and not to a twin.
func (t *site) foundBy(p *Port) bool { return !t.root && p.Peer != nil && p.Peer == t.entry }

// needsMlnxInfo reports whether only the vendor's attribute can tell p's speed.
func (p *Port) needsMlnxInfo() bool {
	return p.Mlnx == nil && p.Number != 0 && p.Node.Info.HasMlnxExtPortInfo() && p.Rate().Speed == speed.QDR
}

func (s *scanner) read(t *site, kind taskKind, port uint8) {
	t.reads = append(t.reads, task{kind, port})
	s.wake(t)
}

func (s *scanner) probeIfNeeded(t *site, p *Port) {
	if p.Known != 0 && t.needsProbe(p) && !slices.Contains(t.probes, p.Number) {
		t.probes = append(t.probes, p.Number)
		s.wake(t)
	}
}

func (s *scanner) wake(t *site) {
	if !t.queued && len(t.reads)+len(t.probes) > 0 {
		t.queued = true
		s.ready = append(s.ready, t)
	}
}

// next takes the next task that t has room for, with at most window reads in
// flight. After a read has failed it allows one at a time.
func (t *site) next(window int) (task, bool) {
	if t.silent == maxSilent {
		t.reads, t.probes = nil, nil
	}
	if t.silent > 0 {
		window = 1
	}
	if len(t.reads) > 0 && int(t.reading) < window {
		next := t.reads[0]
		t.reads = t.reads[1:]
		if len(t.reads) == 0 {
			t.reads = nil // frees the array
		}
		return next, true
	}
	for len(t.probes) > 0 {
		number := t.probes[0]
		t.probes = t.probes[1:]
		// Since it was queued, the port may have been probed or found to be down.
		if t.needsProbe(t.end.Node.ports[number]) {
			return task{probe, number}, true
		}
	}
	return task{}, false
}
