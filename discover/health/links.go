package health

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

// Links reads the physical layer of f's ports: error rates, Reed-Solomon counters,
// modules and the firmware's diagnosis. That covers the ports of switches that are
// down, and each plane of a host. It sends only Gets. opts may be nil.
//
// The result is never nil. If it has holes, the error is a [*PartialError].
//
// A node's readings count only once its LID is confirmed to lead to its GUID. A
// later sweep spares that, and the search for the node's ports, if every link
// [mlx.Link.Follows] the last reading and a module's serial number vouches for the
// node. If a link does not follow, its node is read anew. Modules are read in
// every sweep.
func (s *Sweeper) Links(ctx context.Context, f *discover.Fabric, opts *PhysicalOptions) (*LinkResult, error) {
	opts = cmp.Or(opts, &PhysicalOptions{})
	s.mu.Lock()
	known := s.links
	s.mu.Unlock()

	result := new(LinkResult)
	devices := planLinks(f, opts, known, &result.Coverage)
	advance := opts.counter(len(devices))
	for pending := slices.Clone(devices); len(pending) > 0; {
		jobs := make([]bulk.Job, len(pending))
		for i, d := range pending {
			jobs[i] = d.newJob(advance)
			d.job = &jobs[i]
		}
		_ = bulk.Read(ctx, s.pp, jobs) // each job holds its outcome
		pending = slices.DeleteFunc(pending, func(d *linkDevice) bool { return !d.disturbed })
		for _, d := range pending {
			d.before, d.disturbed = nil, false
		}
	}

	memories := make(map[PortID]*linkMemory, len(devices))
	if opts.Ports != nil {
		maps.Copy(memories, known)
	}
	for _, d := range devices {
		memories[d.id] = d.settle(result)
	}
	s.mu.Lock()
	s.links = memories
	s.mu.Unlock()
	return result, umad.Partial("the sweep", result.Holes...)
}

const physicalLayer = "physical layer"

// A linkDevice is what answers at one address in a sweep of links. Its job has a
// part for each port.
type linkDevice struct {
	node *discover.Node
	id   PortID
	to   mad.Addr
	job  *bulk.Job

	before *linkMemory // from the last sweep, or nil
	now    linkMemory
	// sibling is a link that has been read, whose bins the others may share.
	sibling *mlx.Link
	// vouched says that before has a module which no other node could show.
	vouched bool
	// followed counts the links that follow those of before. If one does not, the
	// device is disturbed, and nothing that was read counts.
	followed  int
	disturbed bool
}

// A linkMemory is what a sweeper keeps of a device. It does not change once its
// sweep has ended.
type linkMemory struct {
	agent   mlx.Agent
	numbers []uint8    // the ports that were chosen
	ports   []mlx.Port // those of them that the device has
	links   []mlx.Link // one for each of ports
}

func planLinks(f *discover.Fabric, opts *PhysicalOptions, known map[PortID]*linkMemory, coverage *Coverage) []*linkDevice {
	var devices []*linkDevice
	lids := mapLIDs(f)
	for n := range f.Nodes() {
		for end := range n.Endpoints() {
			numbers := opts.chosen(end)
			if len(numbers) == 0 {
				continue
			}
			to, err := address(end, lids)
			err = cmp.Or(checkVendor(n), err)
			if err != nil {
				coverage.miss(n, nil, physicalLayer, err)
				continue
			}
			d := &linkDevice{node: n, id: PortID{Node: n.GUID, Number: numbers[0]}, to: to.WithSL(opts.SLs[to.LID()])}
			d.now.numbers = numbers
			if m := known[d.id]; m != nil && m.agent.Addr == d.to && slices.Equal(m.numbers, numbers) {
				d.before = m
			}
			devices = append(devices, d)
		}
	}
	if opts.Ports == nil {
		vouch(devices)
	}
	return devices
}

