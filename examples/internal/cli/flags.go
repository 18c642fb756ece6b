package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// Common is a set of the flags that the examples share. A command asks for those
// that it honours. Every command has --sim, --sim-routes, --sim-host, --json,
// --help and --version.
type Common uint

// The common flags. The letters and most names are those of rdma-core.
const (
	// Planes is --plane alone, for a command that sends nothing.
	Planes Common = 1 << iota
	// Port is for a command that opens [App.Config]: -C, -P, -t, -e, -d, -z,
	// --routing, --plane and --capture.
	Port Common = 1<<iota | Planes
	// ByLID is -L: targets are LIDs or names, as they are by default.
	ByLID Common = 1 << iota
	// ByGUID is -G: targets are port GUIDs.
	ByGUID
	// ByPath is -D: targets are direct routes.
	ByPath
	// Combined is -c: a target is a LID and a direct route onwards from it.
	Combined
	// SMPort is -s, the LID of the subnet administrator.
	SMPort
	// PKeyIndex is -Y, the partition of all MADs but SMPs.
	PKeyIndex
	// MKeys is -y and --m_key_dir.
	MKeys
	// ShowKeys is -K; see [App.ShowKeys].
	ShowKeys
	// Verbose is -v; see [App.Verbose].
	Verbose
	// NameMap is --node-name-map; see [App.Names].
	NameMap
	// Window is -o, the number of SMPs in flight.
	Window
	// VendorKey is --vskey.
	VendorKey
)

// Usage describes a command line.
type Usage struct {
	// About opens the help, and says what the command does.
	About string
	// Example is a command line that works without hardware.
	Example string
	// Args shows the arguments in the help.
	Args string
	// Min and Max bound their number. A negative Max sets no bound.
	Min, Max int
	// HasDefaultTarget marks a command that picks a target when given none.
	HasDefaultTarget bool
	// Help follows the list of flags.
	Help   string
	Common Common
	// Rename gives other long names to common flags, for a command that has no
	// namesake in rdma-core.
	Rename map[string]string
}

// options holds the common flags that do not go straight into the App.
type options struct {
	capture                         string
	sim, simRoutes, simHost         string
	byLID, byGUID, byPath, combined bool
	configFile, mkeyDir, nameMap    string
	mkey, vsKey                     *mad.Key
	errors, help, version           bool
	pkeyIndex                       uint16
	debug                           int
	given                           map[string]*pflag.Flag // the common flags, by name
}

func (o *options) changed(name string) bool { return o.given[name] != nil && o.given[name].Changed }

// Parse reads the command line and the files that the common flags name, starts
// any simulator, and returns the arguments. The command returns any error as it
// is, since --help and --version also end it that way.
func (a *App) Parse(u Usage) (args []string, err error) {
	a.addCommon(u.Common, u.Rename)
	a.Flags.SetNormalizeFunc(abbreviations(a.Flags))
	if err := a.Flags.Parse(a.env.Args[1:]); err != nil {
		return nil, flagError(err)
	}
	o := &a.options
	args = a.Flags.Args()
	switch {
	case o.help:
		a.printHelp(u)
		return nil, errHandled
	case o.version:
		fmt.Fprintln(a.Stdout, a.Flags.Name(), version())
		return nil, errHandled
	case len(args) < u.Min:
		return nil, Usagef("too few arguments: want %s", u.Args)
	case len(args) == 0 && u.HasDefaultTarget && (o.byGUID || o.byPath):
		// An unset shell variable must not turn a command on the local port.
		return nil, Usagef("-D and -G need a target")
	case u.Max >= 0 && len(args) > u.Max:
		return nil, Usagef("too many arguments: want %s", cmp.Or(u.Args, "none"))
	}
	for _, step := range []func() error{a.checkFlags, a.readKeys, a.readConfigFile, a.LoadKeys, a.loadNames, a.startSim, a.startCapture, a.findPKey} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if o.debug > 0 || o.errors {
		a.Config.Logger = a.newLogger()
	}
	return args, nil
}

