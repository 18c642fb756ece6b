package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/go-infiniband/ib/mad"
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
	return err
}

// applyConfig reads lines of the form name=value. Its errors quote no value,
// which may be a key.
func (a *App) applyConfig(r io.Reader) error {
	const maxSize = 1 << 20
	limited := &io.LimitedReader{R: r, N: maxSize + 1}
	lines := bufio.NewScanner(limited)
	for n := 1; lines.Scan(); n++ {
		line, _, _ := strings.Cut(lines.Text(), "#")
		name, value, ok := strings.Cut(line, "=")
		if name, value = strings.TrimSpace(name), strings.TrimSpace(value); name == "" && !ok {
			continue
		}
		if !ok {
			return fmt.Errorf("line %d: want name=value", n)
		}
		if known, err := a.applySetting(name, value); err != nil {
			return fmt.Errorf("line %d: %s: %w", n, name, err)
		} else if !known {
			a.Warnf("line %d of the configuration file sets %.20q, which is not supported", n, hideKeys(name))
		}
	}
	if limited.N == 0 {
		return fmt.Errorf("larger than %d bytes", maxSize)
	}
	return lines.Err()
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
			if a.Config.Port, err = Number[uint8]("", value); err != nil {
				err = errors.New("want a number from 0 to 255")
			}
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

// loadMKeys lets the flags override the configuration file's M_Key.
func (a *App) loadMKeys() error {
	o := &a.options
	if o.changed("m_key") {
		a.Config.MKeys = *o.mkey
	}
	if o.mkeyDir != "" {
		keys, err := smp.ReadKeyFiles(textFS{os.DirFS(o.mkeyDir)})
		if err != nil {
			return fmt.Errorf("%s: %w", o.mkeyDir, err)
		}
		a.Config.MKeys = keys
	}
	return nil
}
