package mlx

import (
	"fmt"
	"math"
	"slices"

	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// A Module is a transceiver, or one end of a cable. Its texts are safe to print,
// and have no padding.
type Module struct {
	Vendor, Part, Serial string
	Revision             string  `json:",omitempty"`
	Firmware             Version `json:",omitzero"`
	Type                 ModuleType
	// Form names the plug, such as "OSFP".
	Form string
	// Meters is the length of the cable, and Nanometers the wavelength. Each is
	// zero if the module does not say.
	Meters     float64 `json:",omitzero"`
	Nanometers int     `json:",omitzero"`

	Celsius Gauge `json:",omitzero"`
	Volts   Gauge `json:",omitzero"`
	// Lanes holds the module's numbers, from 0, of the lanes that the port uses. The
	// light that is received and sent, and the lasers' bias, have a value for each.
	// No light at all is −40 dBm.
	Lanes         []int `json:",omitempty"`
	RxDBm         Gauge `json:",omitzero"`
	TxDBm         Gauge `json:",omitzero"`
	BiasMilliamps Gauge `json:",omitzero"`
}

// A ModuleType says what kind of cable a module is or takes.
type ModuleType string

// The types of module.
const (
	UnknownModule ModuleType = "unknown"
	ActiveCable   ModuleType = "active cable"
	Transceiver   ModuleType = "transceiver"
	CopperCable   ModuleType = "copper cable"
	CoPackaged    ModuleType = "co-packaged optics"
)

// A Gauge is a quantity that a module measures.
type Gauge struct {
	// Values is empty if the module does not measure it.
	Values []float64
	// Low and High are the module's own alarm limits. They are equal if it has none.
	Low, High float64
}

// IsZero reports whether g has neither values nor limits.
func (g Gauge) IsZero() bool { return len(g.Values) == 0 && g.Low == 0 && g.High == 0 }

// An Alarm is a measured value beyond the device's own limit.
type Alarm struct {
	// What names the quantity, such as "receive power of lane 2".
	What         string
	Value, Limit float64
	Unit         string
	// Low is set if the value is too low, and not too high.
	Low bool
}

// String returns a form such as "temperature is too high: 81 °C, with a limit of 75".
func (a Alarm) String() string {
	side := "high"
	if a.Low {
		side = "low"
	}
	return fmt.Sprintf("%s is too %s: %.5g %s, with a limit of %.5g", a.What, side, a.Value, a.Unit, a.Limit)
}

// Alarms returns the values that lie outside the module's limits. A lane is named
// by its place in Lanes. m may be nil.
func (m *Module) Alarms() []Alarm {
	if m == nil {
		return nil
	}
	return slices.Concat(
		m.Celsius.alarms("temperature", "°C"), m.Volts.alarms("voltage", "V"),
		m.RxDBm.alarms("receive power", "dBm"), m.TxDBm.alarms("transmit power", "dBm"), m.BiasMilliamps.alarms("bias", "mA"))
}

func (g Gauge) alarms(what, unit string) (alarms []Alarm) {
	for lane, v := range g.Values {
		if g.Low >= g.High || g.Low <= v && v <= g.High {
			continue
		}
		a := Alarm{What: what, Value: v, Limit: min(max(v, g.Low), g.High), Unit: unit, Low: v < g.Low}
		if len(g.Values) > 1 {
			a.What = fmt.Sprintf("%s of lane %d", what, lane)
		}
		alarms = append(alarms, a)
	}
	return alarms
}

// The values of the module page that need names.
const (
	unitMicrowatts = 1
	typeUnplugged  = 4
	firstCMISForm  = 5
)

// The bits of reg.PDDRModule.Monitors.
const (
	hasTemperature = 1 << iota
	hasVoltage
	hasTxPower
	hasRxPower
	hasBias
)

// newModule converts all of the page that does not go by lane. It returns nil for
// an empty cage.
func newModule(r *reg.PDDRModule) *Module {
	m := &Module{
		Vendor: padded(r.Vendor[:]), Part: padded(r.Part[:]), Serial: padded(r.Serial[:]), Revision: padded(r.Revision[:]),
		Firmware: Version{r.Firmware >> 24, r.Firmware >> 16 & 0xff, r.Firmware & 0xffff},
		Type:     moduleType(r.Type), Form: formName(r.Form), Meters: float64(r.Length),
	}
	if r.Type == typeUnplugged || r.Type == 0 && m.Vendor+m.Part+m.Serial == "" {
		return nil
	}
	if r.Form >= firstCMISForm {
		m.Meters = float64(r.Length&0x3f) * math.Pow10(int(r.Length>>6)) / 10
	}
	if m.Type != CopperCable { // which has its attenuation there
		m.Nanometers = int(r.Wavelength)
	}
	has := monitors(r)
	if has&hasTemperature != 0 {
		m.Celsius = gauge(func(v int16) float64 { return float64(v) / 256 }, r.TemperatureLow, r.TemperatureHigh, r.Temperature)
	}
	if has&hasVoltage != 0 {
		m.Volts = gauge(func(v uint16) float64 { return float64(v) / 1e4 }, r.VoltageLow, r.VoltageHigh, r.Voltage)
	}
	return m
}

// setLanes converts the values of the given lanes, which must be below 8. The page
// has those of the whole module, which several ports may share.
func (m *Module) setLanes(r *reg.PDDRModule, lanes []int) {
	has := monitors(r)
	byLane := func(bit uint8, convert func(uint16) float64, low, high uint16, all *[8]uint16) Gauge {
		if has&bit == 0 {
			return Gauge{}
		}
		values := make([]uint16, 0, len(all))
		for _, lane := range lanes {
			values = append(values, all[lane])
		}
		return gauge(convert, low, high, values...)
	}
	dBm, milliamps := powerUnit(r), func(v uint16) float64 { return float64(uint32(v)<<r.BiasScale) / 500 }
	m.Lanes = lanes
	m.RxDBm = byLane(hasRxPower, dBm, r.RxPowerLow, r.RxPowerHigh, &r.RxPower)
	m.TxDBm = byLane(hasTxPower, dBm, r.TxPowerLow, r.TxPowerHigh, &r.TxPower)
	m.BiasMilliamps = byLane(hasBias, milliamps, r.BiasLow, r.BiasHigh, &r.Bias)
}

// monitors returns what a module measures. Where the firmware does not say, that
// is whatever is not zero, and the received light if it has a limit, since it may be dark.
func monitors(r *reg.PDDRModule) (has uint8) {
	if r.Monitors != 0 {
		return r.Monitors
	}
	for bit, v := range [...]uint16{
		uint16(r.Temperature), r.Voltage,
		slices.Max(r.TxPower[:]), slices.Max(r.RxPower[:]) | r.RxPowerHigh, slices.Max(r.Bias[:]),
	} {
		if v != 0 {
			has |= 1 << bit
		}
	}
	return has
}

// powerUnit returns the function that turns the page's powers into dBm. Old firmware
// gives whole dBm although it was asked for µW. The size of the numbers tells: no
// module reaches 40 dBm, and each has a limit or sends light above 40 µW.
func powerUnit(r *reg.PDDRModule) func(uint16) float64 {
	const dark = -40
	isMicrowatts := func(v uint16) bool { return int16(v) > -dark || int16(v) < 2*dark }
	if !isMicrowatts(r.RxPowerHigh) && !isMicrowatts(r.TxPowerHigh) &&
		!slices.ContainsFunc(r.TxPower[:], isMicrowatts) && !slices.ContainsFunc(r.RxPower[:], isMicrowatts) {
		return func(v uint16) float64 { return float64(int16(v)) }
	}
	return func(v uint16) float64 { return max(math.Round(1000*math.Log10(float64(v)/1000))/100, dark) }
}

func gauge[T int16 | uint16](convert func(T) float64, low, high T, values ...T) Gauge {
	g := Gauge{Values: make([]float64, len(values))}
	if low != high {
		g.Low, g.High = convert(low), convert(high)
	}
	for i, v := range values {
		g.Values[i] = convert(v)
	}
	return g
}
