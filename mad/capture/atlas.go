package capture

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// The parts of a directed-route SMP.
const (
	smpHopCount = 7
	smpLIDs     = 32 // of a combined route
	smpData     = 64
	smpPath     = 128
	smpReturn   = 192
)

// An atlas knows where the direct routes of a capture lead. Which route finds a
// node first is a race, and with the atlas a replay has two answers to that: it
// lets the same route win, and should another be taken, it answers for the node.
type atlas struct {
	roots map[string]end // by device file
	links map[end]end
	// switches tells the nodes that pass SMPs on. A node is doubtful if its links
	// contradict each other, because a cable moved or two nodes share a GUID.
	switches, doubtful map[umad.GUID]bool
	answers            map[question]*event
}

// An end is a port of a node, or of a local adapter whose GUID was not read.
type end struct {
	node umad.GUID
	file string
	port uint8
}

// A question is a Get, and the place that it reached. That is port 0 of a switch,
// the port of any other node, or whatever lies beyond a port.
type question struct {
	at       end
	beyond   bool
	attr     mad.AttrID
	modifier uint32
	data     string
}

// A get is a Get by a route that is directed all the way.
type get struct {
	*exchange
	question
	path string
}

// parseGet leaves the place of the question open.
func parseGet(r request) (g get, ok bool) {
	m := make(mad.Message, umad.MADSize)
	copy(m, r.data)
	h := m.Header()
	if h.ClassID != classDirected || h.Method != mad.MethodGet || m[smpHopCount] > mad.MaxHops || string(m[smpLIDs:][:4]) != "\xff\xff\xff\xff" {
		return get{}, false
	}
	g.question = question{attr: h.AttrID, modifier: h.Modifier, data: string(bytes.TrimRight(m[smpData:smpPath], "\x00"))}
	g.path = string(m[smpPath+1:][:m[smpHopCount]])
	return g, true
}

// found returns the NodeInfo that answered g, if one did.
func (g get) found() (info mad.NodeInfo, ok bool) {
	const direction = 0x8000
	a := g.answer
	if g.attr != info.Spec().ID || a.timedOut || len(a.data) < smpPath || a.data.Header().Status&^direction != 0 {
		return info, false
	}
	info.Decode(a.data[smpData:])
	return info, true
}

func newAtlas(all []*exchange) *atlas {
	a := &atlas{
		roots: make(map[string]end), links: make(map[end]end), answers: make(map[question]*event),
		switches: make(map[umad.GUID]bool), doubtful: make(map[umad.GUID]bool),
	}
	var gets, probes []get
	for _, x := range all {
		g, ok := parseGet(x.request)
		if !ok || x.answer == nil {
			continue
		}
		g.exchange = x
		gets = append(gets, g)
		if _, ok := g.found(); ok {
			probes = append(probes, g)
		}
	}
	slices.SortStableFunc(probes, func(p, q get) int { return cmp.Compare(len(p.path), len(q.path)) })
	for _, g := range probes {
		a.addLink(g)
	}
	for _, g := range gets {
		if _, ok := a.locate(g.file, &g); ok && (!g.answer.timedOut || a.answers[g.question] == nil) {
			a.answers[g.question] = g.answer
		}
	}
	a.orderDiscoveries(gets, probes)
	return a
}

// addLink enters what a probe found. Those by shorter routes have been entered.
func (a *atlas) addLink(g get) {
	info, _ := g.found()
	far := end{node: info.NodeGUID, port: info.LocalPortNum}
	a.switches[far.node] = info.NodeType == umad.NodeSwitch
	if g.path == "" {
		a.roots[g.file] = far
		return
	}
	near, ok := a.exit(g.file, g.path)
	if !ok {
		return
	}
	for _, link := range [][2]end{{near, far}, {far, near}} {
		old, known := a.links[link[0]]
		switch {
		case !known:
			a.links[link[0]] = link[1]
		case old != link[1] && old.file == "" && link[1].file == "":
			a.doubtful[link[0].node], a.doubtful[link[1].node], a.doubtful[old.node] = true, true, true
		}
	}
}

