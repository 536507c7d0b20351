package storage

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/model/live"
	"github.com/cked/cked/internal/model/state"
)

// Mirror follows the state through a watch.
type Mirror struct {
	store           *Store
	changed, urgent chan struct{}

	mu    sync.Mutex
	image *image
	// current is the image's snapshot, if none of its keys has changed since.
	current *state.State
	// failure is why the mirror is behind, if it knows that it is.
	failure error
	// advanced is closed and replaced whenever the revision or the failure changes.
	advanced chan struct{}
}

// Watch reads the state, then follows it until ctx ends. As a backstop it reads everything again
// at each interval, and whenever the watch falls silent or fails, as it does after a compaction.
func (s *Store) Watch(ctx context.Context, interval time.Duration) (*Mirror, error) {
	m := &Mirror{store: s, image: newImage(), changed: make(chan struct{}, 1), urgent: make(chan struct{}, 1), advanced: make(chan struct{})}
	if err := s.refresh(ctx, m.image); err != nil {
		return nil, err
	}
	go m.run(ctx, interval, m.image.Revision)
	return m, nil
}

// Changed receives once for any number of changes.
func (m *Mirror) Changed() <-chan struct{} { return m.changed }

// Urgent is Changed without the changes to progress, which the leader writes and need not answer.
func (m *Mirror) Urgent() <-chan struct{} { return m.urgent }

// State returns the state, once it includes all that the Store has written. It fails while etcd
// is known to be out of reach, or the watch to have left changes out.
func (m *Mirror) State(ctx context.Context) (*state.State, error) {
	written := m.store.written.Load()
	m.mu.Lock()
	for m.failure == nil && m.image.Revision < min(written, m.store.written.Load()) {
		advanced := m.advanced
		m.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		m.mu.Lock()
	}
	defer m.mu.Unlock()
	err := m.failure
	if err == nil && m.current == nil {
		m.current, err = m.image.snapshot()
	}
	if err != nil {
		return nil, err
	}
	return m.current, nil
}

func (m *Mirror) run(ctx context.Context, interval time.Duration, revision int64) {
	for ctx.Err() == nil {
		if !m.follow(ctx, interval, revision) {
			_ = delay.For(ctx, retryPause)
		}
		written := m.store.written.Load()
		resp, err := m.store.txn(ctx, nil, everything()...)
		if err == nil && resp.Header.Revision < written {
			// etcd was restored from a backup, and may take long to reach that revision again.
			m.store.written.CompareAndSwap(written, resp.Header.Revision)
		}
		m.update(func(im *image) live.Urgency {
			if m.failure = err; err == nil {
				im.replace(resp)
				revision = im.Revision
			}
			return live.Urgent
		})
		if err != nil {
			revision = 0
		}
	}
}

// follow applies the changes after a revision, and reports whether it lasted the interval.
func (m *Mirror) follow(ctx context.Context, interval time.Duration, revision int64) bool {
	if revision == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), interval)
	defer cancel()
	err := m.store.follow(ctx, "", revision, func(events []*clientv3.Event) error {
		m.update(func(im *image) (urgency live.Urgency) {
			for _, event := range events {
				key, kv := string(event.Kv.Key), event.Kv
				im.Revision = kv.ModRevision
				part := partOf(key)
				if part.Urgency() == live.Ignored {
					continue
				}
				if event.Type == clientv3.EventTypeDelete {
					kv = nil
				}
				im.apply(key, kv)
				urgency = max(urgency, part.Urgency())
			}
			return urgency
		})
		return nil
	})
	if errors.Is(err, errSilent) || errors.Is(err, errRewound) {
		m.update(func(*image) live.Urgency {
			m.failure = err
			return live.Urgent
		})
	}
	return errors.Is(ctx.Err(), context.DeadlineExceeded)
}

func partOf(key string) state.Part {
	switch {
	case strings.HasPrefix(key, keyNextRecord):
		return state.PartRecords
	case key == keyOutbox:
		return state.PartOutbox
	case isProgress(key):
		return state.PartProgress
	}
	return state.PartOther
}

func (m *Mirror) update(change func(*image) live.Urgency) {
	m.mu.Lock()
	defer m.mu.Unlock()
	urgency := change(m.image)
	if urgency != live.Ignored {
		m.current = nil
		delay.Wake(m.changed)
	}
	if urgency == live.Urgent {
		delay.Wake(m.urgent)
	}
	close(m.advanced)
	m.advanced = make(chan struct{})
}

const retryPause = 200 * time.Millisecond
