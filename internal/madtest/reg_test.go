package madtest

import "github.com/go-infiniband/ib/mad/mlx/reg"

var registers = []reg.Register{
	new(reg.PPCNTStatistics), new(reg.PPCNTPhysical), new(reg.PPCNTRetransmission), new(reg.PPCNTHistogram), new(reg.PPCNTCounters),
	new(reg.PPHCR), new(reg.PDDROperation), new(reg.PDDRDiagnosis), new(reg.PDDRModule), new(reg.PDDRLinkDown),
	new(reg.PAOS), new(reg.PLIB), new(reg.PLLP), new(reg.PPCR), new(reg.PMLP),
	new(reg.MGIR), new(reg.MSGI), new(reg.MTCAP), new(reg.MTMP), new(reg.MFCR), new(reg.MFSM), new(reg.MFSL), new(reg.FORE),
}

// libibmad has no registers.
func init() {
	for _, r := range registers {
		register(table{value: r, lacks: []string{"*"}})
	}
	for _, part := range []codec{
		new(reg.PPCNT), new(reg.BER), new(reg.Bin), new(reg.PDDR), new(reg.Rates), new(reg.Lane), new(reg.Hardware), new(reg.Firmware),
	} {
		register(table{value: part, lacks: []string{"*"}})
	}
}
