package health

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/internal/nodename"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/umad"
)

// A directory finds the ports that a plan names.
type directory struct {
	wiring
	// nodes holds each node under its names and their short forms, in lower case.
	nodes  map[string][]*discover.Node
	labels map[*discover.Node]map[string]int // the port with each label, by device
	panels map[*discover.Node]panel
}

func (w wiring) directory(labels map[PortID]string) *directory {
	d := &directory{w, map[string][]*discover.Node{}, map[*discover.Node]map[string]int{}, map[*discover.Node]panel{}}
	for n := range w.fabric.Nodes() {
		for _, key := range nameKeys(w.name(n)) {
			d.nodes[key] = append(d.nodes[key], n)
		}
	}
	// A description that the map has replaced still serves, where nothing else has that name.
	replaced := map[string][]*discover.Node{}
	for n := range w.fabric.Nodes() {
		if _, ok := w.names[n.GUID]; ok {
			for _, key := range nameKeys(n.Description) {
				replaced[key] = append(replaced[key], n)
			}
		}
	}
	for key, nodes := range replaced {
		if d.nodes[key] == nil {
			d.nodes[key] = nodes
		}
	}
	for id, label := range labels {
		if n := w.fabric.Node(id.Node); n != nil {
			s := w.socketAt(n, int(id.Number))
			if d.labels[s.device] == nil {
				d.labels[s.device] = map[string]int{}
			}
			old := d.labels[s.device][label]
			d.labels[s.device][label] = min(cmp.Or(old, s.number), s.number)
		}
	}
	return d
}

// nameKey returns the form in which names are compared.
func nameKey(name string) string { return strings.ToLower(strings.Join(strings.Fields(name), " ")) }

