package madtest

import "github.com/go-infiniband/ib/mad/mlx"

// libibmad has no fields of this class. The tests of vendstat hold the layouts
// to what the C tool reads and writes.
func init() {
	for _, value := range []codec{
		new(mlx.GeneralInfo), new(mlx.ConfigSpaceAccess), new(mlx.Record), new(mlx.CounterGroupInfo), new(mlx.ConfigCounterGroup),
		new(mlx.ExtendedGeneralInfo), new(mlx.SMPHardwareInfo), new(mlx.SMPFirmwareInfo), new(mlx.SMPCapabilities),
		new(mlx.ARInfo), new(mlx.PrivateLFTInfo),
	} {
		register(table{value: value, lacks: []string{"*"}})
	}
}
