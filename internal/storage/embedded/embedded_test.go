package embedded

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked/internal/config"
)

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shortDir stands in for t.TempDir, whose paths can be too long for a socket.
func shortDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "cked state")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func start(t *testing.T, dir string, log *slog.Logger) (*Etcd, *clientv3.Client) {
	t.Helper()
	e, err := Start(t.Context(), dir, log)
	must(t, err)
	c, err := config.Flags{File: os.DevNull, DataDir: dir}.Load()
	must(t, err)
	client, err := c.Client()
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return e, client
}

func TestOnlyItsOwnerCanReachIt(t *testing.T) {
	dir := shortDir(t)
	must(t, os.Chmod(dir, 0o777|os.ModeSticky))
	e, _ := start(t, dir, quiet)
	defer e.Stop()
	if len(e.etcd.Peers) != 0 || len(e.etcd.Clients) != 1 || e.etcd.Clients[0].Addr().String() != config.Socket(dir) {
		t.Errorf("it listens for peers on %v and for clients on %v, want only the socket", e.etcd.Peers, e.etcd.Clients)
	}
	info, err := os.Stat(dir)
	must(t, err)
	if info.Mode() != os.ModeDir|0o700 {
		t.Errorf("the data directory has mode %v", info.Mode())
	}
}

func TestAStartWaitsForAServerThatIsStopping(t *testing.T) {
	dir := shortDir(t)
	synctest.Test(t, func(t *testing.T) {
		old, err := announce(t.Context(), dir)
		must(t, err)
		time.AfterFunc(handover/2, old.release)
		next, err := announce(t.Context(), dir)
		must(t, err)
		next.release()
	})
}

func TestASecondStartIsRefusedAndHarmsNothing(t *testing.T) {
	dir := shortDir(t)
	e, client := start(t, dir, quiet)
	defer e.Stop()
	if _, err := Start(t.Context(), dir, quiet); !errors.Is(err, ErrInUse) {
		t.Errorf("got %v, want ErrInUse", err)
	}
	_, err := client.Put(t.Context(), "key", "value")
	must(t, err)
}

func TestDataOutlastsARestartOverAStaleSocket(t *testing.T) {
	dir := shortDir(t)
	e, client := start(t, dir, quiet)
	_, err := client.Put(t.Context(), "key", "value")
	must(t, err)
	e.Stop()

	stale, err := net.ListenUnix("unix", &net.UnixAddr{Name: config.Socket(dir)})
	must(t, err)
	stale.SetUnlinkOnClose(false)
	must(t, stale.Close())

	e, _ = start(t, dir, quiet)
	defer e.Stop()
	got, err := client.Get(t.Context(), "key")
	must(t, err)
	if len(got.Kvs) != 1 || string(got.Kvs[0].Value) != "value" {
		t.Errorf("read %v after the restart", got.Kvs)
	}
}

func TestAStopWithAnOpenWatchLogsNothing(t *testing.T) {
	var log bytes.Buffer
	e, client := start(t, shortDir(t), slog.New(slog.NewTextHandler(&log, nil)))
	if created := <-client.Watch(t.Context(), "key", clientv3.WithCreatedNotify()); !created.Created {
		t.Fatal(created.Err())
	}
	e.Stop()
	if log.Len() > 0 {
		t.Errorf("it logged:\n%s", &log)
	}
}

func TestAnInterruptedStartFreesTheDirectory(t *testing.T) {
	dir := shortDir(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	// The first start is cut short while it makes etcd's folder, and the second while it opens it.
	for _, which := range []string{"first", "later"} {
		e, err := Start(ctx, dir, quiet)
		if err == nil {
			e.Stop()
		}
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("the %s start was not interrupted: %v", which, err)
		}
		e, client := start(t, dir, quiet)
		_, err = client.Put(t.Context(), "key", "value")
		e.Stop()
		must(t, err)
	}
}

func TestAFirstStartThatWasKilledLeavesNothingInTheWay(t *testing.T) {
	dir := shortDir(t)
	wal := filepath.Join(dir, draftFolder, "member", "wal")
	must(t, os.MkdirAll(wal, 0o700))
	must(t, os.WriteFile(filepath.Join(wal, "0000000000000000-0000000000000000.wal"), []byte("cut short"), 0o600))
	e, client := start(t, dir, quiet)
	defer e.Stop()
	if _, err := os.Stat(filepath.Join(dir, draftFolder)); !os.IsNotExist(err) {
		t.Errorf("the draft is left: %v", err)
	}
	_, err := client.Put(t.Context(), "key", "value")
	must(t, err)
}

func TestUnfitDirectoriesAreRefused(t *testing.T) {
	dir := shortDir(t)
	file := filepath.Join(dir, "file")
	must(t, os.WriteFile(file, nil, 0o600))
	must(t, os.Chmod(dir, 0o777|os.ModeSticky))
	for path, want := range map[string]string{
		dir:  "shared with other users",
		file: "not a directory",
		filepath.Join(dir, strings.Repeat("x", 100)): "too long",
	} {
		if _, err := Start(t.Context(), path, quiet); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "--data-dir") {
			t.Errorf("%s: got %v, want %q and the remedy", path, err, want)
		}
	}
}

func TestAVisitorLeavesAnotherUsersFolderAlone(t *testing.T) {
	dir := "/usr"
	if os.Geteuid() == 0 {
		dir = shortDir(t)
		must(t, os.Chown(dir, 1, 1))
	}
	if _, err := Join(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "run this as that user") || Exists(dir) {
		t.Errorf("got %v", err)
	}
}