func (a *App) printHelp(u Usage) {
	line := strings.TrimSpace(a.Flags.Name() + " [flags] " + u.Args)
	fmt.Fprintf(a.Stdout, "%s\n\nUsage:   %s\nExample: %s\n\n", u.About, line, u.Example)
	if u.Common&ByGUID != 0 {
		fmt.Fprint(a.Stdout, targetHelp, "\n\n")
	}
	fmt.Fprint(a.Stdout, "Flags:\n", a.Flags.FlagUsagesWrapped(100))
	if u.Help != "" {
		fmt.Fprintf(a.Stdout, "\n%s\n", strings.Trim(u.Help, "\n"))
	}
}

// addCommon defines the common flags whose names the command has left free.
func (a *App) addCommon(want Common, rename map[string]string) {
	o, own := &a.options, a.Flags
	f := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.SortFlags = false
	a.Flags = f // for Key and NumberVar
	has := func(c Common) bool { return want&c == c }

	if has(ByLID) {
		f.BoolVarP(&o.byLID, "Lid", "L", false, "targets are LIDs or nodes' names (the default)")
	}
	if has(ByGUID) {
		f.BoolVarP(&o.byGUID, "Guid", "G", false, "targets are port GUIDs")
	}
	if has(ByPath) {
		f.BoolVarP(&o.byPath, "Direct", "D", false, "targets are direct routes, such as 0,1,3")
	}
	if has(Combined) {
		f.BoolVarP(&o.combined, "combined", "c", false, "the target is a LID and then a direct route from it")
	}
	if has(NameMap) {
		f.StringVar(&o.nameMap, "node-name-map", "", "take nodes' names from `file`")
	}
	if has(ShowKeys) {
		f.BoolVarP(&a.ShowKeys, "show_keys", "K", false, "show keys in the output")
	}
	if has(Verbose) {
		f.CountVarP(&a.Verbose, "verbose", "v", "show more")
	}
	f.BoolVar(&a.JSON, "json", false, "print the result as JSON")
	if has(Port) {
		f.StringVarP(&a.Config.Device, "Ca", "C", "", "use the local `device`; either one of a planarized pair")
		NumberVar(a, &a.Config.Port, "Port", "P", "use the local `port`")
		f.TextVar(&a.Config.Routing, "routing", mad.RoutingAuto, "how SMPs travel: `auto|direct|lid`")
		f.FuncP("timeout", "t", "wait `ms` for each attempt's reply", a.setTimeout)
	}
	if has(Planes) {
		f.Func("plane", "use only this `plane`; by default a scan covers all, and a query takes the first that is up", positive(&a.Config.Plane, math.MaxUint8))
	}
	if has(Window) {
		f.FuncP("outstanding_smps", "o", "keep at most `n` SMPs in flight", positive(&a.Config.SMPWindow, 256))
	}
	if has(SMPort) {
		f.FuncP("sm_port", "s", "ask the subnet administrator at `lid`", positive(&a.Config.SMLID, uint32(umad.MaxUnicastLID)))
	}
	if has(PKeyIndex) {
		NumberVar(a, &o.pkeyIndex, "pkey-idx", "Y", "send all but SMPs with the P_Key at `index`; by default the default partition's")
	}
	if has(MKeys) {
		o.mkey = a.Key("m_key", "y", "send the M_Key `key`; a value that is no number asks for it")
		f.StringVar(&o.mkeyDir, "m_key_dir", "", "take each port's keys from the subnet manager's guid2mkey, neighbors, guid2vskey and guid2cckey in `folder`")
	}
	if has(VendorKey) {
		o.vsKey = a.Key("vskey", "", "send the vendor class's `key`; a value that is no number asks for it")
	}
	if has(Port) {
		f.StringVarP(&o.configFile, "config", "z", "", "read defaults from `file`, not from "+defaultConfigFile)
		f.BoolVarP(&o.errors, "errors", "e", false, "log each failed attempt")
		f.CountVarP(&o.debug, "debug", "d", "log every attempt")
		f.StringVar(&o.capture, "capture", "", "record every MAD, without keys, in the new `file`, for Wireshark and --sim")
	}
	f.StringVar(&o.sim, "sim", "", "use a simulated `fabric`: xdr, ndr, demo, a saved topology, a capture, or ibsim:NAME")
	f.StringVar(&o.simRoutes, "sim-routes", "", "give it the forwarding tables saved in `path`, a file or a folder")
	f.StringVar(&o.simHost, "sim-host", "", "attach to this `node` of it")
	f.BoolVarP(&o.version, "version", "V", false, "print the version")
	f.BoolVarP(&o.help, "help", "h", false, "print this help")

	a.Flags, o.given = own, make(map[string]*pflag.Flag)
	f.VisitAll(func(flag *pflag.Flag) {
		if own.Lookup(flag.Name) != nil {
			return
		}
		if own.ShorthandLookup(flag.Shorthand) != nil {
			flag.Shorthand = ""
		}
		o.given[flag.Name] = flag
		flag.Name = cmp.Or(rename[flag.Name], flag.Name)
		own.AddFlag(flag)
	})
}

