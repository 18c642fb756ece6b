package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/umad"
)

// Links are read in parts, each of which replaces its old readings at once. Two whole
// sets would be the largest thing in memory.
const linkParts = 8

// partOf spreads nodes evenly over the parts, though their GUIDs count in steps of 8 or more.
func partOf(guid umad.GUID) int { return int((uint64(guid) * 0x9e3779b97f4a7c15 >> 32) % linkParts) }

// A slowPoll is one reading of the vendor's registers. While the next runs, some parts
// are newer than its timing says.
type slowPoll struct {
	timing
	links   [linkParts]*health.LinkResult
	chassis *health.ChassisResult
	// partial says that the fabric had holes, so that some nodes may not have been asked.
	partial bool
}

// A slowRun is a slow poll that may be running. It has a goroutine of its own, since it
// can take longer than the interval of the counters.
type slowRun struct {
	started time.Time
	cancel  context.CancelFunc
	ended   atomic.Bool
	wg      sync.WaitGroup
}

// slowPollIsDue picks the poll that is nearest to the end of the slow interval.
func (e *exporter) slowPollIsDue(now time.Time) bool {
	if e.slow == nil {
		return !e.skipPhysical
	}
	return e.slow.ended.Load() && now.Sub(e.slow.started) >= e.watch.ScanInterval-e.watch.Interval/2
}

func (e *exporter) startSlowPoll(ctx context.Context, f *discover.Fabric) {
	e.stopSlowPoll()
	ctx, cancel := context.WithCancel(ctx)
	run, sweeper := &slowRun{started: time.Now(), cancel: cancel}, e.sweeper
	e.slow = run
	run.wg.Go(func() {
		defer run.ended.Store(true)
		e.slowPoll(ctx, sweeper, f)
	})
}

// stopSlowPoll ends any that is running, and makes the next one due.
func (e *exporter) stopSlowPoll() {
	if e.slow != nil {
		e.slow.cancel()
		e.slow.wg.Wait()
		e.slow = nil
	}
}

// slowPoll takes the holes of its sweeps from their results, not from their errors.
func (e *exporter) slowPoll(ctx context.Context, sweeper *health.Sweeper, f *discover.Fabric) {
	p := &slowPoll{timing: timing{started: time.Now()}, partial: f.Err() != nil}
	for part := range linkParts {
		inPart := func(id discover.PortID) bool { return partOf(id.Node) == part }
		p.links[part], _ = sweeper.Links(ctx, f, &health.PhysicalOptions{Ports: inPart})
		if ctx.Err() != nil {
			return
		}
		e.change(func(s *state) {
			if s.slow != nil {
				mixed := *s.slow
				mixed.links[part], mixed.partial = p.links[part], mixed.partial || p.partial
				s.slow = &mixed
			}
		})
	}
	p.chassis, _ = sweeper.Chassis(ctx, f, nil)
	if ctx.Err() != nil {
		return
	}
	if err := p.err(); err != nil {
		e.log.Warn("the slow poll is incomplete", "error", err)
	}
	p.took = time.Since(p.started)
	e.change(func(s *state) { s.slow = p })
}

// evidence returns the readings that still apply to the fabric as it is now: those of
// nodes that are in sight, and of ports whose link is what it was. The light of a
// cable that has since been pulled must not show. s may be nil.
func (s *slowPoll) evidence(now *discover.Fabric) *health.Evidence {
	e := &health.Evidence{Fabric: now}
	if s == nil || now == nil {
		return e
	}
	// Each part is in the fabric's order, which the whole must keep too.
	byNode := make(map[umad.GUID][]health.LinkReading, now.Len())
	count := 0
	for _, part := range s.links {
		count += len(part.Readings)
		for first, i := 0, 0; i < len(part.Readings); i++ {
			if part.Readings[i].Node != part.Readings[first].Node {
				first = i
			}
			byNode[part.Readings[i].Node.GUID] = part.Readings[first : i+1]
		}
	}
	e.Links = make([]health.LinkReading, 0, count)
	for n := range now.Nodes() {
		for _, r := range byNode[n.GUID] {
			if p := n.Port(r.Link.Number); peerID(p) == peerID(r.Port) {
				e.Links = append(e.Links, health.LinkReading{Node: n, Port: p, Link: r.Link})
			}
		}
	}
	for _, r := range s.chassis.Readings {
		if n := now.Node(r.Node.GUID); n != nil {
			e.Chassis = append(e.Chassis, health.ChassisReading{Node: n, Chassis: r.Chassis})
		}
	}
	return e
}

func peerID(p *discover.Port) discover.PortID {
	if p == nil || p.Peer == nil {
		return discover.PortID{}
	}
	return p.Peer.ID()
}

// gaps returns what s did not see. A node that ignores the vendor's MADs is a hole,
// since that is what a missing key looks like.
func (s *slowPoll) gaps() (links, chassis health.Coverage) {
	add := func(sum *health.Coverage, c health.Coverage) {
		sum.Holes = append(sum.Holes, c.Holes...)
		for _, h := range c.Unchecked {
			if errors.Is(h.Err, mlx.ErrUnanswered) {
				sum.Holes = append(sum.Holes, h)
			} else {
				sum.Unchecked = append(sum.Unchecked, h)
			}
		}
	}
	for _, part := range s.links {
		add(&links, part.Coverage)
	}
	add(&chassis, s.chassis.Coverage)
	return links, chassis
}

// err names the holes of s.
func (s *slowPoll) err() error {
	links, chassis := s.gaps()
	return umad.Partial("the sweep", slices.Concat(links.Holes, chassis.Holes)...)
}
