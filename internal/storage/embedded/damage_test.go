package embedded

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

func TestADamagedFolderGetsOneLineWithItsRemedy(t *testing.T) {
	whole := shortDir(t)
	e, client := start(t, whole, quiet)
	for i := range 40 {
		_, err := client.Put(t.Context(), fmt.Sprint("key", i), strings.Repeat("value", 1000))
		must(t, err)
	}
	e.Stop()
	const db, segment = "snap/db", "wal/0000000000000000-0000000000000000.wal"
	// The zeros that etcd has reserved would only be slow to copy.
	must(t, os.Truncate(filepath.Join(whole, etcdFolder, "member", segment), 1<<20))
	cut := func(size int64) func(string) error { return func(path string) error { return os.Truncate(path, size) } }
	overwrite := func(offset int64) func(string) error {
		return func(path string) error {
			data, err := os.ReadFile(path)
			must(t, err)
			copy(data[offset:], bytes.Repeat([]byte("garbage!"), 1<<14))
			return os.WriteFile(path, data, 0o600)
		}
	}
	for name, c := range map[string]struct {
		file   string
		damage func(path string) error
	}{
		"no WAL folder":   {"wal", os.RemoveAll},
		"no WAL file":     {segment, os.Remove},
		"empty WAL":       {segment, cut(0)},
		"WAL cut short":   {segment, cut(50_000)},
		"WAL overwritten": {segment, overwrite(5000)},
		"no db":           {db, os.Remove},
		"empty db":        {db, cut(0)},
		"db of one page":  {db, cut(4096)},
		"db cut short":    {db, cut(40_000)},
		"db overwritten":  {db, overwrite(2 * int64(os.Getpagesize()))},
	} {
		t.Run(name, func(t *testing.T) {
			dir := shortDir(t)
			must(t, os.CopyFS(filepath.Join(dir, etcdFolder), os.DirFS(filepath.Join(whole, etcdFolder))))
			must(t, c.damage(filepath.Join(dir, etcdFolder, "member", c.file)))
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			_, serverErr := Start(ctx, dir, quiet)
			_, visitorErr := Join(ctx, dir)
			t.Log(serverErr)
			for _, err := range []error{serverErr, visitorErr} {
				if text := fmt.Sprint(err); !strings.Contains(text, dir+" is damaged") || !strings.Contains(text, "ckecli state import") || strings.Contains(text, "\n") {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestAnyCharacterMayBeInTheFoldersName(t *testing.T) {
	e, client := start(t, filepath.Join(shortDir(t), "a#b?c%41 ü"), quiet)
	defer e.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	_, err := client.Put(ctx, "key", "value")
	must(t, err)
}

func TestARestartClearsTheAlarmOfAFullDatabase(t *testing.T) {
	dir := shortDir(t)
	e, client := start(t, dir, quiet)
	_, err := client.Put(t.Context(), "key", "value")
	must(t, err)
	_, err = e.etcd.Server.Alarm(t.Context(), &pb.AlarmRequest{
		Action: pb.AlarmRequest_ACTIVATE, MemberID: uint64(e.etcd.Server.MemberID()), Alarm: pb.AlarmType_NOSPACE,
	})
	must(t, err)
	e.Stop()

	e, client = start(t, dir, quiet)
	defer e.Stop()
	_, err = client.Put(t.Context(), "other", "value")
	must(t, err)
	got, err := client.Get(t.Context(), "key")
	must(t, err)
	if len(got.Kvs) != 1 {
		t.Errorf("read %v after the restart", got.Kvs)
	}
}

func TestADiskThatIsNearlyFullServesOnlyAVisitor(t *testing.T) {
	dir := shortDir(t)
	refusal := fmt.Sprint(checkRoom(dir, 50*megabyte, roomToVisit))
	if !strings.Contains(refusal, dir+" has 50 MB free, and the embedded etcd needs 134 MB") || !strings.Contains(refusal, "--data-dir") {
		t.Errorf("a new state got %s", refusal)
	}
	must(t, os.Mkdir(filepath.Join(dir, etcdFolder), 0o700))
	must(t, checkRoom(dir, 50*megabyte, roomToVisit))
	if checkRoom(dir, 50*megabyte, roomToServe) == nil {
		t.Error("a server may start")
	}
}
