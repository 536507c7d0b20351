package cked

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

func TestURLsAndCommandLinesPrintWithoutTheirSecrets(t *testing.T) {
	for _, c := range []struct {
		value fmt.Stringer
		want  string
	}{
		{URL("https://ana:hunter2@boot:80/a?b=hunter2#hunter2"), "https://boot:80/a"},
		{URL("https://hunter2/x@boot"), hidden},
		{URL("ana:hunter2@boot"), hidden},
		{CommandLine{"/bin/tool", "-P", "hunter2"}, "/bin/tool"},
		{CommandLine{"tool -P hunter2"}, "tool xxxxx"},
		{CommandLine{"PASSWORD=hunter2 tool"}, hidden},
		{CommandLine{}, ""},
	} {
		var out strings.Builder
		fmt.Fprintf(&out, "%v %[1]q %#[1]v", c.value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", c.value)
		if c.value.String() != c.want || strings.Contains(out.String(), "hunter2") {
			t.Errorf("got %s, want %q", &out, c.want)
		}
	}
}

func TestWhatAProgramRepeatsOfItsArgumentsIsHidden(t *testing.T) {
	for _, c := range []struct {
		line       CommandLine
		text, want string
	}{
		{CommandLine{"tool", "-P", "hunter2", "10.0.0.1"}, "tool -P hunter2 10.0.0.1", "tool -P xxxxx 10.0.0.1"},
		{CommandLine{"tool", "-Phunter2", "--key=opensesame", "ana:letmein"}, "hunter2, opensesame, letmein", "xxxxx, xxxxx, xxxxx"},
		{CommandLine{"tool", `a"b\c`}, `bad value "a\"b\\c"`, `bad value "xxxxx"`},
		{CommandLine{"tool", "on", "1"}, "on: no connection to 10.0.0.1", "xxxxx: no connection to 10.0.0.1"},
		{CommandLine{"tool", "pre_drain"}, "not ready for pre_drain", "not ready for pre_drain"},
		{CommandLine{"curl", "https://bmc/off?key=a%2Fbcdef"}, "no such key: a/bcdef", "no such key: xxxxx"},
		{CommandLine{"curl", "-H", "Authorization: Bearer abc123def"}, "abc123def has expired", "xxxxx has expired"},
		{CommandLine{"sh", "-c", "tool -P 'letmein' || echo not ready"}, "letmein: not ready", "xxxxx: not ready"},
	} {
		if got := c.line.Redact(c.text); got != c.want {
			t.Errorf("%q: got %q, want %q", []string(c.line), got, c.want)
		}
	}
}

func TestWhatAServerRepeatsOfItsURLIsHidden(t *testing.T) {
	got := URL("http://ana:hunter2@boot/?key=a%2Fbcdef").Redact(`Get "https://bob@other/a?b=c": ana, hunter2, YW5hOmh1bnRlcjI= and a/bcdef`)
	if want := `Get "https://other/a": xxxxx, xxxxx, xxxxx and xxxxx`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
