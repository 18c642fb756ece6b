package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

const help = `At most one operation on the port's state:
  query               show the port, and check a switch's link against its peer (the default)
  enable, reset, on   start training the link; on does so only for a disabled port
  disable, off        turn the link off
  down, arm, active   set the logical state
and any of these settings. Speeds and widths take effect at the next reset.
  speed N       1 SDR, 2 DDR, 4 QDR, added up; 15 all; or names, such as NDR,XDR
  espeed N      1 FDR, 2 EDR, 4 HDR, 8 NDR, added up; 30 none; 31 all; plus 32 for XDR,
                which cannot be turned off
  fdr10 0|1
  width N       1 1x, 2 4x, 4 8x, 8 12x, 16 2x, added up; 255 all; or names, such as 1x,4x
  vls 1-5       1, 2, 4, 8 or 15 virtual lanes
  mtu 1-5       256 to 4096 bytes
  lid N, smlid N, lmc 0-7
  mkey KEY, mkeylease SECONDS, mkeyprot 0-3`

// A request is the command line of ibportstate.
type request struct {
	*change
	target string
	port   uint8
	force  bool
}

// parseFlags reads the command line.
func parseFlags(app *cli.App) (r request, err error) {
	app.Flags.BoolVar(&r.force, "force", false, "make a change that cuts off the local host, or takes a LID in use")
	args, err := app.Parse(cli.Usage{
		About:   "Shows or changes the state, speed and width of a port.",
		Example: "ibportstate --sim xdr host3 1 query",
		Args:    "TARGET PORT [OPERATION]...", Min: 2, Max: -1, Help: help,
		Common: cli.Port | cli.ByLID | cli.ByGUID | cli.ByPath | cli.SMPort | cli.PKeyIndex | cli.MKeys | cli.ShowKeys,
	})
	if err != nil {
		return r, err
	}
	r.target = args[0]
	r.port, err = cli.Number[uint8]("port", args[1])
	if err != nil || strings.HasPrefix(r.target, "mkey") { // neither is repeated, as it may hold a key
		return r, cli.Usagef("want a target and a port from 0 to 255 before the operations")
	}
	r.change, err = parseOperations(app, args[2:])
	if err == nil && r.force && r.isQuery() {
		err = cli.Usagef("--force has no effect on a query")
	}
	return r, err
}

// A change is a list of operations, such as "width 2 reset". Each is an assignment
// to a field of PortInfo.
type change struct {
	// state is the operation on the port's state, such as "reset", or "query".
	state string

	values map[string]uint64
	named  speed.Rates // the speeds and widths given by name
}

// bounds returns the least and the greatest number that a setting takes.
func bounds(setting string) (least, most uint64, ok bool) {
	r, ok := map[string][2]uint64{
		"speed": {0, 15}, "espeed": {0, 63}, "fdr10": {0, 1}, "width": {0, 255}, "vls": {1, 5}, "mtu": {1, 5},
		"lid": {1, uint64(umad.MaxUnicastLID)}, "smlid": {1, uint64(umad.MaxUnicastLID)}, "lmc": {0, 7},
		"mkey": {0, 1<<64 - 1}, "mkeylease": {0, 0xffff}, "mkeyprot": {0, 3},
	}[setting]
	return r[0], r[1], ok
}

// parseOperations reads operations. Its error is a usage error.
func parseOperations(app *cli.App, args []string) (*change, error) {
	c := &change{values: map[string]uint64{}}
	states := []string{"query", "enable", "reset", "on", "disable", "off", "down", "arm", "active"}
	for ; len(args) > 0; args = args[1:] {
		op := args[0]
		_, _, isSetting := bounds(op)
		switch {
		case slices.Contains(states, op) && c.state != "":
			return nil, cli.Usagef("%s and %s cannot be combined", c.state, op)
		case slices.Contains(states, op):
			c.state = op
		case !isSetting:
			return nil, unknown(op)
		case c.sets(op):
			return nil, cli.Usagef("%s is given twice", op)
		case len(args) == 1:
			return nil, cli.Usagef("%s needs a value", op)
		default:
			args = args[1:]
			if err := c.parseValue(app, op, args[0]); err != nil {
				return nil, err
			}
		}
	}
	if c.named.Speeds != 0 && (c.sets("espeed") || c.sets("fdr10")) {
		return nil, cli.Usagef("speeds given by name cover espeed and fdr10 too: give one or the other")
	}
	if c.state == "query" && len(c.values) > 0 {
		return nil, cli.Usagef("query changes nothing, so it cannot be combined with a setting")
	}
	if c.state == "" {
		c.state = "query"
	}
	return c, nil
}

