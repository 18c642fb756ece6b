package ibsim

import (
	"fmt"
	"io/fs"

	"github.com/go-infiniband/ib/internal/sysfs"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/speed"
	"github.com/go-infiniband/ib/umad"
)

const (
	deviceName = "ibsim0"
	umadName   = "umad0"
	pkeyCount  = payloadSize / 2
)

// newSysfs shows the attached port, whose state it asks of the server at each read.
func newSysfs(c *Client) (fs.FS, error) {
	var node mad.NodeInfo
	var port mad.PortInfo
	if err := c.read(ctlNodeInfo, &node); err != nil {
		return nil, err
	}
	if err := c.read(ctlPortInfo, &port); err != nil {
		return nil, err
	}
	vendor, err := c.ask(ctlVendor)
	if err != nil {
		return nil, err
	}
	number := port.LocalPortNum
	if node.NodeType == umad.NodeSwitch {
		number = 0
	}
	// ibsim's control socket gives the node GUID in place of a port GUID,
	// while its fabric numbers the ports' GUIDs from that of their node.
	guid := node.NodeGUID + umad.GUID(number)
	if c.spare.extended {
		guid = c.spare.portGUID
	}

	info := func() (info mad.PortInfo, err error) {
		err = c.read(ctlPortInfo, &info)
		return info, err
	}
	devices := []sysfs.Device{{
		Name: deviceName, Info: &node,
		Texts: map[umad.File]string{
			umad.FileModel:    "simulator",
			umad.FileBoardID:  "ibsim",
			umad.FileHardware: fmt.Sprintf("%x", native.Uint32(vendor[vendorRevision:])),
			umad.FileFirmware: fmt.Sprintf("%x", native.Uint64(vendor[vendorFirmware:])),
		},
		Ports: []sysfs.Port{{
			Number: number, Info: info,
			Rate: func() (speed.Rate, error) {
				port, err := info()
				return speed.Port{Info: &port}.Last(), err
			},
			GUIDs: 1, GUID: func(int) umad.GUID { return guid },
			PKeys: pkeyCount,
			PKey: func(i int) (umad.PKey, error) {
				table, err := c.ask(ctlPKeys)
				return umad.PKey(be.Uint16(table[2*i:])), err
			},
		}},
	}}
	return sysfs.New(func() []sysfs.Device { return devices }), nil
}

// read gets an attribute of the attached port without sending a MAD.
func (c *Client) read(kind controlKind, attr mad.Attribute) error {
	data, err := c.ask(kind)
	attr.Decode(data[:])
	return err
}
