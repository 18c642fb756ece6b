package sim

import (
	"encoding/binary"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

const (
	maxOUIs = 8 // for one vendor class and version on a port
	// rmppMemory is how long the kernel remembers a transfer that it has
	// received, and takes another with the same id for a repetition.
	rmppMemory = 10 * time.Second
)

// An agent is one that a program has registered on a [conn].
type agent struct {
	umad.Agent
	conn     *conn
	id       umad.AgentID
	number   uint32 // the upper half of its requests' transaction ids
	waiting  map[sendKey]*request
	received map[sendKey]time.Time // when RMPP transfers ended
	pruned   time.Time             // when received was last rid of the old
}

// A sendKey tells the MADs of one agent apart.
type sendKey struct {
	tid      uint64
	class    uint8
	response bool
	peer     umad.LID // zero for a request that waits
}

// A request is a MAD that waits for its response.
type request struct {
	key     sendKey
	header  [mad.HeaderSize]byte
	addr    umad.Address
	timeout time.Duration
	retries int
	spare   *frame // a copy, while retries are left
	timer   *time.Timer
}

// admit returns the kernel's objection to a new agent on p, or nil.
func (p *Port) admit(spec umad.Agent) error {
	class := spec.Class
	if spec.QP > 1 || spec.OUI > 0xffffff || slices.ContainsFunc(spec.Methods, func(m uint8) bool { return m > 127 }) {
		return syscall.EINVAL
	}
	if class != 0 && (class >= 0x50 && class != wire.ClassDirected || spec.ClassVersion >= 0x83 ||
		wire.IsSMP(class) != (spec.QP == 0) || spec.RMPP && !wire.HasRMPP(class) || wire.HasOUI(class) && spec.OUI == 0) {
		return syscall.EINVAL
	}
	if p.node.planarized && (spec.QP == 1) != (p.number == 0) {
		return syscall.EPROTONOSUPPORT
	}
	otherOUIs := map[uint32]bool{}
	for _, a := range p.agents {
		switch {
		case class == 0 || a.Class != class || a.ClassVersion != spec.ClassVersion:
		case wire.HasOUI(class) && a.OUI != spec.OUI:
			otherOUIs[a.OUI] = true
		case slices.ContainsFunc(spec.Methods, func(m uint8) bool { return slices.Contains(a.Methods, m) }):
			return syscall.EINVAL
		}
	}
	if len(otherOUIs) >= maxOUIs {
		return syscall.ENOMEM
	}
	return nil
}

func (a *agent) unregister() {
	for _, r := range a.waiting {
		a.retire(r)
	}
	p := a.conn.port
	p.agents = slices.DeleteFunc(p.agents, func(b *agent) bool { return b == a })
	a.conn.agents[a.id] = nil
}

func (a *agent) wants(class mad.Class, fr *frame) bool {
	return a.Class != 0 && a.Class == fr.class() && a.ClassVersion == class.Version() &&
		(!wire.HasOUI(a.Class) || a.OUI == class.OUI()) && slices.Contains(a.Methods, uint8(fr.method()))
}

func (a *agent) send(p *umad.Packet) error {
	port := a.conn.port
	if len(p.Data) < wire.RMPPEnd {
		return syscall.EINVAL
	}
	class, whole := p.Data[wire.ClassOffset], a.RMPP && wire.IsRMPP(p.Data)
	switch {
	case len(p.Data) < headerSize(class), len(p.Data) > umad.MADSize && !whole, a.RMPP && !wire.HasRMPP(class),
		p.Timeout < 0, p.Retries < 0,
		p.Addr.GRH == umad.GRH{} && a.QP == 1 && port.node.needsGRH,
		p.Addr.GRH != umad.GRH{} && port.end().guidAt(int(p.Addr.GRH.GIDIndex)) == 0:
		return syscall.EINVAL
	}
	fr := newFrame(port, p.Addr, p.Data, whole)
	if fr.isDirected() && !port.maySend(fr) {
		return syscall.EINVAL
	}
	if fr.local {
		a.conn.awaitFirmware()
		if a.conn.err != nil {
			return a.conn.err
		}
	}
	key := sendKey{class: class, response: fr.isResponse()}
	if key.response {
		key.peer = p.Addr.LID
	} else {
		binary.BigEndian.PutUint32(fr.data[wire.TIDOffset:], a.number)
	}
	key.tid = fr.tid()
	if a.waiting[key] != nil {
		return syscall.EINVAL
	}
	if fr.sqp != a.QP {
		fr.dqp = 2 // no queue pair takes a class that is not its own
	}
	// A response waits only to time out, unless RMPP acknowledges it. A request
	// of no hops is answered without a timeout.
	if key.response && (whole || fr.local) || p.Timeout == 0 && !fr.local {
		a.conn.fab.send(port, fr)
		return nil
	}
	r := &request{key: key, header: [mad.HeaderSize]byte(fr.data), addr: p.Addr, timeout: p.Timeout, retries: p.Retries}
	if r.retries > 0 {
		r.spare = fr.clone()
	}
	a.waiting[key] = r
	return a.attempt(r, fr)
}

// maySend makes the kernel's checks of a directed SMP that leaves p.
func (p *Port) maySend(fr *frame) bool {
	first, last := fr.drLIDs()
	ptr, count := int(fr.data[wire.HopPtrOffset]), int(fr.data[wire.HopCountOffset])
	start, out := 0, wire.PathOffset+1
	if fr.returning() {
		start, out = count+1, wire.ReturnPathOffset+count
	}
	switch {
	case first != umad.PermissiveLID:
		return true
	case count > mad.MaxHops || ptr != start:
		return false
	case p.node.sw != nil:
		return true
	case count == 0:
		return last == umad.PermissiveLID
	}
	return fr.data[out] == p.number
}

// attempt sends a request, and again as it times out. The wait is skipped where
// nothing can come, unless the fabric runs in real time. Only the first attempt at
// an SMP of no hops can fail.
func (a *agent) attempt(r *request, fr *frame) error {
	f := a.conn.fab
	for fr != nil {
		local := fr.local
		fate := f.send(a.conn.port, fr)
		switch {
		case a.waiting[r.key] != r, local && fate == held:
			return nil
		case local && fate == rejected:
			a.retire(r)
			return syscall.EINVAL
		case local && (fate == ignored || f.realTime || r.timeout == 0):
			a.retire(r) // no timer runs for an SMP of no hops
			return nil
		case fate == held || f.realTime:
			r.timer = f.after(r.timeout, func() {
				if a.waiting[r.key] == r {
					_ = a.attempt(r, a.expire(r)) // it is not the first
				}
			})
			return nil
		}
		fr = a.expire(r)
	}
	return nil
}

// expire returns the next copy of a request, or reports its timeout and returns nil.
func (a *agent) expire(r *request) *frame {
	if r.retries > 0 {
		r.retries--
		return r.spare.clone()
	}
	a.retire(r)
	a.conn.fab.counts.Timeouts++
	a.conn.enqueue(umad.Packet{Agent: a.id, Addr: r.addr, TimedOut: true, Data: r.header[:]})
	return nil
}

func (a *agent) retire(r *request) {
	if r.timer != nil {
		r.timer.Stop()
	}
	delete(a.waiting, r.key)
}

// receiveResponse passes on a response whose request still waits. Like the
// kernel, it does not look at who sent it.
func (a *agent) receiveResponse(from umad.Address, fr *frame) {
	r := a.waiting[sendKey{tid: fr.tid(), class: fr.class()}]
	if r == nil {
		return
	}
	if !fr.isDirected() {
		lmc := a.conn.port.end().info.LMC
		if (r.addr.GRH != umad.GRH{}) != fr.hasGRH() || !fr.hasGRH() && r.addr.PathBits&(1<<lmc-1) != from.PathBits {
			return
		}
	}
	if a.receive(from, fr) {
		a.retire(r)
	}
}

func (a *agent) receive(from umad.Address, fr *frame) bool {
	if a.QP == 1 && a.conn.port.node.needsGRH && !fr.hasGRH() {
		return false // it is the physical function's
	}
	data := fr.asReceived(a.RMPP)
	if data == nil || a.RMPP && wire.IsRMPP(data) && a.repeats(from, fr) {
		return false
	}
	from.QKey = 0 // the kernel does not report it
	a.conn.enqueue(umad.Packet{Agent: a.id, Addr: from, Data: data})
	return true
}

// repeats reports whether the kernel would take a transfer for one that it has
// just received, and otherwise remembers it.
func (a *agent) repeats(from umad.Address, fr *frame) bool {
	now := time.Now()
	if now.Sub(a.pruned) > rmppMemory {
		maps.DeleteFunc(a.received, func(_ sendKey, t time.Time) bool { return now.Sub(t) >= rmppMemory })
		a.pruned = now
	}
	key := sendKey{fr.tid(), fr.class(), fr.isResponse(), from.LID}
	if t, ok := a.received[key]; ok && now.Sub(t) < rmppMemory {
		return true
	}
	if a.received == nil {
		a.received = map[sendKey]time.Time{}
	}
	a.received[key] = now
	return false
}
