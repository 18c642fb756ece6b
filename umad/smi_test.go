package umad_test

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/go-infiniband/ib/umad"
)

func TestCreateSMI(t *testing.T) {
	// Someone else may win the race, and a port that is down need not look planarized.
	for _, answer := range []error{nil, syscall.EEXIST} {
		tree := newTree().port("a", 1, 1, 1, withoutSMI, down).port("classic", 1, 2, 2)
		var asked []string
		host := tree.host()
		host.AddSMI = func(parent string) error {
			asked = append(asked, parent)
			tree.planes("smi0", 1)
			return answer
		}
		for _, device := range []string{"a", "a", "smi0"} {
			if pair, err := host.CreateSMI(device); describe(pair) != "a/1:smi0/1,smi0/2,smi0/3,smi0/4" || err != nil {
				t.Errorf("%s: got %s, %v", device, describe(pair), err)
			}
		}
		if pair, err := host.CreateSMI("classic"); describe(pair) != "classic/1:classic/1" || err != nil {
			t.Errorf("got %s, %v", describe(pair), err)
		}
		if len(asked) != 1 || asked[0] != "a" {
			t.Errorf("the kernel was asked for %v", asked)
		}
	}
}

func TestCreateSMIFails(t *testing.T) {
	answers := func(err error) func(string) error { return func(string) error { return err } }
	for _, c := range []struct {
		device string
		add    func(string) error
		want   error
		text   string
	}{
		{"mlx5_0", nil, errors.ErrUnsupported, "no AddSMI"},
		{"mlx5_0", answers(syscall.EPERM), syscall.EPERM, "CAP_NET_ADMIN"},
		{"mlx5_0", answers(syscall.EOPNOTSUPP), errors.ErrUnsupported, "not planarized"},
		{"mlx5_0", answers(syscall.EINVAL), syscall.EINVAL, "too old"},
		{"mlx5_0", answers(syscall.EEXIST), umad.ErrNoSMI, "does not show it"},
		{"mlx5_4", answers(nil), umad.ErrNoPort, "Ethernet"},
		{"mlx5_9", answers(nil), umad.ErrNoDevice, "this machine has"},
		{"", answers(nil), umad.ErrNoDevice, "is named"},
	} {
		host := gb300().remove(class + "smi1").host()
		host.AddSMI = c.add
		if _, err := host.CreateSMI(c.device); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%q: got %v, want %v with %q", c.device, err, c.want, c.text)
		}
	}
}
