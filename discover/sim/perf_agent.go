package sim

import (
	"context"
	"encoding/binary"
	"strings"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/perf"
)

// The attributes of performance management that need a treatment of their own.
const (
	perfClassPortInfo    mad.AttrID = 0x01
	perfSamplesControl   mad.AttrID = 0x10
	perfSamplesResult    mad.AttrID = 0x11
	perfCounters         mad.AttrID = 0x12
	perfCountersExtended mad.AttrID = 0x1d
	perfExtendedSpeeds   mad.AttrID = 0x1f
)

const perfDataSize = 192

// isCounterBlock reports whether an attribute is served from a counterBlock.
func isCounterBlock(id mad.AttrID) bool {
	return id == perfSamplesControl || id == perfSamplesResult || id == perfExtendedSpeeds ||
		0x15 <= id && id <= 0x1c || 0x30 <= id && id <= 0x37
}

// perfAgent returns the performance agent, for a request that arrived at p.
func (p *Port) perfAgent() mad.Handler { return (*perfAgent)(p) }

type perfAgent Port

func (a *perfAgent) ServeMAD(_ context.Context, q *mad.Query) (mad.Attribute, error) {
	n, id, set := a.node, q.AttrID, q.Method == mad.MethodSet
	caps := n.perfCapabilities()
	data := q.Message.Data()
	switch {
	case q.Method != mad.MethodGet && !set:
		return nil, mad.StatusUnsupportedMethod
	case id == perfClassPortInfo && !set:
		mask, mask2 := caps.Masks()
		return &mad.ClassPortInfo{BaseVersion: 1, ClassVersion: 1, CapabilityMask: mask, CapabilityMask2: mask2, RespTimeValue: 18}, nil
	case id != perfCounters && (id != perfCountersExtended || caps.Extended() == 0) && !isCounterBlock(id),
		set && (id == perfSamplesControl || id == perfSamplesResult):
		return nil, mad.StatusUnsupportedAttribute
	case len(data) < perfDataSize:
		return nil, mad.StatusInvalidValue
	}
	first, last, ok := a.selected(data[1])
	if !ok {
		return nil, mad.StatusInvalidValue
	}
	switch id {
	case perfCounters:
		var asked perf.PortCounters
		asked.Decode(data)
		if set {
			n.resetNarrow(first, last, &asked)
		}
		reply, _ := n.counterAttributes(first, last)
		reply.PortSelect, reply.CounterSelect, reply.CounterSelect2 = asked.PortSelect, asked.CounterSelect, asked.CounterSelect2
		return &reply, nil
	case perfCountersExtended:
		var asked perf.PortCountersExtended
		asked.Decode(data)
		if set {
			n.resetExtended(first, last, &asked)
		}
		_, reply := n.counterAttributes(first, last)
		reply.PortSelect, reply.CounterSelect, reply.CounterSelect2 = asked.PortSelect, asked.CounterSelect, asked.CounterSelect2
		return &reply, nil
	}
	return &mad.Raw{Data: n.serveBlock(first, last, id, data, set)}, nil
}

// selected returns the range of ports that a PortSelect stands for. On an
// adapter, 0 is the port that was addressed.
func (a *perfAgent) selected(port uint8) (first, last uint8, ok bool) {
	switch n := a.node; {
	case port == perf.AllPorts:
		return 0, n.info.NumPorts, n.perfCapabilities().Has(perf.CapAllPortSelect)
	case n.planarized:
		return 1, n.info.NumPorts, port <= 1
	case n.sw == nil && port == 0:
		return a.number, a.number, true
	default:
		return port, port, port <= n.info.NumPorts
	}
}

func (n *Node) resetNarrow(first, last uint8, asked *perf.PortCounters) {
	errors := perf.Set(asked.CounterSelect&0xfff) | perf.Set(asked.CounterSelect2&3)<<perf.XmitWait
	traffic := perf.Set(asked.CounterSelect>>12) << perf.XmitBytes
	for pc := range n.counters(first, last) {
		for c := range (errors | traffic).All() {
			pc.narrow[c] = 0
		}
	}
}

func (n *Node) resetExtended(first, last uint8, asked *perf.PortCountersExtended) {
	which := perf.Set(asked.CounterSelect2)&perf.ErrorCounters | perf.Set(asked.CounterSelect)<<perf.XmitBytes
	for pc := range n.counters(first, last) {
		for c := range (which & n.perfCapabilities().Extended()).All() {
			pc.extended[c] = 0
		}
	}
}

// A counterBlock is the value of one of the lesser attributes on one port.
type counterBlock struct {
	data     [perfDataSize]byte
	counters []blockCounter
}

type blockCounter struct {
	offset, width int // in bits
	selectBit     int
}

func newCounterBlock(attr mad.Attribute, layout []mad.Field) *counterBlock {
	b, id := new(counterBlock), attr.Spec().ID
	attr.Encode(b.data[:])
	for _, f := range layout {
		if strings.HasSuffix(f.Name, "Select") || id == perfSamplesControl || id == perfSamplesResult {
			continue
		}
		for i := range max(f.Count, 1) {
			c := blockCounter{offset: f.Offset + i*f.Width, width: f.Width, selectBit: len(b.counters)}
			if id == perfExtendedSpeeds && c.width == 32 {
				c.selectBit = 14 + (c.offset-352)/32 // by position, since the RS-FEC form has gaps
			}
			b.counters = append(b.counters, c)
		}
	}
	return b
}

// get and put reach a counter, which never crosses a 32-bit word.
func (c blockCounter) get(data []byte) uint64 {
	return uint64(binary.BigEndian.Uint32(data[c.offset/32*4:])) >> c.shift() & c.limit()
}

func (c blockCounter) put(data []byte, v uint64) {
	word := data[c.offset/32*4:]
	binary.BigEndian.PutUint32(word, binary.BigEndian.Uint32(word)&^uint32(c.limit()<<c.shift())|uint32(v<<c.shift()))
}

func (c blockCounter) shift() int    { return 32 - c.offset%32 - c.width }
func (c blockCounter) limit() uint64 { return 1<<c.width - 1 }

// serveBlock carries out any reset, and adds up the ports from first to last.
func (n *Node) serveBlock(first, last uint8, id mad.AttrID, request []byte, set bool) []byte {
	from, to := 2, 4 // the bytes of CounterSelect
	if id == perfExtendedSpeeds {
		from, to = 8, 16
	}
	var mask uint64
	for _, b := range request[from:to] {
		mask = mask<<8 | uint64(b)
	}
	reply := make([]byte, perfDataSize)
	for pc := range n.counters(first, last) {
		b := pc.others[id]
		if b == nil {
			continue
		}
		if b.counters == nil {
			copy(reply, b.data[:])
		}
		for _, c := range b.counters {
			if set && mask>>c.selectBit&1 != 0 {
				c.put(b.data[:], 0)
			}
			c.put(reply, addUpTo(c.limit(), c.get(reply), c.get(b.data[:])))
		}
	}
	if id != perfSamplesResult {
		reply[1] = request[1]
	}
	if id != perfSamplesResult && id != perfSamplesControl {
		copy(reply[from:to], request[from:to])
	}
	return reply
}
