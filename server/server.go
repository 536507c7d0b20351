// Package server runs cked's engine: it campaigns for leadership, and while it leads it observes
// etcd and the cluster, decides, and runs recorded operators.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/contact"
	"github.com/cked/cked/internal/delay"
	"github.com/cked/cked/internal/kube"
	"github.com/cked/cked/internal/metrics"
	"github.com/cked/cked/internal/model/state"
	"github.com/cked/cked/internal/storage"
	"github.com/cked/cked/internal/storage/embedded"
	"github.com/cked/cked/server/loop"
)

// Config holds what cked's flags of the same names do. The zero value of each is its default.
type Config struct {
	ConfigFile string
	DataDir    string
	Kubeconfig string
	Context    string
	SessionTTL time.Duration
	Interval   time.Duration
	TakeOver   string
	Logger     *slog.Logger
	// ClusterFile is a cluster.yml that the stored one is kept in step with.
	ClusterFile string
	// AllowUnknownKeys has that file's unknown keys logged and left out, where they would be refused.
	AllowUnknownKeys bool
	// Settings replaces the stored decommission, reboot, repair and procedures for this server alone, and is not stored.
	Settings *cked.Cluster
}

// Server is one replica of the engine.
type Server struct {
	name           string
	ttl, interval  time.Duration
	log            *slog.Logger
	steps          map[cked.HookPoint][]cked.Step
	clusterFile    string
	parser         clusterfile.Parser
	settings       *cked.Cluster
	settingsDigest string
	// flush waits for the notifications of the latest term.
	flush atomic.Pointer[func()]

	config *config.Config
	kube   *kube.Client
	etcd   *embedded.Etcd
	store  *storage.Store
	// The probes ping for those who ask how the server is.
	kubeProbe, etcdProbe, writeProbe, leaderProbe *contact.Probe
	// stateHost is this machine, if the etcd is embedded.
	stateHost state.Host

	// finish is set for the engine of a one-command run. Each task holds working for reading.
	finish  <-chan struct{}
	working sync.RWMutex

	takeOver cked.StateID
	// leaseWatch is nil for a server that takes no claim on the cluster.
	leaseWatch *kube.LeaseWatch

	metrics *metrics.Metrics
	// cache is set once Run has filled it.
	cache atomic.Pointer[kube.Cache]
}

// Run runs a server until ctx ends.
func Run(ctx context.Context, c Config, options ...Option) error {
	s, err := New(ctx, c, options...)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.Run(ctx)
}

// New reaches Kubernetes and etcd, and checks that it may work on both. It changes nothing in
// either. The caller must Close the Server.
func New(ctx context.Context, c Config, options ...Option) (*Server, error) {
	s := &Server{
		ttl: cmp.Or(c.SessionTTL, config.DefaultSessionTTL), interval: cmp.Or(c.Interval, config.DefaultInterval),
		log: cmp.Or(c.Logger, slog.Default()), steps: map[cked.HookPoint][]cked.Step{}, metrics: metrics.New(),
		settings: c.Settings, settingsDigest: state.SettingsDigest(c.Settings),
		takeOver: cked.StateID(c.TakeOver),
	}
	if s.ttl < time.Second || s.interval < 0 {
		return nil, fmt.Errorf("--session-ttl is %s and --interval is %s; use a TTL of 1s or more, and a positive interval", s.ttl, s.interval)
	}
	if err := s.setClusterFile(c.ClusterFile, c.AllowUnknownKeys); err != nil {
		return nil, err
	}
	for _, option := range options {
		if err := option.apply(s); err != nil {
			return nil, err
		}
	}
	if err := s.connect(ctx, config.Flags{File: c.ConfigFile, DataDir: c.DataDir, Kubeconfig: c.Kubeconfig, Context: c.Context}); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) connect(ctx context.Context, flags config.Flags) (err error) {
	if s.name, err = os.Hostname(); err != nil {
		return fmt.Errorf("reading the host name: %w", err)
	}
	if s.config, err = flags.Load(); err != nil {
		return err
	}
	access, err := flags.Kubernetes()
	if err != nil {
		return err
	}
	if s.kube, err = kube.Connect(ctx, access); err != nil {
		return err
	}
	s.kube.Maintain(kube.Upkeep{Reload: flags.Kubernetes, Patience: s.ttl, Log: s.log})
	leaseVerbs := []string{"get", "list", "watch", "create", "patch"}
	if s.isOneCommand() {
		leaseVerbs = []string{"get"}
	}
	if err := errors.Join(s.kube.CheckRights(ctx, kube.ServerRights()), s.kube.CheckLeaseRights(ctx, leaseVerbs...)); err != nil {
		return err
	}
	s.stateHost = s.config.StateHost()
	if dir := s.config.DataDir; dir != "" && !s.isOneCommand() {
		if s.etcd, err = embedded.Start(ctx, dir, s.log); err != nil {
			return err
		}
	}
	if s.store, err = storage.Open(ctx, s.config); err != nil {
		return err
	}
	s.kubeProbe, s.etcdProbe = contact.NewProbe(s.kube.Ping), contact.NewProbe(s.store.Ping)
	s.writeProbe, s.leaderProbe = contact.NewProbe(s.store.CheckWritable), contact.NewProbe(s.store.CheckLeader)
	return s.store.CheckBinding(ctx, s.kube.UID)
}

// Close lets go of etcd, and stops it if it is embedded.
func (s *Server) Close() {
	if s.store != nil {
		s.store.Close()
	}
	if s.etcd != nil {
		s.etcd.Stop()
	}
}

// Run campaigns, leads, and campaigns again whenever it loses the lead. When ctx ends it resigns
// and returns nil. It fails only if the cluster cannot be read at first, or etcd must not be used.
func (s *Server) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go s.stopWhenFinished(ctx, stop)
	err := s.run(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (s *Server) run(ctx context.Context) error {
	// A standby keeps its cache warm, so that it can act the moment it leads.
	cache, err := s.kube.Watch(ctx)
	if err != nil {
		return err
	}
	s.cache.Store(cache)
	if !s.isOneCommand() {
		if s.leaseWatch, err = s.kube.WatchLease(ctx); err != nil {
			return err
		}
	}
	s.store.Reconnect()
	s.log.Info("campaigning", "name", s.name, "endpoints", s.config.Endpoints)
	var last dedupLogger
	for {
		s.waitForAPIServer(ctx)
		lease, err := s.store.Campaign(ctx, s.name, s.ttl)
		if err == nil {
			// The end of each term is news, even if the last one ended the same way.
			last = dedupLogger{}
			err = s.lead(lease, cache)
			s.metrics.Resign()
			lease.Resign()
		}
		if ctx.Err() != nil || errors.Is(err, storage.ErrRefused) {
			return err
		}
		last.log(s.log, "not leading", err)
		_ = delay.For(ctx, loop.RetryAfter)
	}
}

// dedupLogger logs a failure once for as long as it stays the same, and again each minute.
type dedupLogger struct {
	text string
	at   time.Time
}

func (c *dedupLogger) log(log *slog.Logger, message string, err error) {
	if err.Error() != c.text || time.Since(c.at) > time.Minute {
		c.text, c.at = err.Error(), time.Now()
		log.Warn(message, "error", err)
	}
}
