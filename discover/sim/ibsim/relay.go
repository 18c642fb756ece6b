package ibsim

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// relayTimeout is how long a relayed request waits, since the protocol does not
// carry the client's own timeout. It is below libibmad's, which does not send a
// request again under a new transaction id.
const relayTimeout = 400 * time.Millisecond

// A relay passes MADs between one client of a Server and its host.
type relay struct {
	host      *umad.Host
	pp        *mad.PortPair // for the server's own questions
	pair      umad.Pair
	smi       umad.Port // the port that the client sees
	pkeyIndex uint16
	extended  bool

	client *net.UnixAddr
	socket *net.UnixConn
	reader sync.WaitGroup // fromClient
	wg     sync.WaitGroup // each fromHost

	sendMu sync.Mutex
	out    *batch

	mu      sync.Mutex
	devices map[string]*device // by umad name
}

// A device is an open umad file of a relay's host.
type device struct {
	conn umad.Conn
	// The relay's mu guards the maps.
	agents map[agentKey]umad.AgentID
	// The host replaces the upper half of each request's transaction id, where
	// clients keep their agent's number.
	upperTIDs map[exchange]uint32
}

type agentKey struct {
	class, version uint8
	oui            uint32
}

type exchange struct {
	class    uint8
	lowerTID uint32
}

func exchangeOf(m []byte) exchange {
	return exchange{m[wire.ClassOffset], be.Uint32(m[wire.TIDOffset+4:])}
}

func newRelay(host *umad.Host, local, client *net.UnixAddr, extended bool) (_ *relay, err error) {
	r := &relay{host: host, client: client, extended: extended, devices: make(map[string]*device)}
	r.pp, err = mad.Open(&mad.Config{Host: host, NeedSMI: true})
	if err != nil {
		return nil, err
	}
	if len(r.pp.Planes()) > 1 {
		_, _ = r.pp.ProbePlanes(context.Background()) // it chooses the default plane, and fails only without any
	}
	r.pair = r.pp.Pair()
	r.smi = r.plane(r.pp.Plane(), r.pair.SMI[0])
	keys, _ := host.PKeys(r.pair.GSI) // without them, index 0 is the best guess
	if i := slices.IndexFunc(keys, func(k umad.PKey) bool { return k.Partition() == 0x7fff }); i >= 0 {
		r.pkeyIndex = uint16(i)
	}

	r.socket, err = net.DialUnix("unixgram", local, client)
	if err != nil {
		return nil, errors.Join(err, r.pp.Close())
	}
	raw, _ := r.socket.SyscallConn() // fails only for a nil socket
	r.out = newBatch(raw)
	r.reader.Go(func() { r.fromClient(newBatch(raw)) })
	return r, nil
}

// plane returns the SMI port of that number, or else the fallback.
func (r *relay) plane(number uint8, fallback umad.Port) umad.Port {
	if i := slices.IndexFunc(r.pair.SMI, func(p umad.Port) bool { return p.Number == number }); i >= 0 {
		return r.pair.SMI[i]
	}
	return fallback
}