// unknown repeats a word only if it has no digit, since it may be a key.
func unknown(op string) error {
	if strings.ContainsAny(op, "0123456789=") {
		return cli.Usagef("unknown operation, not shown as it may hold a key: write each setting as two words, as in mkey KEY")
	}
	return cli.Usagef("unknown operation %q", op)
}

// parseValue never repeats arg in its error, since it may be a misplaced key.
func (c *change) parseValue(app *cli.App, op, arg string) error {
	if op == "mkey" {
		key, err := app.ParseKey("new M_Key", arg)
		c.values[op] = uint64(key)
		return err
	}
	n, err := cli.Number[uint64](op, arg)
	c.values[op] = n
	least, most, _ := bounds(op)
	names := ""
	switch {
	case err == nil:
	case strings.EqualFold(arg, "none") && (op == "speed" || op == "width"):
		return cli.Usagef("a port needs a %s", op)
	case op == "speed":
		names = ", or names among " + speed.UpTo(speed.XDR).String()
		err = c.named.Speeds.UnmarshalText([]byte(arg))
	case op == "width":
		names = ", or names such as 1x,4x"
		err = c.named.Widths.UnmarshalText([]byte(arg))
	}
	if err != nil || n < least || n > most {
		return cli.Usagef("invalid %s: want %d to %d%s", op, least, most, names)
	}
	return nil
}

// sets reports whether c has any of the named settings.
func (c *change) sets(settings ...string) bool {
	return slices.ContainsFunc(settings, func(s string) bool {
		_, ok := c.values[s]
		return ok
	})
}

// isQuery reports whether c changes nothing.
func (c *change) isQuery() bool { return c.state == "query" && len(c.values) == 0 }

// setsFDR10 reports whether c must write the port's MlnxExtPortInfo.
func (c *change) setsFDR10(p speed.Port) bool {
	return c.sets("fdr10") || c.named.Speeds != 0 && p.Supported().Speeds.Has(speed.FDR10)
}

// disables reports whether c turns the link off.
func (c *change) disables() bool { return c.state == "disable" || c.state == "off" }

// dropsLink reports whether c takes the link down, if only for a moment.
func (c *change) dropsLink() bool { return c.disables() || c.state == "reset" || c.state == "down" }

// apply makes c's assignments in attributes whose commands have been cleared.
func (c *change) apply(p speed.Port) error {
	if c.sets("fdr10") && p.Mlnx == nil {
		return errors.New("the port does not support FDR10")
	}
	if err := p.Enable(c.named); err != nil {
		return err
	}
	i := p.Info
	switch c.state {
	case "enable", "reset", "on":
		i.PortPhysicalState = umad.PhysPolling
	case "disable", "off":
		i.PortPhysicalState = umad.PhysDisabled
	case "down":
		i.PortState = umad.StateDown
	case "arm":
		i.PortState = umad.StateArmed
	case "active":
		i.PortState = umad.StateActive
	}
	for op, n := range c.values {
		switch op {
		case "speed":
			i.LinkSpeedEnabled |= mad.LinkSpeed(n)
		case "espeed": // the C tools join both extended groups in one number
			i.LinkSpeedExtEnabled, i.LinkSpeedExtEnabled2 = mad.LinkSpeedExt(n&31), mad.LinkSpeedExt2(n>>5)
		case "fdr10":
			p.Mlnx.StateChangeEnable, p.Mlnx.LinkSpeedEnabled = 1, mad.MlnxLinkSpeed(n)
		case "width":
			i.LinkWidthEnabled |= mad.LinkWidth(n)
		case "vls":
			i.OperationalVLs = mad.VLs(n)
		case "mtu":
			i.NeighborMTU = mad.MTU(n)
		case "lid":
			i.LID = umad.LID(n)
		case "smlid":
			i.MasterSMLID = umad.LID(n)
		case "lmc":
			i.LMC = uint8(n)
		case "mkey":
			i.MKey = mad.Key(n)
		case "mkeylease":
			i.MKeyLeasePeriod = uint16(n)
		case "mkeyprot":
			i.MKeyProtectBits = uint8(n)
		}
	}
	return nil
}
