package phrase

import (
	"strings"
	"testing"
)

func TestWording(t *testing.T) {
	list := func(names string) string { return List(strings.Fields(names)) }
	long := strings.Repeat("a", 999)
	for _, c := range [][2]string{
		{Count(0, "pod"), "0 pods"},
		{Count(1, "entry"), "1 entry"},
		{Count(2, "entry"), "2 entries"},
		{Count(2, "key"), "2 keys"},
		{list(""), ""},
		{list("a"), "a"},
		{list("a b"), "a and b"},
		{list("a b c d"), "a, b, c and d"},
		{list("a b c d e"), "a, b, c and 2 more"},
		{Clip("caf\xe9"), "caf?"},
		{Clip(long + "b"), long + "b"},
		{Clip(long + "é"), long + "?..."},
	} {
		if got, want := c[0], c[1]; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
