package umad

import (
	"bytes"
	"testing"
)

// The kernel checks the requests themselves, in internal/kernelrig.
func FuzzNetlinkAttribute(f *testing.F) {
	f.Add([]byte{}, []byte("mlx5_0\x00"))
	f.Add([]byte{0, 0, 1, 0}, []byte{})
	f.Add([]byte{5, 0, 9, 0, 1}, []byte{1})
	f.Add([]byte{255, 255, 1, 0}, []byte{1, 2, 3, 4})
	f.Fuzz(func(t *testing.T, junk, value []byte) {
		value = value[:min(len(value), 1000)]
		payload := appendAttribute(appendAttribute(nil, attrDeviceName, value), attrDeviceType, value)
		if got := attribute(append(payload, junk...), attrDeviceType); !bytes.Equal(got, value) {
			t.Errorf("got %q, want %q", got, value)
		}
		if got := attribute(junk, attrDeviceIndex); !bytes.Contains(junk, got) {
			t.Errorf("found %q in %q", got, junk)
		}
	})
}
