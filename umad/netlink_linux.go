package umad

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// The numbers of the kernel's rdma/rdma_netlink.h.
const (
	nldevClient    = 5 << 10 // the high bits of a message's type
	nldevGet       = nldevClient | 1
	nldevNewDevice = nldevClient | 26

	attrDeviceIndex = 1
	attrDeviceName  = 2
	attrDeviceType  = 99

	deviceTypeSMI = 1
)

var errBadNetlink = errors.New("malformed netlink reply")

// addSMI asks this machine's kernel for the SMI device of parent.
func addSMI(parent string) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_RDMA)
	if err != nil {
		return os.NewSyscallError("netlink socket", err)
	}
	defer func() { _ = unix.Close(fd) }() // the outcome is known by then

	// The request names the parent by an index that sysfs does not show.
	devices, err := askKernel(fd, nldevGet, unix.NLM_F_DUMP, nil)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(devices, func(d []byte) bool { return string(attribute(d, attrDeviceName)) == parent+"\x00" })
	if i < 0 {
		return fmt.Errorf("%w of that name in this network namespace", ErrNoDevice)
	}
	request := appendAttribute(nil, attrDeviceIndex, attribute(devices[i], attrDeviceIndex))
	request = appendAttribute(request, attrDeviceName, []byte("smi%d\x00")) // the kernel puts in the first free number
	request = appendAttribute(request, attrDeviceType, []byte{deviceTypeSMI})
	_, err = askKernel(fd, nldevNewDevice, unix.NLM_F_ACK, request)
	return err
}

// askKernel sends a request, and returns the payloads that come before the end of
// the dump or the acknowledgement. The kernel has acted by the time the request
// is written, so no read waits.
func askKernel(fd int, kind, flags uint16, payload []byte) (replies [][]byte, err error) {
	header := unix.NlMsghdr{Len: uint32(unix.NLMSG_HDRLEN + len(payload)), Type: kind, Flags: unix.NLM_F_REQUEST | flags}
	request, _ := binary.Append(nil, binary.NativeEndian, header) // its size is fixed
	if err := unix.Sendto(fd, append(request, payload...), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, os.NewSyscallError("netlink send", err)
	}
	for {
		datagram := make([]byte, 32<<10) // the most that the kernel puts into one
		n, _, err := unix.Recvfrom(fd, datagram, unix.MSG_DONTWAIT)
		if err != nil {
			return nil, os.NewSyscallError("netlink receive", err)
		}
		messages, err := syscall.ParseNetlinkMessage(datagram[:n])
		if err != nil {
			return nil, errBadNetlink
		}
		for _, m := range messages {
			if m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR {
				return replies, outcome(m.Data)
			}
			replies = append(replies, m.Data)
		}
	}
}

// outcome returns the error in the last message of a reply, which starts with
// zero or a negative errno.
func outcome(payload []byte) error {
	if len(payload) < 4 {
		return errBadNetlink
	}
	if code := int32(binary.NativeEndian.Uint32(payload)); code != 0 {
		return syscall.Errno(-code)
	}
	return nil
}

func appendAttribute(b []byte, kind uint16, value []byte) []byte {
	b = binary.NativeEndian.AppendUint16(b, uint16(unix.NLA_HDRLEN+len(value)))
	b = binary.NativeEndian.AppendUint16(b, kind)
	b = append(b, value...)
	return append(b, make([]byte, padding(len(value)))...)
}

// attribute returns the value of one of a payload's attributes, or nil.
func attribute(payload []byte, kind uint16) []byte {
	for len(payload) >= unix.NLA_HDRLEN {
		size := int(binary.NativeEndian.Uint16(payload))
		if size < unix.NLA_HDRLEN || size > len(payload) {
			break
		}
		if binary.NativeEndian.Uint16(payload[2:]) == kind {
			return payload[unix.NLA_HDRLEN:size]
		}
		payload = payload[min(size+padding(size), len(payload)):]
	}
	return nil
}

func padding(size int) int { return -size & (unix.NLA_ALIGNTO - 1) }
