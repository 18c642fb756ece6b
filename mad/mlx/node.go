package mlx

import (
	"context"
	"fmt"
	"time"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// A Node is the inventory and the sensors of a device. Its texts are safe to print,
// and have no padding.
//
// It has no power supplies, since no open source describes their register.
type Node struct {
	DeviceID uint16
	Firmware Version
	PSID     PSID
	Uptime   time.Duration
	// These identify the system that holds the device. A direct route cannot read them.
	Product, Part, Serial, Revision string `json:",omitempty"`

	// Sensors leaves out the modules, whose temperature is in their [Link].
	Sensors []Sensor `json:",omitempty"`
	Fans    []Fan    `json:",omitempty"`

	// Lacks names the parts that could not be had, such as "temperatures". It never
	// names the fans, which most devices do not have.
	Lacks []string `json:",omitempty"`
}

// A Sensor is a thermometer. Number 0 is that of the chip.
type Sensor struct {
	Number uint8
	Name   string `json:",omitempty"`
	// Peak is the highest value since it was reset, and High the device's own
	// limit. Each is zero if the device does not say.
	Celsius, Peak, High float64
}

// A Fan is one tachometer.
type Fan struct {
	Number uint8
	// Low and High are the device's own limits, and zero if it does not say.
	RPM, Low, High int
	// TooSlow and TooFast are the device's own verdict.
	TooSlow, TooFast bool `json:",omitzero"`
}

// Alarms returns the temperatures and the speeds of fans that lie outside the
// device's limits, or that it says do.
func (n *Node) Alarms() (alarms []Alarm) {
	for _, s := range n.Sensors {
		if s.High > 0 && s.Celsius > s.High {
			alarms = append(alarms, Alarm{What: fmt.Sprint("temperature ", s.Number), Value: s.Celsius, Limit: s.High, Unit: "°C"})
		}
	}
	for _, f := range n.Fans {
		a := Alarm{What: fmt.Sprint("fan ", f.Number), Value: float64(f.RPM), Unit: "rpm"}
		switch {
		case f.TooSlow || f.RPM < f.Low:
			a.Limit, a.Low = float64(f.Low), true
		case f.TooFast || f.High > 0 && f.RPM > f.High:
			a.Limit = float64(f.High)
		default:
			continue
		}
		alarms = append(alarms, a)
	}
	return alarms
}

// Node reads a device's firmware, inventory, temperatures and fans. All but the
// inventory can be read by direct route, with no subnet manager.
func (c *Client) Node(ctx context.Context, a Agent) (Node, error) {
	return await(ctx, c, a.Addr, func(b Batch, done func(Node, error)) { b.Node(a, done) })
}

// Node queues what [Client.Node] does.
func (b Batch) Node(a Agent, done func(Node, error)) {
	b.generalInfo(a, func(info *GeneralInfo, err error) {
		if err != nil {
			done(Node{}, err)
			return
		}
		r := &nodeRead{sequence{b: b, agent: a}, Node{
			DeviceID: info.DeviceID, Firmware: info.Firmware(), PSID: info.PSID, Uptime: time.Duration(info.Uptime) * time.Second,
		}}
		r.readInventory()
		r.readSensors()
		r.readFans()
		r.run(func(err error) {
			if err != nil {
				done(Node{}, err)
				return
			}
			r.node.Lacks = r.lacks
			done(r.node, nil)
		})
	})
}

// generalInfo reads what a [Node] needs of the attribute, by SMP if it must.
func (b Batch) generalInfo(a Agent, done func(*GeneralInfo, error)) {
	switch {
	case a.class:
		info := new(GeneralInfo)
		b.Go(mad.Request{To: a.Addr, Attr: info}, func(err error) { done(info, err) })
		return
	case !a.smp:
		done(nil, a.check(0))
		return
	}
	hw, fw := new(SMPHardwareInfo), new(SMPFirmwareInfo)
	b.Go(mad.Request{To: a.Addr, Attr: hw, Modifier: SMPHardwareModifier}, func(err error) {
		if err != nil {
			done(nil, err)
			return
		}
		b.Go(mad.Request{To: a.Addr, Attr: fw, Modifier: SMPFirmwareModifier}, func(err error) {
			done(&GeneralInfo{
				DeviceID: hw.DeviceID, Uptime: hw.Uptime, ShortFirmware: fw.ShortVersion, LongFirmware: fw.Version, PSID: fw.PSID,
			}, err)
		})
	})
}

// A nodeRead is a call of Node in progress.
type nodeRead struct {
	sequence
	node Node
}

func (r *nodeRead) readInventory() {
	const part = "serial and part numbers"
	if !r.agent.class {
		r.lack(part)
		return
	}
	n, id := &r.node, new(reg.MSGI)
	r.read(part, id, func() {
		n.Product, n.Part, n.Serial, n.Revision = padded(id.Product[:]), padded(id.Part[:]), padded(id.Serial[:]), padded(id.Revision[:])
	})
}

func (r *nodeRead) readSensors() {
	const part = "temperatures"
	list := new(reg.MTCAP)
	r.read(part, list, func() {
		for i := range uint8(64) {
			if list.Sensors>>i&1 == 0 && (list.Sensors != 0 || i >= list.Count) {
				continue
			}
			t := &reg.MTMP{Sensor: uint16(i)}
			r.read(part, t, func() {
				r.node.Sensors = append(r.node.Sensors, Sensor{
					Number: i, Name: padded(t.Name[:]),
					Celsius: float64(t.Temperature) / 8, Peak: float64(t.Peak) / 8, High: float64(t.High) / 8,
				})
			})
		}
	})
}

func (r *nodeRead) readFans() {
	list, verdict := new(reg.MFCR), new(reg.FORE)
	r.try(list, func(error) {
		if list.Fans != 0 {
			r.read("alarms of fans", verdict, func() {})
		}
		for i := range uint8(16) {
			if list.Fans>>i&1 == 0 {
				continue
			}
			limits, speed := &reg.MFSL{Fan: i}, &reg.MFSM{Fan: i}
			r.read("limits of fans", limits, func() {})
			r.read("speeds of fans", speed, func() {
				r.node.Fans = append(r.node.Fans, Fan{
					Number: i, RPM: int(speed.RPM), Low: int(limits.MinRPM), High: int(limits.MaxRPM),
					TooSlow: verdict.TooSlow>>i&1 != 0, TooFast: verdict.TooFast>>i&1 != 0,
				})
			})
		}
	})
}
