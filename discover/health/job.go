package health

import (
	"errors"
	"fmt"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
)

const (
	// portsAtOnce is how many ports of one switch are read side by side.
	portsAtOnce = 4
	// silentAfter is how many requests in a row must time out before a node's
	// other ports are given up. One alone may be bad luck on a lossy link.
	silentAfter = 2
)

// A job reads the ports that one performance agent answers for.
type job struct {
	*sweep
	node *NodeReadings
	id   PortID
	end  *discover.Port

	agent    perf.Agent
	todo     []Reading // not asked for yet
	busy     int       // ports in progress
	timeouts int       // since the last reply
	timeout  error     // the last of them
}

func (j *job) start() {
	lid := j.end.LID()
	to := mad.ToLID(lid).WithSL(j.SLs[lid])
	switch agent := j.known[j.id]; {
	case !j.end.Known.Has(discover.KnownLID):
		j.giveUp(errNotScanned)
	case !lid.IsUnicast():
		j.giveUp(ErrNoLID)
	case j.lids.isShared(lid):
		j.giveUp(ErrDuplicateLID)
	case agent.Addr == to:
		j.greeted(agent, nil)
	case j.ctx.Err() != nil:
		j.giveUp(j.ctx.Err())
	default:
		j.batch.Agent(to, j.greeted)
	}
}

func (j *job) greeted(agent perf.Agent, err error) {
	if err != nil {
		j.giveUp(err)
		return
	}
	agent.Switch = j.node.Node.IsSwitch()
	j.agent, j.agents[j.id] = agent, agent
	if j.Screen != nil && j.node.Node.IsSwitch() && agent.Capabilities.Has(perf.CapAllPortSelect) {
		j.screen()
	} else {
		j.fill()
	}
}

// screen reads the total of a switch, and its ports only if that leaves a doubt.
func (j *job) screen() {
	j.batch.Read(j.agent, perf.AllPorts, j.Counters, func(counters perf.Counters, err error) {
		if j.observe(err); err != nil {
			j.fill()
			return
		}
		total := blankTotal(j.node.Node)
		total.Counters, j.node.Total = counters, total
		if j.Screen.Exceeded(&counters) != 0 {
			j.readDetails(total, j.fill)
			return
		}
		j.node.Screened, j.todo = len(j.todo), nil
		j.done += j.node.Screened
		j.reset(total, j.node.Screened, func() {})
	})
}

// fill starts as many ports as the node should be asked for at once.
func (j *job) fill() {
	switch {
	case j.ctx.Err() != nil:
		j.giveUp(j.ctx.Err())
	case j.timeouts >= silentAfter:
		if j.busy == 0 && len(j.todo) > 0 {
			j.giveUp(fmt.Errorf("not asked, as the node is silent: %w", j.timeout))
		}
	default:
		for len(j.todo) > 0 && j.busy+j.timeouts < portsAtOnce {
			r := &j.todo[0]
			j.todo = j.todo[1:]
			j.busy++
			j.read(r)
		}
	}
}

func (j *job) read(r *Reading) {
	j.batch.Read(j.agent, r.ID.Number, j.Counters, func(counters perf.Counters, err error) {
		r.Counters = counters
		if !j.succeeded(r, err) {
			j.portDone()
			return
		}
		j.readDetails(r, func() { j.reset(r, 1, j.portDone) })
	})
}

func (j *job) portDone() {
	j.busy--
	j.done++
	j.fill()
}

func (j *job) readDetails(r *Reading, then func()) {
	if !j.Details {
		then()
		return
	}
	rcv, xmit := new(perf.PortRcvErrorDetails), new(perf.PortXmitDiscardDetails)
	get := func(attr mad.Attribute, events uint64, keep, then func()) {
		if events == 0 {
			then()
			return
		}
		j.batch.Get(j.agent.Addr, r.ID.Number, attr, func(err error) {
			if !isUnsupported(err) && j.succeeded(r, err) {
				keep()
			}
			then()
		})
	}
	get(rcv, r.Counters.Get(perf.RcvErrors).Count|r.Counters.Get(perf.RcvSwitchRelayErrors).Count,
		func() { r.RcvErrorDetails = rcv },
		func() {
			get(xmit, r.Counters.Get(perf.XmitDiscards).Count, func() { r.XmitDiscardDetails = xmit }, then)
		})
}

// reset carries out the Reset option on r, which stands for so many ports.
func (j *job) reset(r *Reading, ports int, then func()) {
	if j.Reset == 0 {
		then()
		return
	}
	details := func(attr mad.Attribute, of perf.Counter, mask uint64, then func()) {
		if !j.Details || !j.Reset.Has(of) {
			then()
			return
		}
		j.batch.ResetAttribute(j.agent.Addr, r.ID.Number, attr, mask, func(err error) {
			if !isUnsupported(err) {
				j.succeeded(r, err)
			}
			then()
		})
	}
	j.batch.Reset(j.agent, r.ID.Number, j.Reset, func(err error) {
		if !j.succeeded(r, err) {
			then()
			return
		}
		j.node.Reset += ports
		details(new(perf.PortRcvErrorDetails), perf.RcvErrors, 1<<6-1, func() {
			details(new(perf.PortXmitDiscardDetails), perf.XmitDiscards, 1<<4-1, then)
		})
	})
}

func isUnsupported(err error) bool {
	return errors.Is(err, mad.StatusUnsupportedAttribute) || errors.Is(err, mad.StatusUnsupportedMethod)
}

// succeeded makes a hole of a failed request about r.
func (j *job) succeeded(r *Reading, err error) bool {
	if j.observe(err); err != nil {
		j.holes = append(j.holes, hole(r.Port, "counters", err))
	}
	return err == nil
}

// observe tracks whether the node is silent. After any failure its capabilities
// are asked for again next time, since it may have restarted with new firmware.
func (j *job) observe(err error) {
	if errors.Is(err, mad.ErrTimeout) {
		j.timeouts, j.timeout = j.timeouts+1, err
	} else {
		j.timeouts = 0
	}
	if err != nil && j.ctx.Err() == nil {
		delete(j.agents, j.id)
	}
}

// giveUp makes a hole of each port that has not been asked for.
func (j *job) giveUp(err error) {
	for i := range j.todo {
		j.holes = append(j.holes, hole(j.todo[i].Port, "counters", err))
	}
	j.done += len(j.todo)
	j.todo = nil
}
