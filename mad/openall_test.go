package mad_test

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/go-infiniband/ib/discover/sim"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/umad"
)

// editedSysfs is a sysfs with more files, and one folder that cannot be read.
type editedSysfs struct {
	fs.FS
	extra  fstest.MapFS
	denied string
}

func (e editedSysfs) Open(name string) (fs.File, error) {
	switch {
	case e.extra[name] != nil:
		return e.extra.Open(name)
	case e.denied != "" && strings.HasPrefix(name, "class/infiniband/"+e.denied):
		return nil, fs.ErrPermission
	}
	return e.FS.Open(name)
}

func TestOpenAll(t *testing.T) {
	fab, _ := sim.Open(t, sim.FatTree{Leaves: 3, Spines: 1, HostsPerLeaf: 1, Rails: 3, Planes: 2})
	whole := fab.Host(fab.Adapters("host0")...)
	with := func(e editedSysfs) *umad.Host {
		e.FS = whole.Sysfs
		return &umad.Host{Sysfs: e, Open: whole.Open}
	}
	denying := func(denied ...string) *umad.Host {
		return &umad.Host{Sysfs: whole.Sysfs, Open: func(name string) (umad.Conn, error) {
			if strings.Contains(strings.Join(denied, " "), name) {
				return nil, fs.ErrPermission
			}
			return whole.Open(name)
		}}
	}
	nvlink := fstest.MapFS{"class/infiniband/mlx5_0/device/vpd": {Data: []byte("SMDL=SW_MNG")}}
	for name, c := range map[string]struct {
		cfg        mad.Config
		want, text string
	}{
		"all":                    {mad.Config{Host: whole}, "mlx5_0 mlx5_1 mlx5_2", ""},
		"NVLink":                 {mad.Config{Host: with(editedSysfs{extra: nvlink})}, "mlx5_1 mlx5_2", ""},
		"one denied":             {mad.Config{Host: denying("umad1")}, "mlx5_0 mlx5_2", "mlx5_1 port 1"},
		"a plane denied":         {mad.Config{Host: denying("umad3"), NeedSMI: true}, "mlx5_1 mlx5_2", "mlx5_0 port 1"},
		"the first unreadable":   {mad.Config{Host: with(editedSysfs{denied: "mlx5_0/ports"})}, "mlx5_1 mlx5_2", "ports of mlx5_0"},
		"a plane unreadable":     {mad.Config{Host: with(editedSysfs{denied: "smi1/ports/2"})}, "mlx5_0 mlx5_2", "smi1 port 2"},
		"all denied":             {mad.Config{Host: denying("umad0", "umad1", "umad2")}, "", "run as root"},
		"no device":              {mad.Config{Host: &umad.Host{Sysfs: fstest.MapFS{}}}, "", "lists none"},
		"a device in the config": {mad.Config{Host: whole, Device: "mlx5_0"}, "", "no Device"},
	} {
		pairs, err := mad.OpenAll(&c.cfg)
		var got []string
		for _, pp := range pairs {
			got = append(got, pp.Pair().GSI.Device)
			if err := pp.Close(); err != nil || len(pp.Planes()) != 2 {
				t.Errorf("%s: planes %v, and on closing %v", name, pp.Planes(), err)
			}
		}
		if strings.Join(got, " ") != c.want || (err == nil) != (c.text == "") ||
			err != nil && (!strings.Contains(err.Error(), c.text) || errors.Is(err, mad.ErrPartial) != (c.want != "")) {
			t.Errorf("%s: got %v, %v; want %s and %q", name, got, err, c.want, c.text)
		}
	}
}
