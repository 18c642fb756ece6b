// Package ping speaks the two vendor classes of rdma-core's ibping and
// ibsysstat, as client and as server. Either end works with the C tools.
//
// No device answers these classes by itself: the far host must run a server,
// such as a [System] under [mad.PortPair.Listen].
package ping

import (
	"bytes"
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
)

// DefaultOUI is OpenIB's vendor id, which both classes use unless told otherwise.
const DefaultOUI = 0x001405

const (
	idPing    = 0x32
	idSysstat = 0x33
)

// The attributes of the sysstat class. The ping class ignores the attribute.
const (
	attrAlive mad.AttrID = 0x10 + iota
	attrHost
	attrCPUs
)

// Class returns the class of ibping for a 24-bit vendor id, or for [DefaultOUI]
// if that is zero.
func Class(oui uint32) mad.Class { return mad.VendorClass(idPing, 1, cmp.Or(oui, DefaultOUI)) }

// SysstatClass is like [Class], for ibsysstat.
func SysstatClass(oui uint32) mad.Class {
	return mad.VendorClass(idSysstat, 1, cmp.Or(oui, DefaultOUI)).WithRMPP()
}

// A Client asks ibping and ibsysstat servers. It is safe for concurrent use.
//
// The texts that it returns are safe to print: each byte that is not part of a
// visible character or a space is written as \xNN. Only [Client.CPUs] has lines.
type Client struct {
	pp  *mad.PortPair
	oui uint32
}

// New returns a client for the servers with a 24-bit vendor id, or with
// [DefaultOUI] if that is zero.
func New(pp *mad.PortPair, oui uint32) *Client { return &Client{pp: pp, oui: oui} }

// A Pong is the answer to a ping.
type Pong struct {
	// Host is what the server calls itself.
	Host string
	// RTT is the time of the round trip, without that of resolving the address.
	RTT time.Duration
}

// Ping sends one ping to an ibping server. It makes a single attempt, so that
// every loss shows, as [mad.ErrTimeout].
func (c *Client) Ping(ctx context.Context, to mad.Addr) (Pong, error) {
	to, err := c.pp.Resolve(ctx, to)
	if err != nil {
		return Pong{}, err
	}
	start := time.Now()
	host, err := c.text(ctx, mad.Request{To: to, Attempts: 1}, mad.Spec{Class: Class(c.oui), Name: "Ping"})
	if err != nil {
		return Pong{}, err
	}
	return Pong{Host: text.Escape(host), RTT: time.Since(start)}, nil
}

// Alive returns nil if an ibsysstat server answers.
func (c *Client) Alive(ctx context.Context, to mad.Addr) error {
	_, err := c.sysstat(ctx, to, attrAlive, "SysstatPing")
	return err
}

// Host asks an ibsysstat server for its [System.Host].
func (c *Client) Host(ctx context.Context, to mad.Addr) (string, error) {
	host, err := c.sysstat(ctx, to, attrHost, "HostInfo")
	return text.Escape(host), err
}

// CPUs asks an ibsysstat server for its [System.CPUs].
func (c *Client) CPUs(ctx context.Context, to mad.Addr) (string, error) {
	cpus, err := c.sysstat(ctx, to, attrCPUs, "CPUInfo")
	lines := strings.Split(cpus, "\n")
	for i, line := range lines {
		lines[i] = text.Escape(line)
	}
	return strings.Join(lines, "\n"), err
}

func (c *Client) sysstat(ctx context.Context, to mad.Addr, id mad.AttrID, name string) (string, error) {
	return c.text(ctx, mad.Request{To: to}, mad.Spec{Class: SysstatClass(c.oui), ID: id, Name: name})
}

// text gets an attribute that is a C string.
func (c *Client) text(ctx context.Context, req mad.Request, spec mad.Spec) (string, error) {
	raw := mad.Raw{Attr: spec}
	req.Attr = &raw
	_, err := c.pp.Do(ctx, req)
	before, _, _ := bytes.Cut(raw.Data, []byte{0})
	return string(before), err
}

// Stats sums up a series of pings. The zero Stats is ready to use.
type Stats struct {
	Sent, Received int
	// Min, Mean and Max describe the round trips of the pings that were
	// answered, and are zero if none was.
	Min, Mean, Max time.Duration
	// Total is the sum of those round trips.
	Total time.Duration
}

// Add counts the results of [Client.Ping].
func (s *Stats) Add(pong Pong, err error) {
	s.Sent++
	if err != nil {
		return
	}
	s.Received++
	if s.Received == 1 {
		s.Min = pong.RTT
	}
	s.Total += pong.RTT
	s.Min, s.Mean, s.Max = min(s.Min, pong.RTT), s.Total/time.Duration(s.Received), max(s.Max, pong.RTT)
}

// Lost returns how many pings were not answered.
func (s *Stats) Lost() int { return s.Sent - s.Received }
