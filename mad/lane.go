package mad

import (
	"fmt"
	"sync"

	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/umad"
)

// A lane is one open umad file of a pair: the GSI port, or one plane.
type lane struct {
	port umad.Port
	conn umad.Conn

	// zeroHop is the lane for SMPs to the local adapter, if this one carries SMPs.
	// The kernel locks a file while the firmware runs such an SMP, so that lane
	// has a file and a sender of its own, and local is its queue.
	zeroHop *lane
	local   chan localPacket

	err error // why the lane is dead; the engine's lock guards it

	mu     sync.Mutex
	agents map[agentKey]umad.AgentID
	turn   uint8
}

type agentKey struct {
	class    Class
	directed bool
	turn     uint8
}

// directedAgents is how many agents take turns with the directed SMPs. Newer
// kernels hold back an agent's SMPs beyond 128, and the requests to dead nodes
// that have been set aside must not count against the others.
const directedAgents = 8

func openLane(host *umad.Host, port umad.Port) (*lane, error) {
	conn, err := host.OpenPort(port)
	if err != nil {
		return nil, err
	}
	return &lane{port: port, conn: conn, agents: make(map[agentKey]umad.AgentID)}, nil
}

// openZeroHop gives l its lane for SMPs to the local adapter.
func (l *lane) openZeroHop(host *umad.Host) (err error) {
	if host != nil && host.NoFirmware {
		l.zeroHop = l
		return nil
	}
	l.zeroHop, err = openLane(host, l.port)
	if err == nil {
		l.zeroHop.local = make(chan localPacket, ioBatch)
	}
	return err
}

// agent returns the lane's client agent for a class, registered on first use.
func (l *lane) agent(key agentKey) (umad.AgentID, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if key.directed && l.local == nil {
		l.turn++
		key.turn = l.turn % directedAgents
	}
	id, ok := l.agents[key]
	if !ok {
		var err error
		id, err = l.register(key, nil)
		if err != nil {
			return 0, err
		}
		l.agents[key] = id
	}
	return id, nil
}

// register adds an agent that also receives the given methods unsolicited.
func (l *lane) register(key agentKey, methods []Method) (umad.AgentID, error) {
	a := umad.Agent{
		Class: key.class.ID(), ClassVersion: key.class.Version(), OUI: key.class.OUI(), RMPP: key.class.HasRMPP(),
	}
	if key.directed {
		a.Class = wire.ClassDirected
	}
	if !key.class.isSMP() {
		a.QP = gsiQP
	}
	for _, m := range methods {
		a.Methods = append(a.Methods, uint8(m))
	}
	id, err := l.conn.Register(a)
	if err != nil {
		return 0, fmt.Errorf("register class %#02x on %s port %d: %w", a.Class, l.port.Device, l.port.Number, err)
	}
	return id, nil
}
