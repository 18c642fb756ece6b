package cli_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/examples/internal/cli"
	"github.com/go-infiniband/ib/examples/internal/cli/clitest"
)

// takesAll has every common flag, an operation, a target and a number.
func takesAll(_ context.Context, app *cli.App) error {
	args, err := app.Parse(cli.Usage{Max: 3, Common: ^cli.Common(0)})
	if err != nil || len(args) < 3 {
		return err
	}
	if _, err := cli.Operation(args[0], "query Q"); err != nil {
		return err
	}
	if err := app.CheckTarget(args[1]); err != nil {
		return err
	}
	_, err = cli.Number[uint8]("port", args[2])
	return err
}

func TestNoErrorRepeatsAMisplacedKey(t *testing.T) {
	refused := func(line string, forms ...string) {
		t.Helper()
		got := clitest.Run(t, takesAll, "tool --sim ndr "+line)
		for _, form := range forms {
			if got.Stderr == "" || strings.Contains(got.Stderr, form) {
				t.Errorf("%s: got %q", line, got.Stderr)
			}
		}
	}
	for _, key := range []string{"0x5ec2e7ba5eba11", "0x5ec2e7ba5eba1z", "26672998877665544"} {
		for _, line := range []string{
			"-Y KEY", "-YKEY", "--pkey-idx=KEY", "-P KEY", "-t KEY", "-s KEY", "--routing KEY", "--json=KEY", "--debug=KEYz",
			"--mkey=KEY", "--mkeyKEY", "--m_key:KEY", "---m_key=KEY", "---KEY", "-mkey=KEY",
			"mkey=KEY 1 1", "KEY 1 1", "query KEY 1", "query mkey=KEY 1", "-D query KEY 1", "query 1 KEY",
		} {
			refused(strings.ReplaceAll(line, "KEY", key), key[4:12])
		}
		for _, line := range []string{"mkey=KEY", "m_key KEY", "m_key:KEY=1", "KEY=m_key", "Port=KEY", "timeout=KEY", "m_key=KEY!"} {
			name := filepath.Join(t.TempDir(), "conf")
			if err := os.WriteFile(name, []byte(strings.ReplaceAll(line, "KEY", key)), 0o600); err != nil {
				t.Fatal(err)
			}
			refused("-z "+name, key[4:12])
		}
	}
	// A short key can be a valid number for another flag.
	refused("-Y 0x1234", "1234", "4660")
	refused("mkey=4660 1 1", "4660")
}

func TestErrorsRepeatOtherWords(t *testing.T) {
	clitest.Expect(t, clitest.Run(t, takesAll, "tool --sim ndr quarry 1 1"), cli.ExitUsage, `"quarry"`)
	clitest.Expect(t, clitest.Run(t, takesAll, "tool --sim ndr query 70000 1"), cli.ExitUsage, `"70000"`)
	clitest.Expect(t, clitest.Run(t, takesAll, "tool --sim ndr -P 300"), cli.ExitUsage, "-P, --Port: want a number from 0 to 255")
}