// abandoned reports whether the client's socket no longer exists.
func (r *relay) abandoned() bool {
	probe, err := net.DialUnix("unixgram", nil, r.client)
	if err == nil {
		_ = probe.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

// close forwards what has been read from the client, and then closes the
// devices. It has nobody to report errors to.
func (r *relay) close() {
	_ = r.socket.Close()
	r.reader.Wait()
	for _, d := range r.devices {
		_ = d.conn.Close()
	}
	r.wg.Wait()
	_ = r.pp.Close()
}

// device opens the port that a class goes through. A direct route picks its
// plane by its first hop. It needs r.mu.
func (r *relay) device(class, firstHop uint8) (*device, error) {
	port := r.pair.GSI
	if wire.IsSMP(class) {
		port = r.plane(firstHop, r.smi)
	}
	if d := r.devices[port.UMAD]; d != nil {
		return d, nil
	}
	conn, err := r.host.OpenPort(port)
	if err != nil {
		return nil, err
	}
	d := &device{conn: conn, agents: make(map[agentKey]umad.AgentID), upperTIDs: make(map[exchange]uint32)}
	r.devices[port.UMAD] = d
	r.wg.Go(func() { r.fromHost(d) })
	return d, nil
}

// register lets the client receive requests. Its result is for unregister.
func (r *relay) register(a umad.Agent) (handle payload, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	d, err := r.device(a.Class, 0)
	if err != nil {
		return handle, err
	}
	id, err := d.conn.Register(a)
	handle[0] = a.Class
	native.PutUint32(handle[4:], uint32(id))
	return handle, err
}

func (r *relay) unregister(handle payload) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	d, err := r.device(handle[0], 0)
	if err != nil {
		return err
	}
	return d.conn.Unregister(umad.AgentID(native.Uint32(handle[4:])))
}

func (r *relay) fromClient(in *batch) {
	messages := assembler{extended: r.extended}
	for {
		n, err := in.read(batchSize)
		if err != nil {
			return
		}
		for i := range n {
			datagram, m := messages.add(&in.packets[i])
			if datagram == nil {
				continue
			}
			if m == nil {
				m = datagram.mad()
				if length := datagram.length(); length >= wire.RMPPEnd && length < umad.MADSize && wire.IsRMPP(m) {
					m = m[:length]
				}
			}
			to := umad.Address{LID: datagram.destLID(), QP: datagram.destQP()}
			if err := r.forward(to, m); err != nil && expectsReply(m) {
				r.toClient(umad.Packet{Addr: to, TimedOut: true, Data: datagram.mad()})
			}
		}
	}
}

// forward sends a client's message on the host.
func (r *relay) forward(to umad.Address, m []byte) error {
	var firstHop uint8
	if m[wire.ClassOffset] == wire.ClassDirected && m[wire.HopCountOffset] > 0 {
		firstHop = m[wire.PathOffset+1]
	}
	if !wire.IsSMP(m[wire.ClassOffset]) {
		to.QKey, to.PKeyIndex = wire.GSIQKey, r.pkeyIndex
	}
	if !r.extended {
		r.mendPathQuery(m)
	}

	// The lock keeps the reply from being handled before its request is noted.
	r.mu.Lock()
	defer r.mu.Unlock()
	d, err := r.device(m[wire.ClassOffset], firstHop)
	if err != nil {
		return err
	}
	key := agentKey{m[wire.ClassOffset], m[wire.VersionOffset], mad.Message(m).Class().OUI()}
	id, ok := d.agents[key]
	if !ok {
		a := umad.Agent{QP: wire.QP(key.class), Class: key.class, ClassVersion: key.version, OUI: key.oui, RMPP: wire.HasRMPP(key.class)}
		id, err = d.conn.Register(a)
		if err != nil {
			return err
		}
		d.agents[key] = id
	}
	p := umad.Packet{Agent: id, Addr: to, Data: m}
	if expectsReply(m) || len(m) > umad.MADSize {
		p.Timeout = relayTimeout
	}
	if _, waiting := d.upperTIDs[exchangeOf(m)]; waiting && expectsReply(m) {
		return nil // a retry, which the first attempt's outcome answers too
	}
	_, err = d.conn.Send([]umad.Packet{p})
	if err == nil && expectsReply(m) {
		d.upperTIDs[exchangeOf(m)] = be.Uint32(m[wire.TIDOffset:])
	}
	return err
}

func expectsReply(m []byte) bool {
	method := mad.Method(m[wire.MethodOffset])
	return !wire.IsResponse(m) && method != mad.MethodSend && method != mad.MethodTrap
}

// mendPathQuery corrects the source of the query with which libibmad looks up a
// GUID. libumad2sim makes up its port's GUID as ibsim would, by adding the
// port's number to the node GUID.
func (r *relay) mendPathQuery(m []byte) {
	const pathRecord, sourceGUID = 0x35, 56 + 32
	if m[wire.ClassOffset] == wire.ClassSA && mad.Method(m[wire.MethodOffset]) == mad.MethodGet && be.Uint16(m[wire.AttrOffset:]) == pathRecord &&
		len(m) == umad.MADSize && umad.GUID(be.Uint64(m[sourceGUID:])) == r.smi.NodeGUID+umad.GUID(r.smi.Number) {
		be.PutUint64(m[sourceGUID:], uint64(r.smi.GUID))
	}
}

func (r *relay) fromHost(d *device) {
	var wanted []umad.Packet
	for packets := make([]umad.Packet, batchSize); ; {
		n, err := d.conn.Recv(packets)
		if err != nil {
			return
		}
		wanted = wanted[:0]
		for _, p := range packets[:n] {
			if len(p.Data) >= mad.HeaderSize && (!p.TimedOut && !wire.IsResponse(p.Data) || r.restoreTID(d, p.Data)) {
				wanted = append(wanted, p)
			}
		}
		r.toClient(wanted...)
	}
}

// restoreTID reports whether the client waits for m.
func (r *relay) restoreTID(d *device, m []byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	upper, ok := d.upperTIDs[exchangeOf(m)]
	delete(d.upperTIDs, exchangeOf(m))
	be.PutUint32(m[wire.TIDOffset:], upper)
	return ok
}

// toClient sends up to batchSize packets, in few system calls. It ignores errors,
// which mean that the client has left.
func (r *relay) toClient(packets ...umad.Packet) {
	r.sendMu.Lock()
	defer r.sendMu.Unlock()
	n := 0
	for _, p := range packets {
		r.fill(&r.out.packets[n], p)
		n++
		if len(p.Data) > umad.MADSize && r.extended {
			if _, err := r.out.write(n); err == nil {
				_ = writeRest(r.out, p.Data)
			}
			n = 0
		}
	}
	_, _ = r.out.write(n)
}

// fill puts p, or the start of a long message, in a datagram for the client.
func (r *relay) fill(datagram *packet, p umad.Packet) {
	local := umad.Address{LID: r.smi.LID, QP: wire.QP(p.Data[wire.ClassOffset])}
	if p.TimedOut {
		datagram.fill(p.Addr, local, p.Data) // ibsim returns the request
		datagram.setLength(umad.MADSize)
		datagram.setDropped()
	} else {
		datagram.fill(local, p.Addr, p.Data)
	}
	long := len(p.Data) > umad.MADSize
	if long && r.extended {
		datagram.setLength(len(p.Data))
	} else if long {
		datagram.mad()[wire.RMPPVersionOffset] = 0 // how ibsim's clients see a message that was cut
	}
}
