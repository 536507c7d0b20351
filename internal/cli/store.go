package cli

import (
	"errors"
	"fmt"

	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/internal/storage/embedded"
)

var errNoState = errors.New("holds no state")

// ifMissing says what a command does about a data directory that holds no state.
type ifMissing int

const (
	// failIfMissing suits most commands: it is likely that the directory is not the one that was meant.
	failIfMissing ifMissing = iota
	createIfMissing
)

// open reads the state.
func (s *session) open() error {
	if err := openStore(s, failIfMissing); err != nil {
		return err
	}
	return s.reload()
}

// openOrCreate is open for a command with which an installation can begin.
func openOrCreate(s *session) error {
	if err := openStore(s, createIfMissing); err != nil {
		return err
	}
	return s.reload()
}

// openOrAssume is open for a command that can do without a state.
func (s *session) openOrAssume() error {
	err := s.open()
	if errors.Is(err, errNoState) {
		assumed := "the default settings and no open entries"
		if s.settings.cluster != nil {
			assumed = "no open entries"
		}
		fmt.Fprintf(s.err, "There is no state in %s, so this assumes %s.\n\n", s.config.DataDir, assumed)
		s.state, err = state.New().WithSettings(s.settings.cluster), nil
	}
	return err
}

// openStore connects to etcd. It runs the embedded one itself if no other program does.
func openStore(s *session, missing ifMissing) (err error) {
	if s.config, err = s.flags.Load(); err != nil {
		return err
	}
	if dir := s.config.DataDir; dir != "" {
		isNew := !embedded.Exists(dir)
		if isNew && missing == failIfMissing {
			return fmt.Errorf("no cked server is running on %s, and it %w; pass the server's --data-dir or --config, "+
				"or begin with `cked`, `ckecli cluster set FILE` or `cked decommission NODE...`", dir, errNoState)
		}
		if err := s.join(); err != nil {
			return err
		}
		if isNew && s.visit.Hosts() {
			fmt.Fprintf(s.err, "Made a new state in %s.\n", dir)
		}
	}
	if s.store, err = storage.Open(s.ctx, s.config); err != nil {
		return err
	}
	return checkCluster(s)
}

// join keeps the embedded etcd up until leave.
func (s *session) join() (err error) {
	if s.visit, err = embedded.Join(s.ctx, s.config.DataDir); err == nil && s.store != nil {
		s.store.Reconnect()
	}
	return err
}

// leave lets go of the data directory, as a command must before it waits. The store goes on working
// whenever another program runs etcd there.
func (s *session) leave() {
	if s.visit != nil {
		s.visit.Leave()
		s.visit = nil
	}
}

func (s *session) close() {
	if s.store != nil {
		s.store.Close()
		s.store = nil
	}
	s.leave()
}
