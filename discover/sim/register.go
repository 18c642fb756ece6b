package sim

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/go-infiniband/ib/internal/regmad"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// A registerOf is a pointer to the struct of a register.
type registerOf[R any] interface {
	*R
	reg.Register
}

// EditRegister changes what a node, or one of its ports, answers for a register
// or a page, until undo is called. On each read, edit gets the answer with its
// index fields, after any earlier edits. What it leaves alone goes on following
// the fabric. It must not call the simulator. If it leaves a value that does not
// fit its field, the read panics.
//
// The edits of a node apply to all its ports. Those of a plane of an adapter also
// apply to the aggregated port. A register that the simulator does not have is
// added: it starts as the request, and names a port by its local number in byte 1.
func EditRegister[At *Node | *Port, R any, P registerOf[R]](at At, edit func(P)) (undo func()) {
	e := &registerEdit{spec: P(new(R)).Spec()}
	e.apply = func(data []byte) {
		r, same := P(new(R)), bytes.Clone(data)
		r.Decode(data)
		r.Encode(same)
		if !bytes.Equal(same, data) {
			return // it is another page
		}
		edit(r)
		if v, ok := any(r).(mad.Validator); ok && v.Validate() != nil {
			panic(fmt.Sprintf("sim: EditRegister: %v", v.Validate()))
		}
		r.Encode(data)
	}
	n, isNode := any(at).(*Node)
	if !isNode {
		e.port = any(at).(*Port)
		e.port.mustBeExternal()
		n = e.port.node
	}
	n.fab.lock()
	defer n.fab.unlock()
	state := n.ownVendor()
	state.edits = append(state.edits, e)
	return func() {
		n.fab.lock()
		defer n.fab.unlock()
		state.edits = slices.DeleteFunc(state.edits, func(other *registerEdit) bool { return other == e })
	}
}

type registerEdit struct {
	spec  reg.Spec
	port  *Port // nil for all of the node
	apply func(data []byte)
}

// The registers that are built in.
const (
	idPMLP  reg.ID = 0x5002
	idPTYS  reg.ID = 0x5004
	idPAOS  reg.ID = 0x5006
	idPPCNT reg.ID = 0x5008
	idPLIB  reg.ID = 0x500a
	idPMAOS reg.ID = 0x5012
	idSLTP  reg.ID = 0x5027
	idPDDR  reg.ID = 0x5031
	idPPHCR reg.ID = 0x503e
	idPLLP  reg.ID = 0x504a
	idPPCR  reg.ID = 0x504c
	idMFCR  reg.ID = 0x9001
	idMFSM  reg.ID = 0x9003
	idMFSL  reg.ID = 0x9004
	idFORE  reg.ID = 0x9007
	idMTCAP reg.ID = 0x9009
	idMTMP  reg.ID = 0x900a
	idMGIR  reg.ID = 0x9020
	idMSGI  reg.ID = 0x9021
)

// registerSize is that of the largest built-in register.
const registerSize = 256

// serveTLV turns a request that arrived at p into its response.
func (p *Port) serveTLV(tlv *regmad.TLV) {
	if tlv.Status == 0 {
		var data []byte
		data, tlv.Status = p.readRegister(tlv.ID, tlv.Data)
		copy(tlv.Data, data)
	}
	tlv.Response = true
}

// serveBlock answers a Get of one block of a register.
func (p *Port) serveBlock(q *mad.Query) (mad.Attribute, error) {
	var block regmad.Block
	if err := q.Decode(&block); err != nil {
		return nil, err
	}
	data, status := p.readRegister(reg.ID(q.Modifier), block.Data[:])
	start := int(block.Number) * regmad.BlockSize
	switch {
	case status == regmad.StatusNoRegister || q.Modifier > math.MaxUint16:
		return nil, regmad.BlockNoRegister
	case status != 0 || start >= len(data):
		return nil, regmad.BlockBadParameter
	}
	clear(block.Data[:])
	copy(block.Data[:], data[start:])
	return &block, nil
}

// readRegister returns the whole register for a request that arrived at p.
func (p *Port) readRegister(id reg.ID, request []byte) ([]byte, regmad.Status) {
	state := p.node.vendor()
	if slices.Contains(state.Lacks, id) {
		return nil, regmad.StatusNoRegister
	}
	size := registerSize
	for _, e := range state.edits {
		if e.spec.ID == id {
			size = max(size, e.spec.Size)
		}
	}
	r := registerRead{at: p, id: id, data: make([]byte, size)}
	copy(r.data, request)
	r.fill()
	if r.status == regmad.StatusNoRegister && r.port == nil {
		r.port = r.find(r.data[1], reg.LocalNumber, 0) // for a register that an edit adds
	}
	r.edit()
	if r.status != 0 {
		return nil, r.status
	}
	return r.data, 0
}

// A registerRead turns a request into its answer, in place.
type registerRead struct {
	at     *Port // the port of arrival
	id     reg.ID
	data   []byte
	port   *Port // that the request names, if any; port 0 is an aggregated port
	status regmad.Status
}

// edit applies the user's edits, which can add a register but not a port.
func (r *registerRead) edit() {
	for _, e := range r.at.node.vendor().edits {
		ours := e.port == nil || r.port != nil && (r.port == e.port || r.port.number == 0)
		if e.spec.ID == r.id && ours && r.status != regmad.StatusBadParameter {
			e.apply(r.data)
			r.status = 0
		}
	}
}

