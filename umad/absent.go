package umad

// A File names one value of a [Device] or a [Port] by its file in sysfs.
type File string

// The values of a [Device]. A [Port] repeats the first two.
const (
	FileNodeType        File = "node_type"
	FileNodeGUID        File = "node_guid"
	FileSystemImageGUID File = "sys_image_guid"
	FileDescription     File = "node_desc"
	FileFirmware        File = "fw_ver"
	FileModel           File = "hca_type"
	FileHardware        File = "hw_rev"
	FileBoardID         File = "board_id"
	FilePCI             File = "device/uevent" // the address, and whether the function is virtual
	FileNUMANode        File = "device/numa_node"
	FileNetDevices      File = "device/net"
	FilePorts           File = "ports"
)

// The values of a [Port].
const (
	FileGID            File = "gids/0" // and the GUID
	FileLinkLayer      File = "link_layer"
	FileState          File = "state"
	FilePhysState      File = "phys_state"
	FileLID            File = "lid"
	FileLMC            File = "lid_mask_count"
	FileSMLID          File = "sm_lid"
	FileSMSL           File = "sm_sl"
	FileCapabilityMask File = "cap_mask"
	FileRate           File = "rate"
)

// Absent tells which values of a [Device] or a [Port] are unknown, and why. The
// field of such a value is zero, and null in JSON. Absent is nil when every
// value is known.
//
// A value that the driver does not have is merely absent. One that could not be
// read, or made no sense, is also a [Hole] of the call that lists it.
type Absent map[File]error

func (a *Absent) add(f File, err error) {
	if *a == nil {
		*a = Absent{}
	}
	(*a)[f] = err
}
