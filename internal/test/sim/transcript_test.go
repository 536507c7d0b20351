package sim

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the transcripts with what their commands now lead to")

// TestTranscripts pins down runs that seeds reach too seldom. In a transcript, "$" starts a command
// and "#" a comment; every other line is what follows from the command above it.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("there are no transcripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			trace, err := playIn(t, following(string(want)), nil, operators)
			switch got := strings.Join(trace, "\n") + "\n"; {
			case err != nil:
				t.Errorf("%v\n%s", err, got)
			case *update:
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Error(err)
				}
			case got != string(want):
				t.Errorf("%s now goes like this; if that is right, run the test with -update\n%s", path, got)
			}
		})
	}
}

func following(transcript string) scenario {
	return func(w *world) {
		for line := range strings.SplitSeq(transcript, "\n") {
			command, isCommand := strings.CutPrefix(line, "$ ")
			if isCommand || strings.HasPrefix(line, "#") {
				w.printf("%s", line)
			}
			if isCommand {
				w.do(command)
			}
		}
	}
}
