package sim

import (
	"cmp"
	"strconv"

	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// This file has the registers that describe a node. Each function reports whether
// the request's index is valid.

const (
	fanCount          = 6
	firstModuleSensor = 64
	degree            = 8 // in the unit of MTMP
)

// generalInfo agrees with the node's sysfs.
func (n *Node) generalInfo(v *reg.MGIR) bool {
	v.Hardware = reg.Hardware{Revision: uint16(n.info.Revision), DeviceID: n.info.DeviceID, HardwareID: n.chip().id, Uptime: uptimeSeconds}
	version, psid := n.firmware()
	v.Firmware = reg.Firmware{Version: [3]uint32{version.Major, version.Minor, version.SubMinor}, PSID: psid, Year: 0x2000, Month: 1, Day: 1}
	return true
}

func (n *Node) systemInfo(v *reg.MSGI) bool {
	part, product := "SIM-ADAPTER", "Simulated adapter"
	if n.sw != nil {
		part, product = "SIM-SWITCH", "Simulated switch"
	}
	*v = reg.MSGI{}
	copy(v.Serial[:], serial(cmp.Or(n.info.SystemImageGUID, n.info.NodeGUID)))
	copy(v.Part[:], part)
	copy(v.Revision[:], "A1")
	copy(v.Product[:], product)
	return true
}

// sensors gives every node one on its chip, and a switch one in the air too.
func (n *Node) sensors(v *reg.MTCAP) bool {
	*v = reg.MTCAP{Count: 1, Sensors: 0b1}
	if n.sw != nil {
		*v = reg.MTCAP{Count: 2, Sensors: 0b11}
	}
	return true
}

func (n *Node) temperature(v *reg.MTMP) bool {
	var name string
	var now, high int16
	switch cage := int(v.Sensor) - firstModuleSensor + 1; {
	case v.Sensor == 0:
		name, now, high = "asic", 50+int16(n.ports[0].scatter(0)%10), 105
	case v.Sensor == 1 && n.sw != nil:
		name, now, high = "ambient", 28, 70
	case n.hasModule(cage):
		name, now, high = "cage"+strconv.Itoa(cage), moduleCelsius(cage), 80
	default:
		return false
	}
	for _, sensor := range n.vendor().sensors {
		if uint16(sensor.Number) == v.Sensor {
			now = int16(sensor.Celsius)
		}
	}
	*v = reg.MTMP{Sensor: v.Sensor, Temperature: now * degree, Peak: (now + 3) * degree, High: high * degree, Low: (high - 10) * degree}
	copy(v.Name[:], name)
	return true
}

// fans numbers the tachometers from 1.
func fans(v *reg.MFCR) bool {
	v.Fans = (1<<fanCount - 1) << 1
	return true
}

func fanSpeed(v *reg.MFSM) bool {
	v.RPM = 9000 + 50*uint16(v.Fan)
	return v.Fan >= 1 && v.Fan <= fanCount
}

func fanLimits(v *reg.MFSL) bool {
	v.MinRPM, v.MaxRPM = 4000, 25000
	return v.Fan >= 1 && v.Fan <= fanCount
}

func fanFaults(v *reg.FORE) bool {
	*v = reg.FORE{}
	return true
}
