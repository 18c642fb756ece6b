// Ibstat shows the local InfiniBand devices and their ports. It reads sysfs
// only, so it needs no privileges and sends no MAD. With --create-smi it instead
// gives planarized adapters their SMI devices, which takes root.
//
//	ibstat --sim xdr
//	ibstat --sim xdr --json mlx5_0 1
//	ibstat --sim xdr --create-smi
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/umad"
)

func main() { cli.Main(run) }

func run(_ context.Context, app *cli.App) error {
	listDevices := app.Flags.BoolP("list_of_cas", "l", false, "list the devices' names")
	short := app.Flags.BoolP("short", "s", false, "leave out the ports")
	listPorts := app.Flags.BoolP("port_list", "p", false, "list the ports' GUIDs")
	create := app.Flags.Bool("create-smi", false, "create the SMI device of DEVICE, or of each adapter that lacks one; needs root")
	args, err := app.Parse(cli.Usage{
		About:   "Shows the local InfiniBand devices and their ports.",
		Example: "ibstat --sim xdr mlx5_0",
		Args:    "[DEVICE [PORT]]", Max: 2, Common: cli.Planes | cli.Verbose,
	})
	if err != nil {
		return err
	}
	host := app.Config.Host // nil is this machine
	if *create {
		return createSMI(app, host, args)
	}
	if app.Verbose > 0 && (*listDevices || *listPorts || len(args) == 2) {
		return cli.Usagef("-v shows more of devices, so it goes with neither -l, -p nor a port")
	}
	if *listDevices && *listPorts || *short && (*listDevices || *listPorts) {
		return cli.Usagef("give only one of -l, -p and -s")
	}
	if (len(args) == 2 || app.Config.Plane != 0) && (*listDevices || *short) {
		return cli.Usagef("-l and -s show no ports, so they take no port or plane")
	}

	var devices []umad.Device
	if len(args) == 0 {
		devices, err = host.Devices()
		if err == nil && len(devices) == 0 {
			err = fmt.Errorf("%w in /sys/class/infiniband", umad.ErrNoDevice)
		}
	} else {
		devices = make([]umad.Device, 1)
		devices[0], err = host.Device(args[0])
	}
	if err != nil && !errors.Is(err, umad.ErrPartial) {
		return err
	}
	unread := err
	if len(args) == 2 {
		number, err := cli.Number[uint8]("port", args[1])
		if err != nil {
			return err
		}
		devices[0].Ports = slices.DeleteFunc(devices[0].Ports, func(p umad.Port) bool { return p.Number != number })
		if len(devices[0].Ports) == 0 {
			_, err := host.Port(args[0], number) // it says which ports there are
			return cmp.Or(err, umad.ErrNoPort)
		}
	}
	if app.Config.Plane != 0 {
		devices, err = onPlane(devices, app.Config.Plane)
		if err != nil {
			return errors.Join(err, unread)
		}
	}

	names, guids, holes := []string{}, []umad.GUID{}, []umad.Hole{}
	for _, d := range devices {
		names = append(names, d.Name)
		holes = append(holes, unknown(d.Name, d.Absent, func(_ umad.File, err error) bool { return errors.Is(unread, err) })...)
		for _, p := range d.Ports {
			if p.GUID != 0 {
				guids = append(guids, p.GUID)
			}
			holes = append(holes, unknown(p.String(), p.Absent, func(f umad.File, err error) bool {
				return !*short && (errors.Is(unread, err) || !*listPorts && showsAsZero(p, f))
			})...)
		}
	}
	switch {
	case *listDevices:
		return app.Print(names, func(w io.Writer) { printLines(w, names) })
	case *listPorts:
		err = app.Print(guids, func(w io.Writer) { printLines(w, guids) })
	case *short:
		err = app.Print(devices, func(w io.Writer) {
			for _, d := range devices {
				printDevice(w, d, app.Verbose > 0)
			}
		})
	case len(args) == 2:
		port := devices[0].Ports[0]
		err = app.Print(port, func(w io.Writer) { ctext.IbstatLonePort(w, port) })
	default:
		err = app.Print(devices, func(w io.Writer) {
			for _, d := range devices {
				printDevice(w, d, app.Verbose > 0)
				for _, p := range d.Ports {
					ctext.IbstatPort(w, p)
				}
			}
		})
	}
	return errors.Join(err, cli.Partial(umad.Partial("listing", holes...)))
}

// printDevice prints C's text and, if verbose, where the device sits in the machine.
func printDevice(w io.Writer, d umad.Device, verbose bool) {
	ctext.IbstatDevice(w, d)
	if !verbose {
		return
	}
	line := func(name string, file umad.File, value any) {
		if d.Absent[file] != nil {
			value = "unknown"
		}
		fmt.Fprintf(w, "\t%s: %v\n", name, value)
	}
	line("PCI address", umad.FilePCI, d.PCIAddress)
	line("NUMA node", umad.FileNUMANode, d.NUMANode)
	line("Network devices", umad.FileNetDevices, cmp.Or(strings.Join(d.NetDevices, " "), "none"))
	line("Virtual function", umad.FilePCI, d.VirtualFunction)
	line("SMI device", umad.FilePorts, d.SMI)
}

// onPlane keeps the SMI devices, each with the port of one plane, and the
// devices that cannot be told from one.
func onPlane(devices []umad.Device, plane uint8) (kept []umad.Device, err error) {
	for _, d := range devices {
		d.Ports = slices.DeleteFunc(d.Ports, func(p umad.Port) bool { return p.Number != plane })
		if d.SMI && len(d.Ports) > 0 || d.Absent[umad.FilePorts] != nil {
			kept = append(kept, d)
		}
	}
	if len(kept) == 0 {
		return nil, fmt.Errorf("no such device has a plane %d", plane)
	}
	return kept, nil
}

// unknown returns the absent values of a device or a port that matter.
func unknown(owner string, absent umad.Absent, matters func(umad.File, error) bool) (holes []umad.Hole) {
	for _, file := range slices.Sorted(maps.Keys(absent)) {
		if matters(file, absent[file]) {
			holes = append(holes, umad.Hole{What: fmt.Sprint(file, " of ", owner), Err: absent[file]})
		}
	}
	return holes
}

// showsAsZero reports whether the text would pass off a value that the driver
// lacks as zero. A port may have no GID, and has no rate while it is down.
func showsAsZero(p umad.Port, file umad.File) bool {
	switch file {
	case umad.FileGID, umad.FileLinkLayer, umad.FileNodeType, umad.FileNodeGUID:
		return false
	case umad.FileRate:
		return p.State != umad.StateDown
	}
	return true
}

func printLines[T any](w io.Writer, values []T) {
	for _, v := range values {
		fmt.Fprintln(w, v)
	}
}
