//go:build !linux

package umad

import (
	"errors"
	"fmt"
)

func addSMI(string) error { return fmt.Errorf("netlink needs Linux: %w", errors.ErrUnsupported) }
