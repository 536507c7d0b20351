package phrase

import "testing"

func TestPlain(t *testing.T) {
	for output, want := range map[string]string{
		"\x1b[1;31mfailed\x1b(B\x1b[m: `ceph -s`\x1b[K\r\n": "failed: `ceph -s`\r\n",
		"\x1b]8;;file:///log\x1b\\log\x1b]8;;\a\tü\a\x00":   "log\tü",
		"[31m stays, and a lone escape goes\x1b":            "[31m stays, and a lone escape goes",
	} {
		if got := Plain(output); got != want {
			t.Errorf("%q became %q, want %q", output, got, want)
		}
	}
}
