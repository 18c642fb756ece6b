package topofile_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-infiniband/ib/discover"
	"github.com/go-infiniband/ib/discover/topofile"
	"github.com/go-infiniband/ib/mad"
)

const warning = "ibwarn: [4242] _do_madrpc: recv failed: Connection timed out\n"

// saved returns a clean file as people and their tools save it.
func saved(clean string) map[string]string {
	replace := func(from, to string) string { return strings.ReplaceAll(clean, from, to) }
	var interrupted strings.Builder
	for i := 0; i < len(clean); i += 37 {
		interrupted.WriteString(clean[i:min(i+37, len(clean))] + warning)
	}
	return map[string]string{
		"clean":            clean,
		"CRLF":             replace("\n", "\r\n"),
		"CR":               replace("\n", "\r"),
		"CR CR LF":         replace("\n", "\r\r\n"),
		"byte-order mark":  "\ufeff" + clean,
		"no last newline":  strings.TrimRight(clean, "\n"),
		"no blank lines":   replace("\n\n", "\n"),
		"double spaced":    replace("\n", "\n\n"),
		"indented":         "    " + replace("\n", "  \n    "),
		"tabs expanded":    replace("\t", "        "),
		"tabs deleted":     replace("\t", ""),
		"no-break spaces":  strings.NewReplacer("\t", "\u00a0", " ", "\u00a0").Replace(clean),
		"shell prompt":     "[root@head ~]# cat saved.txt\n" + clean + "[1] 4242\n[root@head ~]# exit\n",
		"terminal log":     "Script started on 2024-05-06 10:11:12+00:00 [TERM=\"xterm\"]\n\x1b]0;root@head\a\x1b[?2004h$ cat saved.txt\n\x1b[?2004l" + replace("\n", "\x1b[0m\r\n") + "Script done\n",
		"PuTTY log":        "=~=~=~=~=~= PuTTY log 2024.05.06 10:11:12 =~=~=~=~=~=\n" + clean,
		"code fence":       "```\n" + clean + "```\n",
		"standard error":   replace("\n", "\nsrc/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1,31 Attr 0x11:0) bad status 110; Connection timed out\n"),
		"errors in a line": interrupted.String(),
	}
}

// wantProblems checks that err names just the given lines, each with a reason
// that holds the given text.
func wantProblems(t *testing.T, err error, want map[int]string) {
	t.Helper()
	incomplete, ok := errors.AsType[*discover.PartialError](err)
	if !ok {
		t.Errorf("got error %v, want problems %v", err, want)
		return
	}
	reasons := map[int]string{}
	for _, h := range incomplete.Holes {
		p, _ := errors.AsType[topofile.Problem](h)
		if reasons[p.Line] += p.Reason + "\n"; want[p.Line] == "" {
			t.Errorf("unexpected hole: %v", h)
		}
	}
	for line, text := range want {
		if !strings.Contains(reasons[line], text) {
			t.Errorf("line %d: got reasons %q, want %q", line, reasons[line], text)
		}
	}
}

// checkResult holds a reader to its contract: a result comes with no error or
// a PartialError, and no result with one of the two sentinels.
func checkResult(t *testing.T, result bool, err error) {
	t.Helper()
	incomplete := errors.Is(err, mad.ErrPartial)
	refused := errors.Is(err, topofile.ErrFormat) || errors.Is(err, topofile.ErrTooLarge)
	if result != (err == nil || incomplete) || result == refused {
		t.Fatalf("result: %v, beside error %v", result, err)
	}
	if err != nil && strings.ContainsAny(err.Error(), "\x1b\r\x00") {
		t.Fatalf("the error is not safe to print: %q", err)
	}
}
