package smp

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/go-infiniband/ib/mad"
)

// Update reads an attribute, lets edit change it, writes it back, and returns
// what the node then holds. If edit fails, or leaves a value that does not fit
// its field, nothing is written. For a PortInfo use [Client.UpdatePort].
//
// Bits that T does not model are written as they were read. If T has a method
// ClearCommands, it is called before edit, so that fields which act when written
// back, such as a port's state, mean "no change" unless edit sets them.
//
// The write goes only to the node that was read, and is sent once. If its reply
// is lost, the attribute is read back, and unless that shows the change, the
// error matches [mad.ErrOutcomeUnknown]. The steps are not atomic: a subnet
// manager can write between them.
func Update[T any, P AttributeOf[T]](ctx context.Context, c *Client, to mad.Addr, modifier uint32,
	edit func(P) error,
) (T, error) {
	var value, none T
	to, node, err := c.identify(ctx, to, 0)
	if err != nil {
		return none, err
	}
	d, err := c.readDraft(ctx, pinned(to, node.PortGUID), P(&value), modifier)
	if err != nil {
		return none, err
	}
	d.clearCommands()
	if err := edit(&value); err != nil {
		return none, err
	}
	if err := c.write(ctx, d, modifier); err != nil {
		return none, err
	}
	return value, nil
}

// A draft is an attribute that was read in order to be changed.
type draft struct {
	to       mad.Addr
	attr     mad.Attribute
	modifier uint32
	read     []byte // as the node gave it
	neutral  []byte // the same without commands: writing it would change nothing
}

func (c *Client) readDraft(ctx context.Context, to mad.Addr, attr mad.Attribute, modifier uint32) (*draft, error) {
	raw := &mad.Raw{Attr: attr.Spec()}
	if err := c.pp.Get(ctx, to, raw, modifier); err != nil {
		return nil, err
	}
	attr.Decode(raw.Data)
	return &draft{to: to, attr: attr, modifier: modifier, read: raw.Data}, nil
}

// clearCommands readies d.attr for editing.
func (d *draft) clearCommands() {
	if commands, ok := d.attr.(interface{ ClearCommands() }); ok {
		commands.ClearCommands()
	}
	d.neutral = slices.Clone(d.read)
	d.attr.Encode(d.neutral)
}

func (d *draft) validate() error {
	if v, ok := d.attr.(mad.Validator); ok {
		return v.Validate()
	}
	return nil
}

// write sends d.attr over the bytes that were read, and leaves in it what the
// node then holds.
func (c *Client) write(ctx context.Context, d *draft, modifier uint32) error {
	if err := d.validate(); err != nil {
		return err
	}
	sent := slices.Clone(d.read)
	d.attr.Encode(sent)
	raw := &mad.Raw{Attr: d.attr.Spec(), Data: sent}
	err := c.pp.Set(ctx, d.to, raw, modifier)
	if errors.Is(err, mad.ErrOutcomeUnknown) {
		raw.Data = nil
		if c.readBack(ctx, d, raw) && d.shows(sent, raw.Data) {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	d.attr.Decode(raw.Data)
	return nil
}

// readBack reports whether it could read the attribute again, from the same node.
func (c *Client) readBack(ctx context.Context, d *draft, into *mad.Raw) bool {
	if err := c.pp.Get(ctx, d.to, into, d.modifier); err != nil {
		return false
	}
	_, err := c.pp.Confirm(ctx, mad.ClassSubn, d.to)
	return err == nil
}

// shows reports whether the attribute, as it is now, has every change that was sent.
func (d *draft) shows(sent, now []byte) bool {
	switch d.attr.(type) {
	case *mad.PortInfo:
		now = enabledAsPolling(d.read, now)
	case *mad.SwitchInfo:
		now = clearedAsSet(now)
	}
	described, ok := d.attr.(interface{ Layout() []mad.Field })
	if !ok {
		return bytes.Equal(sent, now)
	}
	for _, f := range described.Layout() {
		for i := range max(f.Count, 1) {
			at := f.Offset + i*f.Width
			if !sameBits(sent, d.neutral, at, f.Width) && !sameBits(sent, now, at, f.Width) {
				return false
			}
		}
	}
	return true
}

// clearedAsSet returns a SwitchInfo with the opposite PortStateChange, since a Set
// of true shows as false.
func clearedAsSet(now []byte) []byte {
	var info mad.SwitchInfo
	info.Decode(now)
	info.PortStateChange = !info.PortStateChange
	now = slices.Clone(now)
	info.Encode(now)
	return now
}

// sameBits compares the width bits from bit offset on.
func sameBits(a, b []byte, offset, width int) bool {
	for bit := offset; bit < offset+width; bit++ {
		if (a[bit/8]^b[bit/8])&(0x80>>(bit%8)) != 0 {
			return false
		}
	}
	return true
}
