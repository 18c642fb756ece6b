package cli

import (
	"context"

	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/mad/ping"
)

// OUI defines -o, the vendor id of ibping and ibsysstat. It is zero unless given.
func (a *App) OUI() *uint32 {
	oui := new(uint32)
	a.Flags.FuncP("oui", "o", "use this vendor `id`, not OpenIB's 0x1405", positive(oui, 1<<24-1))
	return oui
}

// Serve is the -S of ibping and ibsysstat. It has listen answer for this host, says
// so, and closes the listener at Ctrl-C. Its error is that of a listener that
// stops before.
func (a *App) Serve(ctx context.Context, listen func(*mad.PortPair, mad.Handler) (*mad.Listener, error)) error {
	if err := a.Refuse("with -S", "count", "flood", "json", "Lid", "Guid", "sm_port", "pkey-idx", "timeout"); err != nil {
		return err
	}
	system, err := ping.LocalSystem()
	if err != nil {
		return err
	}
	pp, err := mad.Open(&a.Config)
	if err != nil {
		return err
	}
	defer pp.Close()
	l, err := listen(pp, system)
	if err != nil {
		return err
	}
	port := pp.Pair().GSI
	a.Warnf("serving on %v, LID %v", port, port.LID)
	select {
	case <-ctx.Done():
	case <-l.Done():
	}
	return l.Close()
}