// find returns the port that the index fields of a register name, or nil.
func (r *registerRead) find(number uint8, numbering reg.Numbering, plane uint8) *Port {
	n := r.at.node
	switch {
	case numbering > reg.IBNumber, numbering == reg.IBNumber && n.vendor().NoIBNumbers:
		return nil
	case n.planarized && number == 1 && plane <= n.info.NumPorts:
		return &n.ports[plane]
	case n.planarized, plane != 0, number == 0, number > n.info.NumPorts:
		return nil
	case n.sw == nil && numbering == reg.LocalNumber && number == 1:
		return r.at
	case n.sw != nil && numbering == reg.LocalNumber:
		number = n.ibNumber(number)
	}
	if p := &n.ports[number]; !p.isInternal() {
		return p
	}
	return nil
}

// ibNumber translates a switch's local port, which is one above its IB number.
func (n *Node) ibNumber(local uint8) uint8 {
	if local == 1 {
		return n.info.NumPorts
	}
	return local - 1
}

// answer has fill complete the request. It may refuse by reporting false.
func answer[R any, P registerOf[R]](r *registerRead, fill func(P) bool) {
	value := P(new(R))
	value.Decode(r.data)
	if !fill(value) {
		r.status = regmad.StatusBadParameter
		return
	}
	value.Encode(r.data)
}

// answerPort is like answer for the register of a port, which index names.
func answerPort[R any, P registerOf[R]](r *registerRead, index portIndex, fill func(*Port, P)) {
	r.port = r.find(index.number, index.numbering, index.plane)
	answer(r, func(value P) bool {
		if r.port != nil {
			fill(r.port, value)
		}
		return r.port != nil
	})
}

type portIndex struct {
	number    uint8
	numbering reg.Numbering
	plane     uint8
}

// fill gives the built-in answer.
func (r *registerRead) fill() {
	// The port and its numbering are in the same place wherever they are, and the plane is not.
	n, d := r.at.node, r.data
	port, numbering := d[1], reg.Numbering(d[2]>>6)
	switch id, isSwitch := r.id, n.sw != nil; {
	case id == idPPCNT:
		r.fillCounters(portIndex{port, numbering, d[6] & 0xf}, d[3]&0x3f)
	case id == idPDDR:
		r.fillDiagnostics(portIndex{port, numbering, d[2] & 0xf}, d[7])
	case id == idPPHCR:
		answerPort(r, portIndex{port, numbering, d[3] >> 4}, (*Port).histogramBins)
	case id == idPAOS:
		answerPort(r, portIndex{number: port, plane: d[3] >> 4}, (*Port).status)
	case id == idPMLP:
		answerPort(r, portIndex{number: port, plane: d[2] & 0xf}, (*Port).laneMap)
	case id == idPPCR:
		answerPort(r, portIndex{number: port}, (*Port).planeInfo)
	case id == idPLLP && isSwitch:
		answerPort(r, portIndex{number: port}, (*Port).label)
	case id == idPLIB && isSwitch:
		r.port = r.find(port, reg.LocalNumber, 0)
		answer(r, func(v *reg.PLIB) bool {
			v.IBPort = 0
			if r.port != nil {
				v.IBPort = uint16(r.port.number)
			}
			return port >= 1 && port <= n.info.NumPorts
		})
	case id == idMGIR:
		answer(r, n.generalInfo)
	case id == idMSGI:
		answer(r, n.systemInfo)
	case id == idMTCAP:
		answer(r, n.sensors)
	case id == idMTMP:
		answer(r, n.temperature)
	case id == idMFCR && isSwitch:
		answer(r, fans)
	case id == idMFSM && isSwitch:
		answer(r, fanSpeed)
	case id == idMFSL && isSwitch:
		answer(r, fanLimits)
	case id == idFORE && isSwitch:
		answer(r, fanFaults)
	default:
		r.fillForMstlink()
	}
}

func (r *registerRead) fillCounters(index portIndex, group uint8) {
	switch group {
	case 0x12:
		answerPort(r, index, (*Port).physicalCounters)
	case 0x16:
		answerPort(r, index, (*Port).statistics)
	case 0x21:
		answerPort(r, index, (*Port).standardCounters)
	case 0x22:
		answerPort(r, index, (*Port).retransmission)
	case 0x23:
		answerPort(r, index, (*Port).histogram)
	default:
		r.emptyPage(index)
	}
}

func (r *registerRead) fillDiagnostics(index portIndex, page uint8) {
	switch page {
	case 0:
		answerPort(r, index, (*Port).operation)
		copy(r.data[20:24], r.data[16:]) // mstlink reads the enabled rates from a second field
	case 1:
		answerPort(r, index, (*Port).diagnosis)
	case 3:
		answerPort(r, index, (*Port).module)
	case 6:
		answerPort(r, index, (*Port).lastDown)
	default:
		r.emptyPage(index)
	}
}

// emptyPage answers with zeros after the index.
func (r *registerRead) emptyPage(index portIndex) {
	answerPort(r, index, func(*Port, *opaque) { clear(r.data[8:]) })
}

// An opaque is a register that has no struct, and is filled in as bytes.
type opaque struct{ reg.Register }

func (*opaque) Encode([]byte) {}
func (*opaque) Decode([]byte) {}
