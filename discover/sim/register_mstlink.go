package sim

import (
	"github.com/go-infiniband/ib/internal/regmad"
	"github.com/go-infiniband/ib/mad/mlx/reg"
	"github.com/go-infiniband/ib/speed"
)

// fillForMstlink answers the registers that mstlink needs and package reg does
// not have, with the fields that it needs.
func (r *registerRead) fillForMstlink() {
	const idPPLM, idPPAOS, idMCIA = 0x5023, 0x5040, 0x9014
	d := r.data
	switch r.id {
	case idPTYS:
		answerPort(r, portIndex{number: d[1], plane: d[3] >> 4}, func(p *Port, _ *opaque) {
			var op reg.PDDROperation
			p.operation(&op)
			clear(d[4:])
			op.Cable.Encode(d[16:])
			op.Enabled.Encode(d[28:])
			op.Active.Encode(d[40:])
		})
	case idSLTP:
		answerPort(r, portIndex{number: d[1]}, func(p *Port, _ *opaque) {
			// The version tells the generation of the chip: 3 for HDR, up to 5 for XDR.
			fastest := max(p.leading().speeds().Supported().Speeds.Max(), speed.HDR)
			d[0] = d[0]&0xf0 | uint8(fastest-speed.HDR) + 3
		})
	case idPMAOS:
		const enabled, plugged, absent = 1, 1, 2
		d[2], d[3] = enabled, absent
		if r.at.node.hasModule(int(d[1]) + 1) {
			d[3] = plugged
		}
	case idPPLM, idPPAOS, idMCIA:
		// --show_fec, a port that is down and --cable each need one, and accept zeros.
	default:
		r.status = regmad.StatusNoRegister
	}
}
