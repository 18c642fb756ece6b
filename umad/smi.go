package umad

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// CreateSMI gives a planarized adapter its SMI device, and returns the adapter's
// pair. It does nothing to an adapter that can send subnet management packets
// already, so it may be called at each start. Nothing else in this module creates
// a device.
//
// It needs CAP_NET_ADMIN. The kernel names the device smi0, smi1 and so on, and
// keeps it until the next boot or reload of the driver. A port pair that was opened
// earlier has to be opened again.
//
// The error matches [fs.ErrPermission] without that capability, and
// [errors.ErrUnsupported] for an adapter that is not planarized.
func (h *Host) CreateSMI(device string) (Pair, error) {
	if device == "" {
		return Pair{}, fmt.Errorf("create an SMI device: %w is named", ErrNoDevice)
	}
	pair, err := h.Pair(Selector{Device: device})
	if err == nil && len(pair.SMI) == 0 {
		err = explainAddSMI(h.addSMI(device))
		if err == nil {
			pair, err = h.Pair(Selector{Device: device})
		}
		if err == nil && len(pair.SMI) == 0 {
			err = fmt.Errorf("%w: the kernel has the device, but sysfs does not show it here", ErrNoSMI)
		}
	}
	if err != nil {
		return Pair{}, fmt.Errorf("create the SMI device of %s: %w", device, err)
	}
	return pair, nil
}

func (h *Host) addSMI(parent string) error {
	switch {
	case h != nil && h.AddSMI != nil:
		return h.AddSMI(parent)
	case h != nil && (h.Sysfs != nil || h.Open != nil):
		return errOtherMachine
	}
	return addSMI(parent)
}

// errOtherMachine keeps a request to a stand-in from reaching this machine's kernel.
var errOtherMachine = fmt.Errorf("%w: the Host has its own Sysfs or Open, and no AddSMI", errors.ErrUnsupported)

// explainAddSMI says what the kernel means by an error. It returns nil if someone
// else has made the device.
func explainAddSMI(err error) error {
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; run as root, or with CAP_NET_ADMIN, and not in a container", err)
	case errors.Is(err, syscall.EOPNOTSUPP):
		return fmt.Errorf("%w; the adapter is not planarized, or this is a virtual function", err)
	case errors.Is(err, syscall.EINVAL):
		return fmt.Errorf("%w; the kernel may be too old to have SMI devices, which Linux 6.12 has", err)
	}
	return err
}
