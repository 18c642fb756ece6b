// Package vendorclass is the worked example of docs/vendor-class.md: a made-up
// management class for thermal sensors, built on the public API alone.
package vendorclass

import (
	"context"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/bulk"
	"github.com/go-infiniband/ib/umad"
)

//go:generate go run github.com/go-infiniband/ib/internal/cmd/madgen

// Class is class 0x40, version 1, under a made-up OUI.
var Class = mad.VendorClass(0x40, 1, 0x123456)

// Sensor is the state of the sensor that the modifier selects.
//
//mad:attribute class=Class id=0x0010 size=8
type Sensor struct {
	Celsius uint8 `mad:"0,8"`
	Limit   uint8 `mad:"8,8"` // the only field that a Set changes
	Alarm   bool  `mad:"16,1"`
}

// StatusLimitTooHigh refuses a Set. The high byte of a status is the class's own.
const StatusLimitTooHigh mad.Status = 0x0100

// A Board answers for its sensors.
type Board struct{ Sensors []Sensor }

// ServeMAD gets one request at a time, so a Board needs no lock.
func (b *Board) ServeMAD(_ context.Context, q *mad.Query) (mad.Attribute, error) {
	var request Sensor
	if err := q.Decode(&request); err != nil {
		return nil, err // another attribute
	}
	if q.Modifier >= uint32(len(b.Sensors)) {
		return nil, mad.StatusInvalidValue
	}
	sensor := &b.Sensors[q.Modifier]
	switch {
	case q.Method == mad.MethodGet:
	case q.Method != mad.MethodSet:
		return nil, mad.StatusUnsupportedMethod
	case request.Limit > 110:
		return nil, StatusLimitTooHigh
	default:
		sensor.Limit = request.Limit
	}
	sensor.Alarm = sensor.Celsius > sensor.Limit
	return sensor, nil
}

// Read returns the state of one sensor.
func Read(ctx context.Context, pp *mad.PortPair, to mad.Addr, index uint32) (Sensor, error) {
	var sensor Sensor
	err := pp.Get(ctx, to, &sensor, index)
	return sensor, err
}

// SetLimit changes a sensor's limit, and returns its new state.
func SetLimit(ctx context.Context, pp *mad.PortPair, to mad.Addr, index uint32, limit uint8) (Sensor, error) {
	sensor := Sensor{Limit: limit}
	err := pp.Set(ctx, to, &sensor, index)
	return sensor, err
}

// ReadAll returns the first sensor of each port that answers, by port GUID. The
// error names the others, and matches mad.ErrPartial.
func ReadAll(ctx context.Context, pp *mad.PortPair, ports []umad.GUID) (map[umad.GUID]Sensor, error) {
	sensors := make([]Sensor, len(ports))
	jobs := make([]bulk.Job, len(ports))
	for i, guid := range ports {
		jobs[i] = bulk.Get(mad.ToGUID(guid), mad.Request{Attr: &sensors[i]})
	}
	err := bulk.Read(ctx, pp, jobs)

	read := map[umad.GUID]Sensor{}
	for i, guid := range ports {
		if jobs[i].Missed(0) == nil {
			read[guid] = sensors[i]
		}
	}
	return read, err
}

// Serve answers on a local port until ctx ends or the device fails.
func Serve(ctx context.Context, pp *mad.PortPair, board *Board) error {
	listener, err := pp.Listen(Class, board)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-listener.Done():
	}
	return listener.Close()
}
