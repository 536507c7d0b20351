package clusterfile

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestACommandInOneStringIsRefusedOnlyInANewFile(t *testing.T) {
	installed := filepath.Join(t.TempDir(), "power off")
	if err := os.WriteFile(installed, nil, 0o700); err != nil {
		t.Fatal(err)
	}
	for program, valid := range map[string]bool{
		"/opt/My Tools/off":         true,
		installed:                   true,
		"tool off":                  false,
		"/bin/tool\toff":            false,
		"/bin/sh /opt/off":          false,
		"/bin/sh ./off":             false,
		"/bin/tool -P a/b":          false,
		"/bin/curl https://bmc/off": false,
	} {
		text := fmt.Appendf(nil, `{"provider": {"command": [%q]}}`, program)
		if _, err := Parse("f", text); (err == nil) != valid {
			t.Errorf("%q: got %v", program, err)
		}
		stored, err := Decode(nil, text)
		if err != nil || stored.Provider.Command[0] != program {
			t.Fatalf("%q does not open: %v", program, err)
		}
		// A stored template is stored again with each generation.
		if _, _, err := Encode(stored); err != nil {
			t.Error(err)
		}
	}
}
