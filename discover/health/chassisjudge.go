package health

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/internal/group"
	"github.com/go-infiniband/ib/internal/text"
	"github.com/go-infiniband/ib/mad/mlx"
)

func hasFirmware(r ChassisReading) bool { return r.Chassis.Firmware != mlx.Version{} }

// hasSensors reports whether a node has a sensor that can be held against a limit.
func hasSensors(r ChassisReading) bool {
	return len(r.Chassis.Fans) > 0 || slices.ContainsFunc(r.Chassis.Sensors, func(s mlx.Sensor) bool { return s.High > 0 })
}

func judgeSensors(readings []ChassisReading) (found []Finding) {
	for _, r := range readings {
		add := func(kind Kind, part mlx.Node) {
			if alarms := part.Alarms(); len(alarms) > 0 {
				found = append(found, Finding{Kind: kind, Node: r.Node, Alarms: alarms, Detail: joinAlarms(alarms)})
			}
		}
		add(TooHot, mlx.Node{Sensors: r.Chassis.Sensors})
		add(FanFault, mlx.Node{Fans: r.Chassis.Fans})
	}
	return found
}

// judgeFirmware returns a finding for each model and PSID that has several versions.
// It is placed at the first node that lacks the commonest.
func judgeFirmware(readings []ChassisReading) (found []Finding) {
	type board struct {
		device uint16
		psid   mlx.PSID
	}
	readings = slices.DeleteFunc(slices.Clone(readings), func(r ChassisReading) bool { return !hasFirmware(r) })
	for _, like := range group.By(readings, func(r ChassisReading) board { return board{r.Chassis.DeviceID, r.Chassis.PSID} }) {
		f := Finding{Kind: FirmwareDiffers}
		for _, same := range group.By(like, func(r ChassisReading) mlx.Version { return r.Chassis.Firmware }) {
			version := Firmware{Version: same[0].Chassis.Firmware, PSID: same[0].Chassis.PSID}
			for _, r := range same {
				version.Nodes = append(version.Nodes, r.Node)
			}
			f.Firmware = append(f.Firmware, version)
		}
		if len(f.Firmware) < 2 {
			continue
		}
		slices.SortFunc(f.Firmware, func(a, b Firmware) int {
			return cmp.Or(cmp.Compare(len(b.Nodes), len(a.Nodes)), newestFirst(a.Version, b.Version))
		})
		f.Node = f.Firmware[1].Nodes[0]
		versions := text.List(f.Firmware, func(v Firmware) string { return fmt.Sprintf("%v on %s", v.Version, plural(len(v.Nodes), "node")) })
		f.Detail = fmt.Sprintf("runs %v; PSID %v has %s", f.Firmware[1].Version, f.Firmware[0].PSID, versions)
		found = append(found, f)
	}
	return found
}

func newestFirst(a, b mlx.Version) int {
	return cmp.Or(cmp.Compare(b.Major, a.Major), cmp.Compare(b.Minor, a.Minor), cmp.Compare(b.SubMinor, a.SubMinor))
}
