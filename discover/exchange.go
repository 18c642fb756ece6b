package discover

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// An exchange is one request on its way, with room for any reply.
type exchange struct {
	job
	path mad.Path
	done func(error) // bound once, since exchanges are reused

	nodeInfo    mad.NodeInfo
	description mad.NodeDescription
	switchInfo  mad.SwitchInfo
	portInfo    mad.PortInfo
	mlnxInfo    mad.MlnxExtPortInfo
}

// A job is a task of a particular site.
type job struct {
	site *site
	task
}

// pump sends tasks until the queue is full or none is ready.
func (s *scanner) pump() {
	for s.stopped == nil && len(s.ready) > 0 && s.batch.Load() < s.maxQueued {
		t := s.ready[0]
		next, ok := t.next(s.nodeWindow)
		if ok {
			s.send(job{t, next})
		} else {
			t.queued, s.ready = false, s.ready[1:]
		}
	}
}

func (s *scanner) send(j job) {
	x := s.newExchange()
	t := j.site
	x.job, x.path = j, t.path
	req := mad.Request{To: t.addr().WithGUID(t.end.GUID), Attr: &x.nodeInfo}
	switch j.kind {
	case readDescription:
		req.Attr = &x.description
	case readSwitchInfo:
		req.Attr = &x.switchInfo
	case readPortInfo:
		req.Attr, req.Modifier = &x.portInfo, uint32(j.port)
	case readMlnxInfo:
		req.Attr, req.Modifier = &x.mlnxInfo, uint32(j.port)
	case probe:
		x.path = t.path.Append(j.port)
		req.To = mad.ToPath(x.path)
	}
	if j.kind != probe {
		t.reading++
	}
	req.Attempts = s.attempts(j)
	t.used = j.kind != check && j.kind != confirm
	s.batch.Go(req, x.done)
}

func (s *scanner) newExchange() *exchange {
	if last := len(s.idle) - 1; last >= 0 {
		x := s.idle[last]
		s.idle = s.idle[:last]
		return x
	}
	x := new(exchange)
	x.done = func(err error) {
		s.receive(x, err)
		s.idle = append(s.idle, x)
		s.wake(x.site)
		s.pump()
	}
	return x
}

func (s *scanner) receive(x *exchange, err error) {
	if x.kind != probe {
		x.site.reading--
	}
	if err != nil && (s.ctx.Err() != nil || errors.Is(err, fs.ErrClosed) || errors.Is(err, umad.ErrDeviceGone)) {
		s.stopped = cmp.Or(s.stopped, s.ctx.Err(), errors.Unwrap(err))
		return
	}
	s.progress.Requests++
	if err == nil {
		err = x.check()
	}
	if err != nil {
		s.fail(x.job, err)
		return
	}
	s.succeed(x.job)
	s.learn(x)
}

// check returns an error if the reply cannot be true.
func (x *exchange) check() error {
	var err error
	switch x.kind {
	case probe, check, confirm:
		err = checkArrival(&x.nodeInfo, x.path)
	case readPortInfo:
		// Taken for down, such a port would hide its link without a word.
		if x.port != 0 && x.portInfo.PortState != umad.StateDown && !x.portInfo.PortState.IsUp() {
			err = fmt.Errorf("%w: the port's state is %v", mad.ErrBadReply, x.portInfo.PortState)
		}
	}
	if err != nil {
		return fmt.Errorf("path %v: %w", x.path, err)
	}
	return nil
}

// learn enters a reply in the graph, and queues what follows from it.
func (s *scanner) learn(x *exchange) {
	t := x.site
	n := t.end.Node
	switch x.kind {
	case readDescription:
		n.SetDescription(x.description.Text())
	case readSwitchInfo:
		*n.SwitchInfo = x.switchInfo
		n.Known |= KnownSwitchInfo
	case readPortInfo:
		p := n.ports[x.port]
		p.Info, p.Known = x.portInfo, KnownPortInfo
		p.Info.MKey = 0
		s.disturbed = s.disturbed || p.Peer != nil && p.IsDown()
		if p.needsMlnxInfo() {
			s.read(t, readMlnxInfo, x.port)
		}
		s.probeIfNeeded(t, p)
	case readMlnxInfo:
		n.ports[x.port].Mlnx = new(x.mlnxInfo)
	case probe:
		s.arrive(n.ports[x.port], x.path, &x.nodeInfo)
	case check, confirm:
		switch {
		case x.nodeInfo.NodeGUID != n.GUID || x.path.Len() > 0 && x.nodeInfo.LocalPortNum != t.ingress:
			s.misled(t, x.nodeInfo.NodeGUID)
		case x.kind == check:
			s.resume(t)
		}
	}
}

// arrive handles the answer to a probe that left through from.
func (s *scanner) arrive(from *Port, path mad.Path, info *mad.NodeInfo) {
	p, err := s.portFor(info)
	if err != nil {
		s.stopped = cmp.Or(s.stopped, err)
		return
	}
	if !p.Node.isStandIn() {
		t := s.visit(p, path, s.site(from).depth+1)
		if t.entry == nil {
			t.entry = from
		}
	}
	s.sight(from, p)
}

// misled handles a route that now leads elsewhere. There is no telling which of
// the replies that came by it are the other node's, so the scan starts over.
func (s *scanner) misled(t *site, found umad.GUID) {
	if s.mayRestart {
		s.stopped = cmp.Or(s.stopped, ErrChanged)
		return
	}
	s.disturbed = true
	t.saw, t.lost, t.misses, t.silent = nil, true, hopeless, maxSilent
	t.err = fmt.Errorf("%w: path %v now leads to %v", ErrChanged, t.path, found)
	s.holes = append(s.holes, Hole{Node: t.end.Node, What: check.String(), Err: t.err})
}