func nameKeys(name string) (keys []string) {
	system, _ := nodename.Switch(name)
	for _, key := range append(nodename.Short(name), name, system) {
		if key := nameKey(key); key != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// takeRows looks up the rows of a plan, and keeps those that can be judged.
func (c *comparison) takeRows(rows []Cable, labels map[PortID]string) {
	d := c.directory(labels)
	var cables []*plannedCable
	illegible := false // a row may be any cable
	for _, row := range rows {
		if errors.Is(row.Err, errors.ErrUnsupported) {
			c.skip(row.Line, row.Err)
			continue
		}
		cable, why := &plannedCable{line: row.Line}, row.Err
		var nodes [2][]*discover.Node
		var errs [2]error
		for i, end := range [...]CableEnd{row.A, row.Z} {
			cable.ends[i], nodes[i], errs[i] = d.find(end)
			why = cmp.Or(why, errs[i])
		}
		for i := range cable.ends {
			end, other := &cable.ends[i], cable.ends[1-i]
			if errs[i] != nil && other.absent() {
				// Neither end tells which cable the row means.
				for _, n := range nodes[i] {
					c.excused[c.device(n)] = true
				}
			}
			c.choosePort(end, other)
			if end.typ == 0 && other.typ == umad.NodeCA {
				end.typ = umad.NodeSwitch
			}
		}
		c.claim(cable.ends[0], nil)
		c.claim(cable.ends[1], nil)
		if why != nil {
			c.skip(row.Line, why)
			illegible = illegible || errs[0] != nil && errs[1] != nil && nodes[0] == nil && nodes[1] == nil
		} else {
			cables = append(cables, cable)
		}
	}
	c.addConsistent(cables)
	c.nameless = func(n *discover.Node) bool {
		_, mapped := c.names[n.GUID]
		twin := func(other *discover.Node) bool { return c.device(other) != c.device(n) }
		return !mapped && (nodename.IsFactory(n.Description) || slices.ContainsFunc(d.nodes[nameKey(n.Description)], twin))
	}
	c.limitToListedKinds()
	if illegible {
		c.pass("unexpected cables", passedOver("any may be in a row that cannot be read"))
		c.unlisted = func(_, _ *discover.Port) bool { return false }
	}
}

// choosePort settles which port of an adapter with several is meant, where the row
// does not say: the one that is cabled as planned, or else the first.
func (c *comparison) choosePort(end *plannedEnd, other plannedEnd) {
	if end.absent() || end.number != 0 {
		return
	}
	end.number = 1
	for p := range end.device.Ports() {
		if p.Peer != nil && (c.far(p) == other.socket || end.device.Port(1) == nil) {
			end.number = int(p.Number)
		}
	}
}

// addConsistent adds each cable once, unless another row has a different one at either end.
func (c *comparison) addConsistent(cables []*plannedCable) {
	type place struct {
		socket
		text string
	}
	placeOf := func(e plannedEnd) place {
		if e.absent() {
			return place{text: nameKey(e.text)}
		}
		return place{socket: e.socket}
	}
	peers, torn := map[place]place{}, map[place]bool{}
	for _, cable := range cables {
		for i, end := range cable.ends {
			here, there := placeOf(end), placeOf(cable.ends[1-i])
			if earlier, ok := peers[here]; ok && earlier != there || here == there {
				torn[here] = true
			}
			peers[here] = there
		}
	}
	for _, cable := range cables {
		a, z := placeOf(cable.ends[0]), placeOf(cable.ends[1])
		_, fresh := peers[a]
		switch {
		case torn[a] && a != z, torn[z] && a != z:
			end := cable.ends[0]
			if !torn[a] {
				end = cable.ends[1]
			}
			c.skip(cable.line, fmt.Errorf("the plan has more than one cable in a port of %s", end.owner))
		case a == z:
			c.skip(cable.line, errors.New("both ends of the cable are the same port"))
		case fresh:
			c.add(cable)
			delete(peers, a)
			delete(peers, z)
		}
	}
}

// limitToListedKinds makes only those kinds of cable unexpected of which the plan has one.
func (c *comparison) limitToListedKinds() {
	kindOf := func(a, b umad.NodeType) string {
		switch {
		case a == umad.NodeCA || b == umad.NodeCA:
			return "cables of hosts"
		case a == umad.NodeRouter || b == umad.NodeRouter:
			return "cables of routers"
		case a == umad.NodeSwitch && b == umad.NodeSwitch:
			return "cables between switches"
		}
		return ""
	}
	listed := map[string]bool{}
	for _, cable := range c.cables {
		listed[kindOf(cable.ends[0].typ, cable.ends[1].typ)] = true
	}
	told := map[string]bool{}
	c.unlisted = func(p, q *discover.Port) bool {
		a, unitA := nodename.Switch(p.Node.Description)
		b, unitB := nodename.Switch(q.Node.Description)
		if a == b && unitA != unitB {
			return false // a director's inner links are in no plan
		}
		kind := kindOf(p.Node.Type, q.Node.Type)
		if !listed[kind] && !told[kind] {
			told[kind] = true
			c.pass(kind, passedOver("the plan has none"))
		}
		return listed[kind]
	}
}

// mostParts is more nodes than any host or director has.
const mostParts = 256

// find looks up one end. It also returns the nodes that have its name.
func (d *directory) find(end CableEnd) (e plannedEnd, nodes []*discover.Node, err error) {
	name, port := nameKey(end.Node), nameKey(end.Port)
	e.owner, e.key = printable(end.Node), name
	e.text = e.owner + " " + printable(end.Port)
	place, isPlace := parsePlace(port)
	switch {
	case strings.HasPrefix(port, name+" "):
		e.text = printable(end.Port)
	case place.isNumber():
		e.text = fmt.Sprint(e.owner, " port ", place.parts[0])
	}

	nodes = d.lookUp(name)
	if described := d.nodes[port]; strings.Contains(port, " ") && !isPlace && described != nil {
		nodes = described
	}
	switch {
	case name == "" || port == "":
		err = errors.New("an end of the cable has no name or no port")
	case nodes == nil && !isPlace:
		e.typ = umad.NodeCA
	case nodes == nil && (!place.isNumber() || strings.HasPrefix(port, "port")):
		e.typ = umad.NodeSwitch
	case nodes == nil:
	case len(nodes) > mostParts || slices.ContainsFunc(nodes, func(n *discover.Node) bool { return n.Type != nodes[0].Type }):
		err = ambiguous(e.owner, nodes)
	case nodes[0].IsSwitch() && !isPlace:
		err = fmt.Errorf("%q is not a port of a switch, such as %s; want one like 3, 1/2/1 or sw2p1", printable(end.Port), e.owner)
	case nodes[0].IsSwitch():
		err = d.findSwitchPort(&e, nodes, place)
	default:
		err = d.findAdapter(&e, nodes, port)
	}
	return e, nodes, err
}

// printable returns a plan's word for a message.
func printable(word string) string {
	const most = 80
	return fmt.Sprintf("%.*s", most, text.OneLine(strings.TrimSpace(word)))
}

func (d *directory) lookUp(name string) []*discover.Node {
	if nodes := d.nodes[name]; nodes != nil {
		return nodes
	}
	if guid, ok := text.ParseUint[umad.GUID](name); ok && strings.HasPrefix(name, "0x") && d.fabric.Node(guid) != nil {
		return []*discover.Node{d.fabric.Node(guid)}
	}
	host, _, _ := strings.Cut(name, ".")
	return d.nodes[host]
}

func ambiguous(name string, nodes []*discover.Node) error {
	return fmt.Errorf("%q may be any of %s; tell them apart in a node-name map", name, text.List(nodes, (*discover.Node).String))
}

// findSwitchPort finds a place on the switch that some of nodes are.
func (d *directory) findSwitchPort(e *plannedEnd, nodes []*discover.Node, place place) error {
	e.typ = umad.NodeSwitch
	devices := d.devices(nodes)
	if len(devices) > 1 || place.blade != "" {
		unit := cmp.Or(place.unit, "u1")
		if place.blade != "" {
			unit = place.blade + "/" + unit
		}
		chosen := d.nodes[e.key+"/"+unit]
		_, itsUnit := nodename.Switch(d.name(nodes[0]))
		switch {
		case chosen == nil && place.blade != "" && strings.Contains(itsUnit, "/"):
			e.key, e.owner = e.key+"/"+place.blade, e.owner+"/"+strings.ToUpper(place.blade)
			return nil
		case chosen == nil && place.blade != "":
			return fmt.Errorf("%s has no blades", e.owner)
		case chosen != nil:
			devices = d.devices(chosen)
		}
	} else if _, unit := nodename.Switch(d.name(devices[0])); place.unit != "" && nameKey(unit) != place.unit {
		return fmt.Errorf("%s has no unit %s", e.owner, strings.ToUpper(place.unit))
	}
	if len(devices) > 1 {
		return ambiguous(e.owner, devices)
	}
	n := devices[0]
	number, err := d.portNumber(n, place)
	if err != nil {
		return fmt.Errorf("%s: %w", e.text, err)
	}
	e.socket = d.socketAt(n, number)
	return nil
}

func (d *directory) devices(nodes []*discover.Node) (devices []*discover.Node) {
	seen := map[*discover.Node]bool{}
	for _, n := range nodes {
		if device := d.device(n); !seen[device] {
			seen[device] = true
			devices = append(devices, device)
		}
	}
	return devices
}

var (
	// adapterPort matches an adapter and one of its ports: "mlx4_0 p2" or "mlx4_0/2".
	adapterPort = regexp.MustCompile(`^(.*\d)(?: p| port |/|:)([1-9])$`)
	// adapterIndex matches "1", "port 1" and "ib port 1".
	adapterIndex = regexp.MustCompile(`^(?:ib)? ?(?:port )?0*([1-9]\d?)(?:\.0)?$`)
	// adapterStyle matches what the names of one host's adapters start with.
	adapterStyle = regexp.MustCompile(`^[a-z]*`)
)

// findAdapter finds a port among the adapters of a host, or on a router.
func (d *directory) findAdapter(e *plannedEnd, nodes []*discover.Node, port string) error {
	e.typ = nodes[0].Type
	number, index := 0, 0
	if m := adapterPort.FindStringSubmatch(port); m != nil && d.nodes[port] == nil {
		port, number = m[1], int(m[2][0]-'0')
	}
	wanted := []string{port[strings.LastIndexByte(port, ' ')+1:]}
	if m := adapterIndex.FindStringSubmatch(port); m != nil && !strings.HasPrefix(port, "ib"+m[1]) {
		index, _ = strconv.Atoi(m[1])
		e.text = fmt.Sprint(e.owner, " adapter ", index)
		wanted = []string{fmt.Sprint("mlx5_", index-1), fmt.Sprint("mlx4_", index-1), fmt.Sprint("hca-", index)}
	}
	var matches []*discover.Node
	var adapters []string
	alike := false
	for _, n := range nodes {
		_, adapter := nodename.Host(d.name(n))
		adapter = nameKey(cmp.Or(adapter, n.AdapterName()))
		if whole := nameKey(d.name(n)); whole == port || whole == e.key+" "+port || slices.Contains(wanted, adapter) {
			matches = append(matches, n)
		}
		adapters = append(adapters, cmp.Or(adapter, n.String()))
		alike = alike || slices.ContainsFunc(wanted, func(w string) bool {
			return adapter != "" && adapterStyle.FindString(w) == adapterStyle.FindString(adapter)
		})
	}
	if n := nodes[0]; matches == nil && len(nodes) == 1 && (nameKey(d.name(n)) == e.key || strings.HasPrefix(e.key, "0x")) {
		// The row has named the adapter itself.
		matches = nodes
		if n.Info.NumPorts > 1 {
			number = cmp.Or(number, index)
		}
	}
	switch {
	case len(matches) > 1:
		return ambiguous(e.text, matches)
	case len(matches) == 1 && number > int(matches[0].Info.NumPorts) && matches[0].Known.Has(discover.KnownIDs):
		return fmt.Errorf("%s: the adapter has %s", e.text, plural(int(matches[0].Info.NumPorts), "port"))
	case len(matches) == 1:
		e.socket = d.socketAt(matches[0], number)
		if index != 0 && number == 0 {
			e.text = d.name(matches[0])
		}
	case alike:
		e.key, e.adapter = e.key+" "+port, true
	default:
		return fmt.Errorf("%s: the adapters of that host are %s", e.text, text.List(adapters, strings.Clone))
	}
	return nil
}
