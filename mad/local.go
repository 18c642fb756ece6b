package mad

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-infiniband/ib/umad"
)

// sysfsPatience is the usual limit on a wait for sysfs. Most of its files ask
// the firmware, which can hang for a minute.
const sysfsPatience = 2 * time.Second

// A sysfsRead is a read that runs once, on a goroutine of its own, so that its
// callers can stop waiting for it.
type sysfsRead[T any] struct {
	read     func() T
	patience time.Duration // if longer than sysfsPatience

	once   sync.Once
	giveUp time.Time
	done   chan struct{}
	value  T
}

// get starts the read if need be, and reports false if it does not end in time.
func (r *sysfsRead[T]) get(ctx context.Context) (value T, ok bool) {
	r.once.Do(func() {
		r.giveUp, r.done = time.Now().Add(max(sysfsPatience, r.patience)), make(chan struct{})
		go func() {
			defer close(r.done)
			r.value = r.read()
		}()
	})
	select {
	case <-r.done:
		return r.value, true
	default:
	}
	ctx, cancel := context.WithDeadline(ctx, r.giveUp)
	defer cancel()
	select {
	case <-r.done:
		return r.value, true
	case <-ctx.Done():
		return value, false
	}
}

// A localPort is what sysfs said of the GSI port at one time. Reading it costs
// firmware queries, so it is read again only when a request has failed.
type localPort struct {
	umad.Port
	read  time.Time
	pkey  umad.PKey              // of requests that name none
	pkeys sysfsRead[[]umad.PKey] // read on first use: SMPs need none, and each costs a query
	next  sysfsRead[*localPort]  // what sysfs says when it is next asked
}

// setLocal makes port the pair's view of its GSI port.
func (pp *PortPair) setLocal(port umad.Port) *localPort {
	host := pp.cfg.Host
	port.SMLID = cmp.Or(pp.cfg.SMLID, port.SMLID)
	l := &localPort{Port: port, pkey: cmp.Or(pp.cfg.PKey, umad.DefaultPKey), read: time.Now()}
	l.pkeys.patience = pp.cfg.Timeout // a request fails without the table
	l.pkeys.read = func() []umad.PKey {
		table, _ := host.PKeys(port) // the part that could be read is still of use
		return table
	}
	l.next.read = func() *localPort {
		fresh, err := host.Port(port.Device, port.Number)
		if err != nil {
			fresh = port // the device has gone, and what is known is kept
		}
		return pp.setLocal(fresh)
	}
	pp.local.Store(l)
	return l
}

// pkeyIndex returns the slot of a partition, by default that of the Config, and
// the key in it. Full membership is preferred.
func (l *localPort) pkeyIndex(ctx context.Context, key umad.PKey) (uint16, umad.PKey, error) {
	table, ok := l.pkeys.get(ctx)
	if !ok {
		return 0, 0, cmp.Or(ctx.Err(), fmt.Errorf("port %d does not tell its P_Keys: has its firmware hung?", l.Number))
	}
	partition := cmp.Or(key, l.pkey).Partition()
	for _, want := range [...]umad.PKey{partition | 0x8000, partition} {
		if i := slices.Index(table, want); i >= 0 {
			return uint16(i), want, nil
		}
	}
	if len(table) == 0 && partition == umad.DefaultPKeyLimited {
		return 0, umad.DefaultPKey, nil
	}
	return 0, 0, fmt.Errorf("%s port %d is not a member of partition %v", l.Device, l.Number, partition)
}

// gid returns the GID of a port of the local subnet.
func (l *localPort) gid(guid umad.GUID) umad.GID {
	return umad.NewGID(cmp.Or(l.GID.Prefix(), umad.DefaultSubnetPrefix), guid)
}

// locateSM gives an address made by ToSM the LID and SL that the port knows.
func (l *localPort) locateSM(to Addr) (Addr, error) {
	if !l.SMLID.IsUnicast() {
		return to, fmt.Errorf("%w: %s port %d knows no subnet manager: is one running, and the link up?", ErrNoSM, l.Device, l.Number)
	}
	to.lid, to.sl = l.SMLID, cmp.Or(to.sl, l.SMSL)
	return to, nil
}

// Local returns the GSI port as sysfs shows it now. If the device has gone, or
// takes more than two seconds to tell, it returns the port as it last was. Later
// requests use what it finds.
func (pp *PortPair) Local() umad.Port { return pp.refresh(context.Background(), pp.local.Load()).Port }

// refresh reads the local port again, unless that has happened since stale was read.
func (pp *PortPair) refresh(ctx context.Context, stale *localPort) *localPort {
	stale.next.get(ctx)
	return pp.local.Load()
}
