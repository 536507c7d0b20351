// Package storage keeps cked's state in etcd, in CKE's layout.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"

	"github.com/cked/cked/internal/config"
)

var (
	// ErrNotLeader says that a write was refused because its leader key is gone.
	ErrNotLeader = errors.New("this server is no longer the leader")
	// ErrNoServer says that the embedded etcd is not running, because no server is.
	ErrNoServer = errors.New("no cked server is running")
	// ErrNoSpace says that etcd has raised its alarm NOSPACE.
	ErrNoSpace = errors.New("its database is full, so it has raised the alarm NOSPACE and takes no writes")
	// errImporting hides state that is only partly there. Unlike ErrRefused, it can pass.
	errImporting = errors.New("an import of state has begun and not finished; if it was interrupted, run `ckecli state import` again")
	// ErrRefused marks state that this program must not work on, however often it tries.
	ErrRefused = errors.New("refusing to use this etcd")
)

// Store is a connection to etcd, confined to the prefix.
type Store struct {
	client *clientv3.Client
	config *config.Etcd
	// dataDir is that of the embedded etcd, or empty.
	dataDir string
	// written is the revision of this Store's last write, which its mirrors wait for.
	written atomic.Int64
	// answeredAt is when the last transaction succeeded.
	answeredAt atomic.Pointer[time.Time]
}

// Open connects to etcd and checks that the prefix is fit for use.
func Open(ctx context.Context, c *config.Config) (*Store, error) {
	if c.DataDir != "" {
		if err := checkSocket(ctx, c.DataDir); err != nil {
			return nil, err
		}
	}
	s := &Store{config: &c.Etcd, dataDir: c.DataDir}
	client, err := c.Client()
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	client.KV = namespace.NewKV(client.KV, c.Prefix)
	client.Watcher = prefixedWatcher{namespace.NewWatcher(client.Watcher, c.Prefix), client.Watcher}
	client.Lease = namespace.NewLease(client.Lease, c.Prefix)
	s.client = client
	if _, err := s.read(ctx, clientv3.OpGet(keyFormat), clientv3.OpGet(keyCKEVault), clientv3.OpGet(keyCKEVersion)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// prefixedWatcher closes only the watcher underneath, which ends every watch. The Close of etcd's
// namespace package races with a watch that is just starting.
type prefixedWatcher struct {
	clientv3.Watcher
	plain clientv3.Watcher
}

func (w prefixedWatcher) Close() error { return w.plain.Close() }

func checkSocket(ctx context.Context, dataDir string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", config.Socket(dataDir))
	switch {
	case err == nil:
		return conn.Close()
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%w on %s; start `cked`, pass its --data-dir or --config, or retire nodes in one go with `cked decommission NODE...`", ErrNoServer, dataDir)
	default:
		return fmt.Errorf("cannot reach the server's state: %w; run as the user that runs cked, with the same --data-dir", err)
	}
}

// Close ends the connection.
func (s *Store) Close() {
	// The only error is that of the context which closing has just cancelled.
	_ = s.client.Close()
}

// Reconnect ends the pause before the next try at an etcd that was down.
func (s *Store) Reconnect() { s.client.ActiveConnection().ResetConnectBackoff() }

// Ping checks that etcd has a quorum.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.txn(ctx, nil, clientv3.OpGet(keyFormat))
	return err
}

// CheckWritable is Ping, and also fails if etcd would refuse a write. It changes nothing.
func (s *Store) CheckWritable(ctx context.Context) error {
	never := clientv3.Compare(clientv3.Version(keyFormat), "<", 0)
	_, err := s.txn(ctx, []clientv3.Cmp{never}, clientv3.OpPut(keyFormat, ""))
	return err
}

// AnsweredAt returns when etcd last answered.
func (s *Store) AnsweredAt() time.Time { return *s.answeredAt.Load() }

// txn is the one way to etcd's keys.
func (s *Store) txn(ctx context.Context, guards []clientv3.Cmp, ops ...clientv3.Op) (*clientv3.TxnResponse, error) {
	bounded, cancel := context.WithTimeout(ctx, s.config.Timeout)
	defer cancel()
	resp, err := s.client.Txn(bounded).If(guards...).Then(ops...).Commit()
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	s.answeredAt.Store(new(time.Now()))
	return resp, nil
}

// fenced runs ops as one transaction, if leaderKey still leads. An administrator's write has no
// leader key.
func (s *Store) fenced(ctx context.Context, leaderKey string, guards []clientv3.Cmp, ops ...clientv3.Op) (*clientv3.TxnResponse, error) {
	var fence []clientv3.Cmp
	if leaderKey != "" {
		// The key holds the ID of its lease, so it never comes back once it is gone.
		fence = append(fence, clientv3.Compare(clientv3.CreateRevision(leaderKey), ">", 0))
	}
	resp, err := s.txn(ctx, fence, clientv3.OpTxn(guards, ops, nil))
	if err != nil {
		return nil, err
	}
	if !resp.Succeeded {
		return nil, ErrNotLeader
	}
	inner := (*clientv3.TxnResponse)(resp.Responses[0].GetResponseTxn())
	inner.Header = resp.Header
	return inner, nil
}

func unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}

func (s *Store) explain(ctx context.Context, err error) error {
	where := "etcd at " + strings.Join(s.config.Endpoints, ", ")
	embedded := s.dataDir != ""
	if embedded {
		where = "the embedded etcd in " + s.dataDir
	}
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%s: %w", where, context.Cause(ctx))
	case errors.Is(err, rpctypes.ErrNoSpace) && embedded:
		return fmt.Errorf("%s: %w; restart cked, which then compacts and defragments it and clears the alarm", where, ErrNoSpace)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return fmt.Errorf("%s: %w; run `etcdctl compact REVISION`, `etcdctl defrag --cluster` and `etcdctl alarm disarm`, "+
			"and give etcd --auto-compaction-retention", where, ErrNoSpace)
	case errors.Is(err, context.DeadlineExceeded) && embedded:
		return fmt.Errorf("%s does not answer; check that the cked that has the folder runs and is not suspended, and that its disk works", where)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s does not answer: %s; check that it runs, and the endpoints and tls settings in the config file", where, s.config.Diagnose(ctx))
	case errors.Is(err, rpctypes.ErrAuthFailed), errors.Is(err, rpctypes.ErrUserEmpty), errors.Is(err, rpctypes.ErrPermissionDenied):
		return fmt.Errorf("%s: %w; set username and password in the config file to a user who may write under %s", where, err, s.config.Prefix)
	default:
		return fmt.Errorf("%s: %w", where, err)
	}
}
