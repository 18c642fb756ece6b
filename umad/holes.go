package umad

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"syscall"
)

// The causes of an absent value that no system call reports.
var (
	errNoValue  = errors.New("the driver has no value")
	errPortDown = errors.New("the port is down")
	errNoPorts  = errors.New("sysfs lists none")
)

// isLacking reports whether err says that there is no such value, as opposed to
// one that could not be read. Only the latter is a hole.
func isLacking(err error) bool {
	causes := []error{fs.ErrNotExist, syscall.EINVAL, errors.ErrUnsupported, errNoValue, errPortDown}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

// holes lists the values of a device or a port that could not be read. Every
// port has a state, so it is never merely lacking.
func (a Absent) holes(owner string) (holes []Hole) {
	for _, f := range slices.Sorted(maps.Keys(a)) {
		if f == FileState || !isLacking(a[f]) {
			holes = append(holes, Hole{What: string(f) + " of " + owner, Err: a[f]})
		}
	}
	return holes
}

func (p Port) holes() []Hole { return p.Absent.holes(p.String()) }

func (d Device) holes() []Hole {
	holes := d.Absent.holes(d.Name)
	for _, p := range d.Ports {
		holes = append(holes, p.holes()...)
	}
	return holes
}
