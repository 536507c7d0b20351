package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.uber.org/zap/zapcore"
)

const makeRoom = "free some space, or move the folder and name it with --data-dir"

// errCrashed marks a failure after which etcd would have ended the program.
var errCrashed = errors.New("etcd cannot go on")

func damaged(dataDir string, why error) error {
	return fmt.Errorf("the state in %s is damaged: %w; put back a copy of the folder, or move it aside and run `ckecli state import` "+
		"with your last export", dataDir, why)
}

func explainStart(dataDir string, err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("the disk of %s is full: %w; %s", dataDir, err, makeRoom)
	case errors.Is(err, os.ErrPermission), errors.Is(err, syscall.EROFS):
		return unusable(err)
	case errors.Is(err, errCrashed):
		return fmt.Errorf("the embedded etcd in %s has failed: %w; check the disk, and if the state is damaged, move the folder aside "+
			"and run `ckecli state import` with your last export", dataDir, err)
	}
	return fmt.Errorf("starting etcd in %s: %w", dataDir, err)
}

// survive turns a panic of do into an error. Reading a damaged file that is mapped into memory gives one.
func survive(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			line, _, _ := strings.Cut(fmt.Sprint(cause), "\n")
			err = fmt.Errorf("%w: %s", errCrashed, line)
		}
	}()
	return do()
}

// crashHook takes the place of the exit and the panic by which etcd gives up, from any goroutine.
type crashHook struct {
	dataDir string
	log     *slog.Logger
	// starting receives a crash that comes before started is called.
	starting chan error

	mu      sync.Mutex
	running bool
}

func (h *crashHook) OnWrite(entry *zapcore.CheckedEntry, fields []zapcore.Field) {
	err := fmt.Errorf("%w: %s", errCrashed, entry.Message)
	for _, field := range fields {
		if cause, ok := field.Interface.(error); ok {
			err = fmt.Errorf("%w: %w", err, cause)
		}
	}
	h.mu.Lock()
	if h.running {
		if err = explainStart(h.dataDir, err); h.log.Enabled(context.Background(), slog.LevelError) {
			h.log.Error("stopping", "error", err)
		} else {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(1)
	}
	if len(h.starting) == 0 {
		h.starting <- err
	}
	h.mu.Unlock()
	// etcd takes it for granted that this does not return.
	select {}
}

// started has each later crash end the program, and returns one that has come before.
func (h *crashHook) started() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running = len(h.starting) == 0; !h.running {
		return <-h.starting
	}
	return nil
}

// reclaimSpace does what etcd's manual asks of an operator after the alarm NOSPACE.
func (e *Etcd) reclaimSpace(ctx context.Context) error {
	server := e.etcd.Server
	for _, alarm := range server.Alarms() {
		if alarm.Alarm != pb.AlarmType_NOSPACE {
			continue
		}
		_, err := server.Compact(ctx, &pb.CompactionRequest{Revision: server.KV().Rev(), Physical: true})
		if err == nil || errors.Is(err, mvcc.ErrCompacted) {
			err = server.Defragment()
		}
		if err == nil {
			_, err = server.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm})
		}
		if err != nil {
			return fmt.Errorf("clearing the alarm NOSPACE: %w", err)
		}
	}
	return nil
}