// positive returns the parser of a flag that takes a number from 1 to limit.
func positive[T ~uint8 | ~uint16 | ~uint32 | ~int](p *T, limit uint32) func(string) error {
	return func(arg string) error {
		n, err := Number[uint32]("", arg)
		if err != nil || n == 0 || n > limit {
			return fmt.Errorf("want a number from 1 to %d", limit)
		}
		*p = T(n)
		return nil
	}
}

func (a *App) setTimeout(arg string) error {
	var ms int
	err := positive(&ms, math.MaxInt32)(arg)
	a.Config.Timeout = time.Duration(ms) * time.Millisecond
	return err
}

// abbreviations lets a long flag be cut to any start that no other shares, as
// getopt_long does.
func abbreviations(flags *pflag.FlagSet) func(*pflag.FlagSet, string) pflag.NormalizedName {
	var names []string
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return func(_ *pflag.FlagSet, given string) pflag.NormalizedName {
		var matches []string
		for _, name := range names {
			if strings.HasPrefix(name, given) {
				matches = append(matches, name)
			}
		}
		if len(matches) == 1 {
			given = matches[0]
		}
		return pflag.NormalizedName(given)
	}
}

// checkFlags refuses a flag that another would override, or that needs another.
func (a *App) checkFlags() error {
	o := &a.options
	for _, group := range [][]string{{"Lid", "Guid", "Direct"}, {"Direct", "combined"}, {"m_key", "m_key_dir"}} {
		var first string
		for _, name := range group {
			if o.changed(name) && first != "" {
				return Usagef("--%s and --%s exclude each other", first, name)
			} else if o.changed(name) {
				first = name
			}
		}
	}
	for _, name := range []string{"sim", "sim-routes", "sim-host", "node-name-map", "m_key_dir", "config", "capture"} {
		if o.changed(name) && o.given[name].Value.String() == "" {
			// An unset shell variable must not turn a trial into the real thing.
			return Usagef("--%s is empty", name)
		}
	}
	if o.sim == "" && (o.simRoutes != "" || o.simHost != "") {
		return Usagef("--sim-routes and --sim-host need --sim")
	}
	return nil
}

func (a *App) loadNames() (err error) {
	if a.options.nameMap != "" {
		a.Names, err = ReadFile(a.options.nameMap, topofile.ReadNameMap)
	}
	return blame("node-name-map", a.Tolerate(err))
}

// blame puts the name of a flag before an error, which may be nil.
func blame(flag string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("--%s: %w", flag, err)
}

// findPKey turns -Y into the key that the local port has at that index.
func (a *App) findPKey() error {
	if !a.options.changed("pkey-idx") {
		return nil
	}
	c, index := &a.Config, int(a.options.pkeyIndex)
	pair, err := c.Host.Pair(umad.Selector{Device: c.Device, Port: c.Port})
	if err != nil {
		return err
	}
	keys, err := c.Host.PKeys(pair.GSI)
	if index >= len(keys) || keys[index].Partition() == 0 {
		// The index is left out, since it may be a key that was meant for -y.
		return errors.Join(fmt.Errorf("%v has no P_Key at the index that -Y gives; an M_Key goes with -y", pair.GSI), err)
	}
	c.PKey = keys[index]
	return nil
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
