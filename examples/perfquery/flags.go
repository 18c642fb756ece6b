package main

import (
	"slices"
	"strings"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/ctext"
	"github.com/go-infiniband/ib/mad/perf"
)

// A query is the command line of perfquery.
type query struct {
	// attribute returns an attribute of the chosen type.
	attribute func() ctext.PerfAttribute
	// target is for [cli.App.LIDTarget], and is empty for the local port. ports is
	// nil if that port's own number is meant.
	target string
	ports  []uint8
	// sum asks for the total of the ports, which only some attributes allow, and
	// loop for each port by itself.
	sum, canSum, loop bool
	// reset follows the reading, and resetOnly replaces it. A zero mask is every counter.
	reset, resetOnly bool
	mask             uint64
}

// parseFlags reads the command line.
func parseFlags(app *cli.App) (q query, err error) {
	flags := perfFlags()
	chosen := make([]bool, len(flags))
	for i, f := range flags {
		app.Flags.BoolVarP(&chosen[i], f.name, f.letter, false, "read "+f.new().Spec().Name)
	}
	all := app.Flags.BoolP("all_ports", "a", false, "add up the listed ports, by default all")
	app.Flags.BoolVarP(&q.loop, "loop_ports", "l", false, "show each port; with -a, every port of the node")
	app.Flags.BoolVarP(&q.reset, "reset_after_read", "r", false, "reset the counters after reading them")
	app.Flags.BoolVarP(&q.resetOnly, "Reset_only", "R", false, "reset the counters without reading them")
	args, err := app.Parse(cli.Usage{
		About:   "Reads the counters of a node's ports, and resets them if asked to.",
		Example: "perfquery --sim xdr -x host3 1",
		Args:    "[TARGET [PORTS [RESET_MASK]]]", Max: 3, HasDefaultTarget: true,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.SMPort | cli.PKeyIndex | cli.MKeys,
		Help: "The default is PortCounters of the local port. PORTS is a list such as 1,4,8-10.\n" +
			"RESET_MASK holds CounterSelect, and CounterSelect2 from bit 16.",
	})
	if err != nil {
		return q, err
	}

	q.attribute, q.canSum = func() ctext.PerfAttribute { return new(perf.PortCounters) }, true
	if i := slices.Index(chosen, true); i >= 0 {
		if j := slices.Index(chosen[i+1:], true); j >= 0 {
			return q, cli.Usagef("give only one of --%s and --%s", flags[i].name, flags[i+1+j].name)
		}
		q.attribute, q.canSum = flags[i].new, flags[i].name == "extended"
	}
	if err := q.parseArgs(app, args, *all); err != nil {
		return q, err
	}
	_, samples := q.attribute().(*perf.PortSamplesControl)
	switch resets := q.reset || q.resetOnly; {
	case q.sum && !q.canSum && q.ports[0] != perf.AllPorts:
		return q, cli.Usagef("-a adds up a list of ports only for PortCounters and -x; -l shows each")
	case q.reset && q.resetOnly:
		return q, cli.Usagef("give only one of -r and -R")
	case resets && samples:
		return q, cli.Usagef("PortSamplesControl has no counters to reset")
	case len(args) == 3 && !resets:
		return q, cli.Usagef("a reset mask needs -r or -R")
	case len(args) == 3 && q.mask == 0:
		return q, cli.Usagef("the reset mask 0 selects no counter; leave it out to reset them all")
	}
	return q, nil
}

func (q *query) parseArgs(app *cli.App, args []string, all bool) (err error) {
	if len(args) > 0 {
		q.ports = []uint8{0}
		q.target = args[0]
		err = app.CheckTarget(q.target)
	}
	if all {
		q.ports = []uint8{perf.AllPorts}
	}
	if len(args) > 1 && err == nil {
		q.ports, err = parsePorts(args[1])
	}
	if len(args) > 2 && err == nil {
		q.mask, err = cli.Number[uint64]("reset mask", args[2])
	}
	q.sum = err == nil && !q.loop && (all && len(q.ports) > 1 || slices.Contains(q.ports, perf.AllPorts))
	return err
}

// parsePorts parses a list of port numbers and ranges, such as "1,4,8-10". Its error
// is a usage error.
func parsePorts(arg string) ([]uint8, error) {
	var ports []uint8
	for item := range strings.SplitSeq(arg, ",") {
		from, to, isRange := strings.Cut(item, "-")
		first, err := cli.Number[uint8]("port", from)
		last := first
		if err == nil && isRange {
			last, err = cli.Number[uint8]("port", to)
		}
		if err != nil {
			return nil, err
		}
		if last < first {
			return nil, cli.Usagef("the range of ports %s runs backwards", item)
		}
		for n := int(first); n <= int(last); n++ {
			if slices.Contains(ports, uint8(n)) {
				return nil, cli.Usagef("port %d is listed twice", n)
			}
			ports = append(ports, uint8(n))
		}
	}
	if len(ports) > 1 && slices.Contains(ports, 0xff) {
		return nil, cli.Usagef("port 255 means all ports, and cannot be one of a list")
	}
	return ports, nil
}

// A perfFlag chooses an attribute.
type perfFlag struct {
	name, letter string
	new          func() ctext.PerfAttribute
}

func perfFlagFor[T any, P interface {
	*T
	ctext.PerfAttribute
}](name, letter string) perfFlag {
	return perfFlag{name, letter, func() ctext.PerfAttribute { return P(new(T)) }}
}

// perfFlags returns perfquery's names for the attributes beside PortCounters.
func perfFlags() []perfFlag {
	return []perfFlag{
		perfFlagFor[perf.PortCountersExtended]("extended", "x"),
		perfFlagFor[perf.PortXmitDataSL]("xmtsl", "X"),
		perfFlagFor[perf.PortRcvDataSL]("rcvsl", "S"),
		perfFlagFor[perf.PortXmitDiscardDetails]("xmtdisc", "D"),
		perfFlagFor[perf.PortRcvErrorDetails]("rcverr", "E"),
		perfFlagFor[perf.PortExtendedSpeedsCounters]("extended_speeds", "T"),
		perfFlagFor[perf.PortOpRcvCounters]("oprcvcounters", ""),
		perfFlagFor[perf.PortFlowCtlCounters]("flowctlcounters", ""),
		perfFlagFor[perf.PortVLOpPackets]("vloppackets", ""),
		perfFlagFor[perf.PortVLOpData]("vlopdata", ""),
		perfFlagFor[perf.PortVLXmitFlowCtlUpdateErrors]("vlxmitflowctlerrors", ""),
		perfFlagFor[perf.PortVLXmitWaitCounters]("vlxmitcounters", ""),
		perfFlagFor[perf.SwPortVLCongestion]("swportvlcong", ""),
		perfFlagFor[perf.PortRcvConCtrl]("rcvcc", ""),
		perfFlagFor[perf.PortSLRcvFECN]("slrcvfecn", ""),
		perfFlagFor[perf.PortSLRcvBECN]("slrcvbecn", ""),
		perfFlagFor[perf.PortXmitConCtrl]("xmitcc", ""),
		perfFlagFor[perf.PortVLXmitTimeCong]("vlxmittimecc", ""),
		perfFlagFor[perf.PortSamplesControl]("smplctl", "c"),
	}
}
