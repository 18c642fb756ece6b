package mlx

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-infiniband/ib/internal/regmad"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
)

// Read reads the register whose index fields are set in r, and fills in the rest.
// After an error r is unchanged.
//
// It takes the first carrier that the node offers and that holds the register: a
// Get of [Class], a Set of [Class] up to 204 bytes, or an SMP up to 44. The Sets
// only ask, but an SMP without the port's M_Key counts as a violation. The keys of
// [Class] come from [mad.Config.ClassKeys].
//
// The error matches [errors.ErrUnsupported] if the node lacks the register or a
// carrier for it, and [mad.StatusInvalidValue] if it refuses the index.
//
// A register of your own is sent as it is, so give it no field that clears anything.
func (c *Client) Read(ctx context.Context, a Agent, r reg.Register) error {
	_, err := await(ctx, c, a.Addr, func(b Batch, done func(struct{}, error)) {
		b.Read(a, r, func(err error) { done(struct{}{}, err) })
	})
	return err
}

// Read queues what [Client.Read] does.
func (b Batch) Read(a Agent, r reg.Register, done func(error)) {
	x := &access{b: b, agent: a, register: r, spec: r.Spec(), done: done}
	err := x.check()
	switch {
	case err != nil:
		x.finish(err)
	case a.blocks:
		x.readBlock(0)
	default:
		x.readTLV(!a.class || x.spec.Size > regmad.MaxGMP, 0)
	}
}

// An access is a Read in progress.
type access struct {
	b        Batch
	agent    Agent
	register reg.Register
	spec     reg.Spec
	done     func(error)

	block regmad.Block
	data  []byte // of a register of several blocks: the request, then the reply
}

func (x *access) check() error {
	if s := x.spec; s.Size <= 0 || s.Size%4 != 0 || s.Used < 0 || s.Used > s.Size || s.Size > regmad.MaxBlocks*regmad.BlockSize {
		return fmt.Errorf("%w: a register has whole words, up to %d bytes", mad.ErrBadRequest, regmad.MaxBlocks*regmad.BlockSize)
	}
	if v, ok := x.register.(mad.Validator); ok {
		if err := v.Validate(); err != nil {
			return err
		}
	}
	return x.agent.check(x.spec.Size)
}

// readBlock reads the blocks from number on, as far as the fields reach.
func (x *access) readBlock(number int) {
	x.block = regmad.Block{Number: uint16(number)}
	whole := x.spec.Used <= regmad.BlockSize
	if whole {
		x.register.Encode(x.block.Data[:])
	} else {
		request := make([]byte, x.spec.Size)
		x.register.Encode(request)
		copy(x.block.Data[:], request)
	}
	x.b.Go(mad.Request{To: x.agent.Addr, Attr: &x.block, Modifier: uint32(x.spec.ID)}, func(err error) {
		switch {
		case isRefusal(err) && !errors.Is(err, regmad.BlockBadParameter):
			x.finish(errNoRegister)
		case err != nil:
			x.finish(err)
		case whole:
			x.register.Decode(x.block.Data[:])
			x.finish(nil)
		case len(x.data)+regmad.BlockSize < x.spec.Used:
			x.data = append(x.data, x.block.Data[:]...)
			x.readBlock(number + 1)
		default:
			x.register.Decode(append(x.data, x.block.Data[:]...))
			x.finish(nil)
		}
	})
}

// readTLV reads the register in one Set, after the node has been busy so often.
func (x *access) readTLV(smp bool, busy int) {
	const mostBusy = 10
	tlv := &regmad.TLV{SMP: smp, ID: x.spec.ID, Data: make([]byte, x.spec.Size)}
	x.register.Encode(tlv.Data)
	x.b.Go(mad.Request{To: x.agent.Addr, Method: mad.MethodSet, ReadOnly: true, Attr: tlv}, func(err error) {
		lacking := []regmad.Status{regmad.StatusNoRegister, regmad.StatusBadClass, regmad.StatusBadMethod, regmad.StatusSecondary}
		switch status := tlv.Status; {
		case isRefusal(err) && !smp && x.agent.smpRegisters && x.spec.Size <= regmad.MaxSMP:
			x.readTLV(true, 0) // no capability tells whether the class has this carrier
		case isRefusal(err):
			x.finish(errNoCarrier)
		case err != nil:
			x.finish(err)
		case status == 0:
			x.register.Decode(tlv.Data)
			x.finish(nil)
		case (status == regmad.StatusBusy || status == regmad.StatusAcknowledged) && busy < mostBusy:
			x.readTLV(smp, busy+1)
		case slices.Contains(lacking, status):
			x.finish(errNoRegister)
		case status == regmad.StatusBadParameter:
			x.finish(mad.StatusInvalidValue)
		default:
			x.finish(status)
		}
	})
}

func (x *access) finish(err error) {
	if err != nil {
		err = fmt.Errorf("register %s: %w", x.spec.Name, err)
	}
	x.done(err)
}
