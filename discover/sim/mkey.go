package sim

import (
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/go-infiniband/ib/internal/sysfs"
	"github.com/go-infiniband/ib/internal/wire"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/cc"
)

// SetMKey protects the port with a key, or with zero ends its protection. An
// SMP with another key cannot Set. At level 0 it can Get all, at 1 all but the
// key, and at 2 or 3 it gets no answer. If the port refuses an SMP of no hops
// from its own host, the write fails with EINVAL, as with the mlx5 driver.
func (p *Port) SetMKey(key mad.Key, level uint8) {
	if level > 3 {
		panic(fmt.Sprintf("sim: M_Key protection level %d is above 3", level))
	}
	p.node.fab.lock()
	defer p.node.fab.unlock()
	end := p.end()
	end.info.MKey, end.info.MKeyProtectBits = key, level
	delete(p.node.fab.leases, end)
}

// SetMKeys gives every end port a different, made-up M_Key at a protection
// level; see [Port.SetMKey]. [Fabric.KeyFiles] tells the keys.
func (f *Fabric) SetMKeys(level uint8) {
	var key mad.Key
	for end := range f.endPorts() {
		key += scatter
		end.SetMKey(key, level)
	}
}

// scatter makes up keys. It is odd, so no two multiples are equal.
const scatter = 0x9e3779b97f4a7c15

// SetClassKeys gives every end port a different, made-up key for the vendor class
// 0x0a, and another for congestion control. A request that lacks its class's key
// gets no answer. [Fabric.KeyFiles] tells the keys.
func (f *Fabric) SetClassKeys() {
	f.lock()
	defer f.unlock()
	f.vendorKeys = map[*Port]mad.Key{}
	var key mad.Key
	for end := range f.endPorts() {
		key -= scatter // the M_Keys count upwards
		f.vendorKeys[end] = key
		key -= scatter
		end.ccEnd().key = cc.CongestionKeyInfo{CCKey: key, CCKeyProtectBit: true}
	}
}

// withVendorKey returns h for the requests that have the port's vendor key.
func (p *Port) withVendorKey(h mad.Handler) mad.Handler {
	key := p.node.fab.vendorKeys[p.end()]
	return mad.HandlerFunc(func(ctx context.Context, q *mad.Query) (mad.Attribute, error) {
		if key != 0 && q.Message.Key() != key {
			return nil, mad.ErrNoReply
		}
		return h.ServeMAD(ctx, q)
	})
}

// KeyFiles returns a folder with the files guid2mkey, neighbors, guid2vskey and
// guid2cckey as a subnet manager would keep them for the fabric, for
// [smp.ReadKeyFiles], [smp.ReadClassKeys] or [os.CopyFS]. They follow the fabric
// as it changes. The last two list only the ports that have such a key.
func (f *Fabric) KeyFiles() fs.FS {
	keys := func(keyOf func(end *Port) (key mad.Key, listed bool)) func() (string, error) {
		return func() (string, error) {
			var text strings.Builder
			for end := range f.endPorts() {
				if key, listed := keyOf(end); listed {
					fmt.Fprintf(&text, "%v 0x%016x\n", end.guid, uint64(key))
				}
			}
			return text.String(), nil
		}
	}
	neighbors := func() (string, error) {
		var text strings.Builder
		for _, n := range f.nodes {
			for p := range n.externalPorts() {
				if q := p.peer; q != nil {
					fmt.Fprintf(&text, "%v:%d %v:%d\n", p.end().guid, p.number, q.end().guid, q.number)
				}
			}
		}
		return text.String(), nil
	}
	return lockedFS{f, sysfs.Files(map[string]func() (string, error){
		"neighbors":  neighbors,
		"guid2mkey":  keys(func(end *Port) (mad.Key, bool) { return end.info.MKey, true }),
		"guid2vskey": keys(func(end *Port) (mad.Key, bool) { return f.vendorKeys[end], f.vendorKeys[end] != 0 }),
		"guid2cckey": keys(func(end *Port) (mad.Key, bool) { return end.ccEnd().key.CCKey, end.ccEnd().key.CCKey != 0 }),
	})}
}

// checkMKey reports whether an end port serves an SMP. A violation starts the
// lease: unless the right key is seen within it, the protection falls to level 0.
func (p *Port) checkMKey(fr *frame, r *smpRequest) bool {
	info, f := &p.info, p.node.fab
	if info.MKey == 0 {
		return true
	}
	end, leased := f.leases[p]
	if leased && !time.Now().Before(end) {
		info.MKeyProtectBits, leased = 0, false
		delete(f.leases, p)
	}
	if mad.Key(binary.BigEndian.Uint64(fr.data[wire.MKeyOffset:])) == info.MKey {
		delete(f.leases, p)
		return true
	}
	if !r.set && info.MKeyProtectBits < 2 {
		r.hideKey = info.MKeyProtectBits == 1
		return true
	}
	increment(&info.MKeyViolations)
	if !leased && info.MKeyLeasePeriod != 0 {
		f.leases[p] = time.Now().Add(time.Duration(info.MKeyLeasePeriod) * time.Second)
	}
	p.raiseBadMKey(fr)
	return false
}
