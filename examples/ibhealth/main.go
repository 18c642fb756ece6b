// Ibhealth says what is wrong with a fabric, the worst first, and what it could not
// check. It changes nothing. It exits with 1 if it finds errors or warnings, and with
// 3 if part of the fabric could not be read.
//
//	ibhealth --sim demo
//	ibhealth --expect cabling.csv
//	ibhealth --json >monday.json; ibhealth --since monday.json
//	ibhealth --load-cache ibdiagnet2.db_csv
package main

import (
	"context"
	"errors"
	"io"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/health"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/mad"
	"github.com/go-infiniband/ib/smp"
)

func main() { cli.Main(run) }

func run(ctx context.Context, app *cli.App) error {
	o, err := parse(app)
	if err != nil {
		return err
	}
	var evidence *health.Evidence
	if o.file != "" {
		evidence, err = cli.ReadFile(o.file, topofile.ReadEvidence)
	} else {
		evidence, err = gather(ctx, app, o)
	}
	if evidence == nil {
		return err // beside evidence it only names holes, which the report has too
	}

	report := evidence.Judge(&o.CheckOptions)
	err = app.Print(report, func(w io.Writer) { newPrinter(app, report, o).print(w) })
	if len(report.Faults()) > 0 {
		err = errors.Join(err, cli.ErrFindings)
	}
	return errors.Join(err, cli.Partial(report.Err()))
}

// gather scans the fabric, and reads the rest of what the check needs.
func gather(ctx context.Context, app *cli.App, o *options) (*health.Evidence, error) {
	app.Config.NeedSMI = true
	pp, err := mad.Open(&app.Config)
	if err != nil {
		return nil, err
	}
	defer pp.Close()
	c := smp.New(pp)

	fabric, err := app.WithDoubts(discover.Scan(ctx, c, &discover.Options{Progress: app.ScanProgress}))
	if fabric == nil {
		return nil, err
	}
	if !o.skipSL && (!o.SkipCounters || !o.SkipPhysical) && fabric.Len() > 1 {
		o.SLs = app.ServiceLevels(ctx, pp)
	}
	o.Progress = func(done, total int) { app.Progress("read %d of %d", done, total) }
	return health.Gather(ctx, c, fabric, &o.CheckOptions), nil
}
