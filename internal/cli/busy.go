package cli

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/text/phrase"
)

// busyEvery is how often the line of work that takes long is drawn. Shorter work shows none.
const busyEvery = 500 * time.Millisecond

// showBusy keeps a line about some work up to date on a terminal, until done wipes it.
func showBusy(s *session, line func() string) (done func()) {
	terminal := terminalOf(s.err)
	if terminal == nil || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	return redraw(terminal, time.Tick(busyEvery), line)
}

func redraw(terminal io.Writer, ticks <-chan time.Time, line func() string) (done func()) {
	stop := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		wipe := ""
		for {
			select {
			case <-ticks:
				wipe = "\r\x1b[K"
				fmt.Fprint(terminal, wipe, line())
			case <-stop:
				fmt.Fprint(terminal, wipe)
				return
			}
		}
	})
	return func() {
		close(stop)
		drawing.Wait()
	}
}

// wholeView reads all of the cluster, which takes most of a minute at Kubernetes' limits.
func wholeView(s *session) (*live.View, error) {
	done := showBusy(s, func() string {
		if nodes, pods, reading := s.kube.Progress(); reading {
			return "Reading the cluster: " + phrase.Count(nodes, "node") + " and " + phrase.Count(pods, "pod") + " so far"
		}
		return "Reading the cluster's webhooks and aggregated APIs"
	})
	defer done()
	return s.kube.View(s.ctx)
}
