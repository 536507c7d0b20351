package bounded

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestAnInputIsReadWholeUpToItsLimit(t *testing.T) {
	fits := strings.Repeat("0123456789abcdef", 1<<16)
	for text, want := range map[string]string{"": "<nil>", fits: "<nil>", fits + "x": "larger than the limit of 1 MiB"} {
		path := filepath.Join(t.TempDir(), "f")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		check := func(data []byte, err error) {
			t.Helper()
			if !strings.HasSuffix(fmt.Sprint(err), want) || err == nil && string(data) != text {
				t.Errorf("of %d bytes: got %d and %v, want %s", len(text), len(data), err, want)
			}
		}
		check(Config.ReadFile(path))
		check(Config.ReadAll(iotest.HalfReader(strings.NewReader(text))))
	}
	if _, err := Config.ReadAll(iotest.ErrReader(io.ErrUnexpectedEOF)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a reply that was cut short: got %v", err)
	}
}

func TestValuesAndItemsAreCountedBeforeDecoding(t *testing.T) {
	few := Limit{MiB: 1, Values: 4}
	list := func(items int) string { return "[" + strings.Repeat("0,", items-1) + "0]" }
	for i, c := range []struct {
		check    func([]byte) error
		text     string
		exceeded bool
	}{
		{few.CheckJSON, `[1,2,3,"a,\",[{,,\\"]`, false},
		{few.CheckJSON, `["\\",2,3,4,5]`, true},
		{Reply.CheckJSON, "[" + list(MaxItems) + "," + list(MaxItems) + "]", false},
		{Reply.CheckJSON, list(MaxItems + 1), true},
		{few.CheckYAML, "a-b: http://c\n\n\nd: e\n", false},
		{few.CheckYAML, "a: b\nc: d\ne:", true},
		{few.CheckYAML, "[a,b,c,d,e]", true},
		{Document.CheckYAML, strings.Repeat("a:\n"+strings.Repeat("- b\n", MaxItems), 2), false},
		{Document.CheckYAML, strings.Repeat("- a:\n  - b\n", MaxItems+1), true},
	} {
		if err := c.check([]byte(c.text)); Exceeded(err) != c.exceeded {
			t.Errorf("case %d, %.40q: got %v", i, c.text, err)
		}
	}
}

func TestOnlyTheProblemsThatAreShownAreWorded(t *testing.T) {
	problems, worded := Problems{Shown: 2, Source: "f"}, 0
	for range 5 {
		problems.Add(nil)
		problems.AddLazily(func() error {
			worded++
			return fmt.Errorf("problem %d", worded)
		})
	}
	if got := problems.Err().Error(); got != "problem 1\nproblem 2\nf: and 3 more problems" || worded != 2 {
		t.Errorf("got %q, with %d worded", got, worded)
	}
}

func TestTheManualStatesEachLimit(t *testing.T) {
	page, err := os.ReadFile("../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	for input, l := range map[string]Limit{
		"--config": Config, "token_file": Credential, "kubeconfig": Kubeconfig, "cluster.yml": Document, "Prometheus": Reply,
		"kubectl get nodes": NodeObjects, "compressed": StoredValue, "state import": Backup,
	} {
		want, found := fmt.Sprintf("| %d MiB | %d |", l.MiB, l.Values), false
		for row := range strings.Lines(strings.NewReplacer(",", "", "| |", "| 0 |").Replace(string(page))) {
			found = found || strings.Contains(row, input) && strings.Contains(row, want)
		}
		if !found {
			t.Errorf("no row for %s has %q", input, want)
		}
	}
}
