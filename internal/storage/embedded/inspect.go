package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"
)

const (
	megabyte = 1000 * 1000
	// etcd sets 64 MB aside for its log, and as much for the log's next file. A visitor seldom gets to
	// need that, and must be able to export the state from a disk that is nearly full.
	roomForLog  = 64 * megabyte
	roomToServe = 70 * megabyte
	roomToVisit = 2 * megabyte
)

// inspect refuses a data directory on which etcd would crash or wait for ever. It changes nothing.
func inspect(dataDir string, room uint64) error {
	var disk syscall.Statfs_t
	// Some file systems do not say how large they are.
	if syscall.Statfs(dataDir, &disk) == nil && disk.Blocks > 0 {
		if err := checkRoom(dataDir, disk.Bavail*uint64(disk.Bsize), room); err != nil {
			return err
		}
	}
	if !Exists(dataDir) {
		return nil
	}
	dir := filepath.Join(dataDir, etcdFolder)
	// etcd fills a folder that is empty.
	if files, err := os.ReadDir(dir); err == nil && len(files) == 0 {
		return nil
	}
	err := survive(func() error {
		applied, err := inspectDB(datadir.ToBackendFileName(dir))
		if err != nil {
			return err
		}
		return inspectWAL(datadir.ToWALDir(dir), applied)
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrPermission):
		return unusable(err)
	}
	return damaged(dataDir, err)
}

func checkRoom(dataDir string, free, room uint64) error {
	if !Exists(dataDir) {
		room = roomForLog + roomToServe
	}
	// An etcd that was killed has left the room that it had set aside, and the next one takes that over.
	spares, _ := os.ReadDir(datadir.ToWALDir(filepath.Join(dataDir, etcdFolder)))
	for _, spare := range spares {
		if info, err := spare.Info(); err == nil && filepath.Ext(spare.Name()) == ".tmp" && room == roomToServe {
			room -= min(uint64(info.Size()), roomForLog)
		}
	}
	if free < room {
		return fmt.Errorf("the disk of %s has %d MB free, and the embedded etcd needs %d MB; %s", dataDir, free/megabyte, room/megabyte, makeRoom)
	}
	return nil
}

// inspectDB reads every key, and returns the index of the last entry of the log that the database holds.
func inspectDB(path string) (applied uint64, err error) {
	info, err := os.Stat(path)
	switch {
	case os.IsNotExist(err):
		return 0, errors.New("its database file is missing")
	case err != nil:
		return 0, err
	case info.Size() == 0:
		return 0, errors.New("its database file is empty")
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, Timeout: 10 * time.Second})
	if err != nil {
		return 0, fmt.Errorf("its database file cannot be opened: %w", err)
	}
	defer func() { _ = db.Close() }()
	err = db.View(func(tx *bolt.Tx) error {
		if tx.Size() > info.Size() {
			return fmt.Errorf("its database file is cut short, to %d of %d bytes", info.Size(), tx.Size())
		}
		if meta := tx.Bucket(schema.Meta.Name()); meta != nil {
			if index := meta.Get(schema.MetaConsistentIndexKeyName); len(index) == 8 {
				applied = binary.BigEndian.Uint64(index)
			}
		}
		return tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
	return applied, err
}

// inspectWAL checks that the log can be read, and reaches as far as the database. A last entry that
// a crash has left half written is no damage.
func inspectWAL(dir string, applied uint64) error {
	if _, err := os.ReadDir(dir); errors.Is(err, os.ErrPermission) {
		return err
	} else if !wal.Exist(dir) {
		return errors.New("its write-ahead log is missing")
	}
	last, err := lastIndex(dir)
	switch {
	case err != nil:
		return fmt.Errorf("its write-ahead log cannot be read: %w", err)
	case last == 0:
		return errors.New("its write-ahead log is empty")
	case last < applied:
		return fmt.Errorf("its write-ahead log is cut short, to %d of %d entries", last, applied)
	}
	return nil
}

func lastIndex(dir string) (uint64, error) {
	snapshots, err := wal.ValidSnapshotEntries(zap.NewNop(), dir)
	if err != nil || len(snapshots) == 0 {
		return 0, err
	}
	snapshot := snapshots[len(snapshots)-1]
	log, err := wal.OpenForRead(zap.NewNop(), dir, snapshot)
	if err != nil {
		return 0, err
	}
	defer func() { _ = log.Close() }()
	_, _, entries, err := log.ReadAll()
	if len(entries) == 0 {
		return snapshot.GetIndex(), err
	}
	return entries[len(entries)-1].GetIndex(), err
}