// vouch marks the devices that had a module of their own in the last sweep. The
// ends of a cable can share a serial number, and a split cable has several.
func vouch(devices []*linkDevice) {
	type module struct {
		serial   string
		inSwitch bool // a switch cannot pass for an adapter
	}
	owners := map[module]*linkDevice{}
	for _, d := range devices {
		if d.before == nil {
			continue
		}
		for i := range d.before.links {
			m := module{d.before.links[i].Serial(), d.node.IsSwitch()}
			if owner, seen := owners[m]; m.serial == "" || seen && owner != d {
				owners[m] = nil
			} else {
				owners[m] = d
			}
		}
	}
	for _, d := range owners {
		if d != nil {
			d.vouched = true
		}
	}
}

// newJob returns the job that reads d. It starts out trusted, so that the LID is
// confirmed once, at the end, and only if there is something to put under d's name.
func (d *linkDevice) newJob(advance func()) bulk.Job {
	open := func(b *mad.Batch, j *bulk.Job, done func(error)) {
		d.findPorts(mlx.Batch{Batch: b}, func(err error) {
			advance()
			j.Parts, j.Trusted, d.followed = len(d.now.ports), false, 0
			d.now.links = make([]mlx.Link, j.Parts)
			done(err)
		})
	}
	return bulk.Job{To: d.to, Class: mlx.Class, Trusted: true, Open: open, Read: d.read}
}

// findPorts learns what d supports, and how its registers name its ports.
func (d *linkDevice) findPorts(b mlx.Batch, done func(error)) {
	if d.before != nil {
		d.now.agent, d.now.ports = d.before.agent, d.before.ports
		done(nil)
		return
	}
	b.Agent(d.to, func(agent mlx.Agent, err error) {
		d.now.agent, d.now.ports = agent, nil
		if err == nil {
			err = agent.CheckLinks()
		}
		switch {
		case err != nil:
			done(err)
		case !d.node.IsSwitch() && !d.node.Planarized():
			d.now.ports = []mlx.Port{{Number: d.id.Number, Local: 1}}
			done(nil)
		default:
			b.Ports(agent, d.now.numbers, func(ports []mlx.Port, err error) {
				d.now.ports = ports
				done(err)
			})
		}
	})
}

func (d *linkDevice) read(b *mad.Batch, j *bulk.Job, part int, done func(error)) {
	if d.disturbed {
		done(nil)
		return
	}
	before := d.sibling
	if d.before != nil {
		before = &d.before.links[part]
	}
	mlx.Batch{Batch: b}.Link(d.now.agent, d.now.ports[part], before, func(link mlx.Link, err error) {
		d.now.links[part] = link
		switch {
		case err != nil:
		case d.before == nil:
			if link.Histogram != nil {
				d.sibling = &d.now.links[part]
			}
		case link.Follows(before):
			d.followed++
		default:
			d.disturbed = true
		}
		j.Trusted = d.disturbed || d.vouched && d.followed == j.Parts
		done(err)
	})
}

// settle adds the outcome of d's job to result, and returns what to remember. That
// is nothing unless every port was read.
func (d *linkDevice) settle(result *LinkResult) *linkMemory {
	if err := d.job.Err(); err != nil {
		result.miss(d.node, nil, physicalLayer, err)
		return nil
	}
	memory := &d.now
	var lacks []string
	for part := range d.now.ports {
		link, number := &d.now.links[part], d.now.ports[part].Number
		if err := d.job.Missed(part); err != nil {
			result.miss(d.node, d.node.Port(number), physicalLayer, err)
			memory = nil
			continue
		}
		result.Readings = append(result.Readings, LinkReading{Node: d.node, Port: d.node.Port(number), Link: link})
		lacks = append(lacks, link.Lacks...)
	}
	slices.Sort(lacks)
	for _, part := range slices.Compact(lacks) {
		result.miss(d.node, nil, part, errLacking)
	}
	for _, number := range d.now.numbers {
		found := slices.ContainsFunc(d.now.ports, func(p mlx.Port) bool { return p.Number == number })
		if p := d.node.Port(number); !found && !p.IsDown() {
			result.miss(d.node, p, physicalLayer, errNoSuchPort)
		}
	}
	if memory == nil {
		return nil
	}
	kept := *memory // d leads to the sweep before, and to the fabric
	return &kept
}