// exit returns the port by which a route takes its last hop.
func (a *atlas) exit(file, path string) (end, bool) {
	at, known := a.roots[file]
	if !known {
		at = end{file: file}
	}
	for i := range len(path) - 1 {
		at.port = path[i]
		from := at.node
		at, known = a.links[at]
		if !known || !a.switches[at.node] || a.doubtful[from] {
			return end{}, false
		}
	}
	at.port = path[len(path)-1]
	return at, !a.doubtful[at.node]
}

// locate fills in the place of g's question, and returns the port of arrival.
func (a *atlas) locate(file string, g *get) (ingress uint8, ok bool) {
	if g.path == "" {
		g.at = end{file: file}
		return 0, true
	}
	near, ok := a.exit(file, g.path)
	far, linked := a.links[near]
	if !linked || far.file != "" {
		g.at, g.beyond = near, true
		return 0, ok
	}
	g.at = a.place(far)
	return far.port, ok && !a.doubtful[far.node]
}

func (a *atlas) place(arrival end) end {
	if a.switches[arrival.node] {
		arrival.port = 0
	}
	return arrival
}

// orderDiscoveries makes each place be found by the route that found it when
// recorded, and after the same places. A scan takes its routes, and the order of
// its reads, from that alone.
func (a *atlas) orderDiscoveries(gets, probes []get) {
	type route struct{ file, path string }
	used := make(map[route]bool)
	for _, g := range gets {
		if _, isProbe := g.found(); !isProbe {
			used[route{g.file, g.path}] = true
		}
	}
	placeOf := func(g get) end {
		info, _ := g.found()
		return a.place(end{node: info.NodeGUID, port: info.LocalPortNum})
	}
	slices.SortFunc(probes, func(p, q get) int { return cmp.Compare(p.answer.index, q.answer.index) })
	winners := make(map[end]get)
	for _, g := range probes {
		w, found := winners[placeOf(g)]
		// The program may have taken the replies on two files in the other order.
		// The route that it went on to use tells.
		overtook := found && g.file != w.file && g.eventsThen <= w.answer.index &&
			used[route{g.file, g.path}] && !used[route{w.file, w.path}]
		if !found || overtook {
			winners[placeOf(g)] = g
		}
	}
	var discoveries []*event
	follow := func(e *event) {
		i, _ := slices.BinarySearchFunc(discoveries, e.index, func(d *event, index int) int { return d.index - index })
		if i > 0 {
			e.after = discoveries[i-1]
		}
	}
	for _, g := range probes {
		if winner := winners[placeOf(g)].answer; g.answer != winner {
			g.answer.after = winner
			continue
		}
		follow(g.answer)
		discoveries = append(discoveries, g.answer)
	}
	// A probe can be held only as long as it waits. So a request that was lost at
	// first, which may be a probe or lead to one, must not get ahead by that time.
	answered := make(map[request]bool)
	for _, g := range gets {
		answered[g.request] = answered[g.request] || !g.answer.timedOut
	}
	for _, g := range gets {
		if g.answer.timedOut && answered[g.request] {
			follow(g.answer)
		}
	}
}

// answer returns what the node at the end of a request's route last said to the
// same Get by any route, or nil.
func (a *atlas) answer(r request) *event {
	g, ok := parseGet(r)
	if !ok {
		return nil
	}
	ingress, ok := a.locate(r.file, &g)
	recorded := a.answers[g.question]
	if !ok || recorded == nil {
		return nil
	}
	e := &event{index: unordered, from: recorded.from, data: bytes.Clone(recorded.data), timedOut: recorded.timedOut}
	if e.timedOut || len(e.data) != umad.MADSize || ingress == 0 {
		return e
	}
	e.data[smpHopCount] = uint8(len(g.path))
	clear(e.data[smpPath:])
	copy(e.data[smpPath+1:smpReturn], g.path)
	for _, attr := range []Attribute{new(mad.NodeInfo), new(mad.PortInfo)} {
		for _, f := range attr.Layout() {
			if attr.Spec().ID == g.attr && f.Name == "LocalPortNum" {
				e.data[smpData+f.Offset/8] = ingress
			}
		}
	}
	return e
}
