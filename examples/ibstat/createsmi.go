package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/umad"
)

// createSMI sees to it that the named adapter, or every adapter, can send SMPs.
func createSMI(app *cli.App, host *umad.Host, devices []string) error {
	if err := app.Refuse("with --create-smi", "list_of_cas", "short", "port_list", "plane", "verbose"); err != nil {
		return err
	}
	if len(devices) > 1 {
		return cli.Usagef("--create-smi takes a device and no port")
	}
	var errs []error
	if len(devices) == 0 {
		var err error
		devices, err = physicalAdapters(host)
		if len(devices) == 0 {
			return err
		}
		errs = append(errs, err)
	}
	var pairs []umad.Pair
	for _, device := range devices {
		pair, err := host.CreateSMI(device)
		errs = append(errs, err)
		if err == nil {
			pairs = append(pairs, pair)
		}
	}
	if len(pairs) == 0 {
		return errors.Join(errs...)
	}
	err := app.Print(pairs, func(w io.Writer) {
		for _, p := range pairs {
			if p.Planarized() {
				fmt.Fprintf(w, "%s has the SMI device %s, with %d planes\n", p.GSI.Device, p.SMI[0].Device, len(p.SMI))
			} else {
				fmt.Fprintf(w, "%s needs no SMI device\n", p.GSI.Device)
			}
		}
	})
	return errors.Join(err, cli.Partial(errors.Join(errs...)))
}

// physicalAdapters names the InfiniBand devices that lead to a fabric and are no
// virtual functions. It does not ask which are planarized, since at boot a port that
// is still down does not show that.
func physicalAdapters(host *umad.Host) (names []string, err error) {
	pairs, err := host.Pairs()
	for _, p := range pairs {
		d, _ := host.Device(p.GSI.Device) // if it cannot be read, the kernel decides
		if !d.VirtualFunction && !host.ManagesNVLink(p.GSI.Device) {
			names = append(names, p.GSI.Device)
		}
	}
	if len(names) == 0 && err == nil {
		err = fmt.Errorf("%w that could have an SMI device: it takes a physical function", umad.ErrNoDevice)
	}
	return slices.Compact(names), err
}
