package perf

import (
	"fmt"
	"iter"
	"math/bits"
	"strings"
)

// A Counter names one of the values in [Counters].
//
//ib:text parse
type Counter uint8

// The counters of a port. Each is a number of events or packets, except that
// XmitBytes and RcvBytes are bytes and XmitWait is ticks of the port's clock.
const (
	SymbolErrors                 Counter = iota // minor errors on the physical lanes
	LinkErrorRecoveries                         // times the link retrained and stayed up
	LinkDowned                                  // times the link failed to retrain and went down
	RcvErrors                                   // packets received with an error
	RcvRemotePhysicalErrors                     // packets that an earlier hop marked bad
	RcvSwitchRelayErrors                        // packets that the switch could not forward
	XmitDiscards                                // packets dropped because the port was down or congested
	XmitConstraintErrors                        // packets not sent because of a partition or raw-packet filter
	RcvConstraintErrors                         // packets refused by a partition or raw-packet filter
	LocalLinkIntegrityErrors                    // times physical errors passed the port's threshold
	ExcessiveBufferOverrunErrors                // times buffer overruns passed the port's threshold
	VL15Dropped                                 // subnet management packets dropped for want of buffers
	XmitWait                                    // ticks in which the port had data but sent none
	QP1Dropped                                  // general management packets dropped for want of buffers
	XmitBytes                                   // data sent; PortXmitData, which counts 4-byte words, times 4
	RcvBytes                                    // data received; PortRcvData times 4
	XmitPackets                                 // packets sent
	RcvPackets                                  // packets received
	UnicastXmitPackets                          // unicast packets sent
	UnicastRcvPackets                           // unicast packets received
	MulticastXmitPackets                        // multicast packets sent
	MulticastRcvPackets                         // multicast packets received

	numCounters = iota
	numErrors   = int(XmitBytes)
)

var counterNames = [numCounters]string{
	"SymbolErrorCounter", "LinkErrorRecoveryCounter", "LinkDownedCounter", "PortRcvErrors",
	"PortRcvRemotePhysicalErrors", "PortRcvSwitchRelayErrors", "PortXmitDiscards",
	"PortXmitConstraintErrors", "PortRcvConstraintErrors", "LocalLinkIntegrityErrors",
	"ExcessiveBufferOverrunErrors", "VL15Dropped", "PortXmitWait", "QP1Dropped",
	"PortXmitBytes", "PortRcvBytes", "PortXmitPkts", "PortRcvPkts",
	"PortUnicastXmitPkts", "PortUnicastRcvPkts", "PortMulticastXmitPkts", "PortMulticastRcvPkts",
}

// formerNames are what older releases of infiniband-diags called the
// counters. They live on in scripts and threshold files.
var formerNames = map[string]Counter{
	"symbolerrors": SymbolErrors, "linkrecovers": LinkErrorRecoveries, "linkdowned": LinkDowned,
	"rcverrors": RcvErrors, "rcvremotephyserrors": RcvRemotePhysicalErrors,
	"rcvswrelayerrors": RcvSwitchRelayErrors, "xmtdiscards": XmitDiscards,
	"xmtconstrainterrors": XmitConstraintErrors, "rcvconstrainterrors": RcvConstraintErrors,
	"linkintegrityerrors": LocalLinkIntegrityErrors, "excbufoverrunerrors": ExcessiveBufferOverrunErrors,
	"xmtwait": XmitWait,
}

// ParseCounter returns the counter with the name that [Counter.String] gives,
// in any letter case. It also knows the older names of the error counters, such
// as RcvSwRelayErrors.
func ParseCounter(name string) (Counter, error) {
	for c, known := range counterNames {
		if strings.EqualFold(name, known) {
			return Counter(c), nil
		}
	}
	if c, ok := formerNames[strings.ToLower(name)]; ok {
		return c, nil
	}
	return 0, fmt.Errorf("unknown counter %.40q: want a name such as SymbolErrorCounter or PortRcvErrors", name)
}

// String returns the specification's name for c, such as "PortRcvErrors". The
// data counters, whose unit differs from the specification's, are
// "PortXmitBytes" and "PortRcvBytes".
func (c Counter) String() string {
	if c >= numCounters {
		return fmt.Sprintf("Counter(%d)", uint8(c))
	}
	return counterNames[c]
}

// MarshalText returns the text of [Counter.String].
// It refuses a value that is no counter.
func (c Counter) MarshalText() ([]byte, error) {
	if c >= numCounters {
		return nil, fmt.Errorf("%v is not a counter", c)
	}
	return []byte(c.String()), nil
}

// A Set is a set of counters. Combine sets with the operators |, & and &^.
type Set uint32

// The usual sets.
const (
	// ErrorCounters count errors, drops and waiting: SymbolErrors to QP1Dropped.
	ErrorCounters Set = 1<<XmitBytes - 1
	// TrafficCounters count bytes and packets: XmitBytes to MulticastRcvPackets.
	TrafficCounters = AllCounters &^ ErrorCounters
	// AllCounters is every counter.
	AllCounters Set = 1<<numCounters - 1
)

const (
	// dataCounters count words on the wire, and bytes in a Value.
	dataCounters Set = 1<<XmitBytes | 1<<RcvBytes
	// twoForms are the counters that an adapter may keep in the narrow form
	// alone. XmitWait is left out, since its narrow form fills within seconds.
	twoForms = ErrorCounters &^ (1 << XmitWait)
)

// SetOf returns the set of the given counters.
func SetOf(counters ...Counter) Set {
	var s Set
	for _, c := range counters {
		s |= 1 << c
	}
	return s & AllCounters
}

// Has reports whether c is in s.
func (s Set) Has(c Counter) bool { return s&AllCounters>>c&1 != 0 }

// All yields the counters of s in order.
func (s Set) All() iter.Seq[Counter] {
	return func(yield func(Counter) bool) {
		for rest := s & AllCounters; rest != 0; rest &= rest - 1 {
			if !yield(Counter(bits.TrailingZeros32(uint32(rest)))) {
				return
			}
		}
	}
}

// String returns the names of the counters in s, with commas between them.
func (s Set) String() string {
	var names []string
	for c := range s.All() {
		names = append(names, c.String())
	}
	return strings.Join(names, ",")
}

// UnmarshalText accepts names that [ParseCounter] knows, with commas or spaces
// between them.
func (s *Set) UnmarshalText(text []byte) error {
	var set Set
	for name := range strings.FieldsSeq(strings.ReplaceAll(string(text), ",", " ")) {
		c, err := ParseCounter(name)
		if err != nil {
			return err
		}
		set |= SetOf(c)
	}
	*s = set
	return nil
}
