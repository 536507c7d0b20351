package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTheLineOfLongWorkIsRedrawnAndThenWiped(t *testing.T) {
	for ticked, want := range map[int]string{0: "", 2: "\r\x1b[K1 read\r\x1b[K2 read\r\x1b[K"} {
		var terminal strings.Builder
		ticks, read := make(chan time.Time), 0
		done := redraw(&terminal, ticks, func() string {
			read++
			return fmt.Sprint(read, " read")
		})
		for range ticked {
			ticks <- time.Time{}
		}
		done()
		if terminal.String() != want {
			t.Errorf("after %d ticks the terminal got %q; want %q", ticked, terminal.String(), want)
		}
	}
}
