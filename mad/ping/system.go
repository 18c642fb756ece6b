package ping

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// maxText is the longest text that fits the buffer of rdma-core's client, which
// also holds two headers and a NUL.
const maxText = 64<<10 - 64 - 40 - 1

// A System is what a server tells about its host. It is the [mad.Handler] of both
// [Class] and [SysstatClass].
type System struct {
	// Host is the host's name. A ping's answer has room for 215 bytes of it.
	Host string
	// CPUs has a line for each processor. Lines beyond 64 KB are not sent.
	CPUs string
}

// LocalSystem describes this machine as the C servers do: by its host name and
// NIS domain, and by the models and clock rates in /proc/cpuinfo. Where there is
// no /proc, it has the host name alone.
func LocalSystem() (System, error) {
	host, err := os.Hostname()
	if err != nil {
		return System{}, err
	}
	domain, _ := os.ReadFile("/proc/sys/kernel/domainname")
	if domain := strings.TrimSpace(string(domain)); domain != "" {
		host += "." + domain
	}
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	return System{Host: host, CPUs: describeCPUs(string(cpuinfo))}, nil
}

// describeCPUs keeps the space after each colon of cpuinfo, as the C server does.
func describeCPUs(cpuinfo string) string {
	type cpu struct{ model, mhz string }
	var cpus []cpu
	for line := range strings.Lines(cpuinfo) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		name = strings.TrimSpace(name)
		switch {
		case name == "processor":
			cpus = append(cpus, cpu{})
		case name == "model name" && len(cpus) > 0:
			cpus[len(cpus)-1].model = value
		case name == "cpu MHz" && len(cpus) > 0:
			cpus[len(cpus)-1].mhz = value
		}
	}
	var b strings.Builder
	for i, c := range cpus {
		fmt.Fprintf(&b, "cpu %d: model %s MHZ %s\n", i, cmp.Or(c.model, "unknown"), cmp.Or(c.mhz, "unknown"))
	}
	return b.String()
}

// ServeMAD answers a Get of either class.
func (s System) ServeMAD(_ context.Context, q *mad.Query) (mad.Attribute, error) {
	if q.Method != mad.MethodGet {
		return nil, mad.StatusUnsupportedMethod
	}
	var text string
	switch {
	case q.ClassID == idPing:
		text = s.Host[:min(len(s.Host), umad.MADSize-q.Class.DataOffset()-1)]
	case q.AttrID == attrAlive:
	case q.AttrID == attrHost:
		text = s.Host[:min(len(s.Host), maxText)]
	case q.AttrID == attrCPUs:
		text = s.CPUs
		if len(text) > maxText {
			text = text[:strings.LastIndexByte(text[:maxText], '\n')+1]
		}
	default:
		return nil, mad.StatusUnsupportedAttribute
	}
	return &mad.Raw{Data: append([]byte(text), 0)}, nil
}
