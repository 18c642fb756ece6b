package mad

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// A localPort is what sysfs said of the GSI port at one time. Reading it costs
// firmware queries, so it is read again only when a request has failed.
type localPort struct {
	umad.Port
	pkeys func() []umad.PKey // read on first use: SMPs need none, and each costs a query
	pkey  umad.PKey          // of requests that name none
	read  time.Time
}

func readLocalPort(cfg *Config, port umad.Port) *localPort {
	pkeys := sync.OnceValue(func() []umad.PKey {
		table, _ := cfg.Host.PKeys(port) // the part that could be read is still of use
		return table
	})
	port.SMLID = cmp.Or(cfg.SMLID, port.SMLID)
	return &localPort{Port: port, pkeys: pkeys, pkey: cfg.PKey, read: time.Now()}
}

// pkeyIndex returns the slot of a partition, by default that of the Config,
// with full membership preferred.
func (l *localPort) pkeyIndex(key umad.PKey) (uint16, error) {
	partition := cmp.Or(key, l.pkey).Partition()
	for _, want := range [...]umad.PKey{partition | 0x8000, partition} {
		if i := slices.Index(l.pkeys(), want); i >= 0 {
			return uint16(i), nil
		}
	}
	if len(l.pkeys()) == 0 && partition == umad.DefaultPKeyLimited {
		return 0, nil
	}
	return 0, fmt.Errorf("%s port %d is not a member of partition %v", l.Device, l.Number, partition)
}

// Local returns the GSI port as sysfs shows it now, or as it last did if the
// device has gone. Later requests use what it finds.
func (pp *PortPair) Local() umad.Port { return pp.refresh(pp.local.Load()).Port }

// refresh reads the local port again, unless that has happened since stale was
// read. If the port cannot be read, what is known is kept.
func (pp *PortPair) refresh(stale *localPort) *localPort {
	pp.refreshing.Lock()
	defer pp.refreshing.Unlock()
	if current := pp.local.Load(); current != stale {
		return current
	}
	port, err := pp.cfg.Host.Port(stale.Device, stale.Number)
	if err != nil {
		return stale
	}
	fresh := readLocalPort(&pp.cfg, port)
	pp.local.Store(fresh)
	return fresh
}

// smMoved reports whether a failed call is worth sending again because it was
// for the subnet manager, and that now has another LID. A host that no longer
// runs one is silent, or its kernel answers that it has no such agent.
//
// Any other timeout of a GMP may mean that the P_Key table has changed, so it
// too has the port read again, at most once a second.
func (pp *PortPair) smMoved(c *call) bool {
	timedOut := errors.Is(c.err, ErrTimeout)
	switch {
	case c.local == nil || c.followed:
	case c.To.name == nameSM && c.To.route == routeNone:
		if timedOut || errors.Is(c.err, StatusUnsupportedAttribute) {
			return pp.refresh(c.local).SMLID != c.To.lid
		}
	case timedOut && !c.Class.isSMP() && time.Since(c.local.read) > time.Second:
		pp.refresh(c.local)
	}
	return false
}
