package e2e

import (
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestStatusWorksAsSoonAsSystemdHearsThatTheServerHasStarted(t *testing.T) {
	w := newWorld(t)
	socket := filepath.Join(string(newDataDir(w)), "notify")
	systemd, err := net.ListenPacket("unixgram", socket)
	w.must(err)
	defer systemd.Close()

	cmd := w.command("cked", "--config", w.configFile, "--kubeconfig", w.kubeconfig, "--http=", "--dashboard=")
	cmd.Env = append(os.Environ(), "NOTIFY_SOCKET="+socket)
	w.start(cmd)

	// After a minute the server reports its start anyway.
	w.must(systemd.SetDeadline(time.Now().Add(55 * time.Second)))
	message := make([]byte, 64)
	n, _, err := systemd.ReadFrom(message)
	w.must(err)
	if got := string(message[:n]); got != "READY=1" {
		t.Errorf("systemd heard %q", got)
	}
	w.must(w.try("status").err())
}
