package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx"
	"github.com/go-infiniband/ib/smp"
)

// defaultConfigFile is where rdma-core's tools find their defaults.
const defaultConfigFile = "/etc/infiniband-diags/ibdiag.conf"

// readConfigFile fills in what the command line left out. The default file
// describes this machine, so no other host uses it; since it can hold keys, it
// is often closed to all but root.
func (a *App) readConfigFile() error {
	o := &a.options
	if o.configFile == "" && (o.given["config"] == nil || o.sim != "" || a.env.Host != nil) {
		return nil
	}
	_, err := ReadFile(cmp.Or(o.configFile, defaultConfigFile), func(r io.Reader) (struct{}, error) {
		return struct{}{}, a.applyConfig(r)
	})
	if o.configFile == "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
		return nil
	}
	if o.configFile != "" {
		return blame("config", err)
	}
	return err
}

// applyConfig reads lines of the form name=value. Its errors quote no value,
// which may be a key.
func (a *App) applyConfig(r io.Reader) error {
	const maxSize = 1 << 20
	return text.ReadEntries(r, maxSize, func(line text.Line) error {
		name, value, ok := strings.Cut(line.Text, "=")
		if !ok {
			return errors.New("want name=value")
		}
		name = strings.TrimSpace(name)
		known, err := a.applySetting(name, strings.Trim(value, " \t\"'"))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if !known {
			a.Warnf("line %d of the configuration file sets %.20q, which is not supported", line.Number, hideKeys(name))
		}
		return nil
	})
}

func (a *App) applySetting(name, value string) (known bool, err error) {
	o := &a.options
	switch name {
	case "CA":
		if !o.changed("Ca") {
			a.Config.Device = value
		}
	case "Port":
		if !o.changed("Port") {
			err = setNumber(&a.Config.Port, value)
		}
	case "timeout":
		if !o.changed("timeout") && value != "0" {
			err = a.setTimeout(value)
		}
	case "m_key":
		a.Config.MKeys, err = mad.ParseKey(value)
	case "sa_key":
		a.SAKey, err = mad.ParseKey(value)
	default:
		return false, nil
	}
	return true, err
}

// LoadKeys puts the keys of the flags in [App.Config], over any of the configuration
// file. [App.Parse] calls it, and a daemon may again, since a subnet manager adds
// to the files of --m_key_dir. After an error the keys are as they were.
func (a *App) LoadKeys() error {
	o := &a.options
	if o.changed("m_key") {
		a.Config.MKeys = *o.mkey
	}
	if o.mkeyDir != "" {
		folder := textFS{os.DirFS(o.mkeyDir)}
		keys, err := smp.ReadKeyFiles(folder)
		classKeys, classErr := smp.ReadClassKeys(folder)
		if err := cmp.Or(err, classErr); err != nil {
			return fmt.Errorf("--m_key_dir %s: %w", o.mkeyDir, err)
		}
		a.Config.MKeys, a.Config.ClassKeys = keys, classKeys
	}
	if o.changed("vskey") {
		a.Config.ClassKeys = map[mad.Class]mad.KeyTable{mlx.Class: {Default: *o.vsKey}}
	}
	return nil
}
