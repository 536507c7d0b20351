// Package testetcd runs a real etcd cluster inside the test's process, on loopback.
package testetcd

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/cked/cked/internal/test/testcluster/loopback"
)

const startTimeout = time.Minute

// Options describe a cluster. The zero value is one member that is open to all.
type Options struct {
	Members  int    // default 1
	TLS      bool   // serve clients over TLS, and require their certificates
	Password string // if set, clients must log in as root with it

	ElectionTimeout time.Duration // default etcd's own, one second
}

// A Cluster is a running etcd and the means to reach it.
type Cluster struct {
	Members   []*Member
	Endpoints []string
	Client    *clientv3.Client // has every right

	CAFile, CertFile, KeyFile string // for clients, with Options.TLS
	Username, Password        string // with Options.Password

	dir    string
	ports  []*loopback.Port
	config clientv3.Config
}

// New starts a cluster that lasts as long as the test.
func New(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	return c
}

// Start returns a cluster once it serves. The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	dir, err := os.MkdirTemp("", "testetcd-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, config: clientv3.Config{Logger: zap.NewNop()}}
	if err := c.start(ctx, opts); err != nil {
		c.Stop()
		return nil, fmt.Errorf("start etcd: %w", err)
	}
	return c, nil
}

// Stop ends every member and deletes the data.
func (c *Cluster) Stop() {
	if c.Client != nil {
		c.Client.Close()
	}
	for _, m := range c.Members {
		m.Stop()
	}
	for _, p := range c.ports {
		p.Release()
	}
	os.RemoveAll(c.dir)
}

// newClient returns another client with every right, for the caller to close.
func (c *Cluster) newClient() (*clientv3.Client, error) { return clientv3.New(c.config) }

func (c *Cluster) start(ctx context.Context, opts Options) (err error) {
	var serverTLS transport.TLSInfo
	if opts.TLS {
		if serverTLS, err = c.issueCertificates(); err != nil {
			return err
		}
	}
	var peers []string
	for i := range max(opts.Members, 1) {
		m, err := c.newMember(i+1, serverTLS)
		if err != nil {
			return err
		}
		m.config.ElectionMs = cmp.Or(uint(opts.ElectionTimeout.Milliseconds()), m.config.ElectionMs)
		c.Members = append(c.Members, m)
		c.Endpoints = append(c.Endpoints, m.Endpoint)
		peers = append(peers, m.Name+"="+m.PeerURL)
	}
	for _, m := range c.Members {
		m.config.InitialCluster = strings.Join(peers, ",")
		if err := m.Restart(); err != nil {
			return err
		}
	}
	for _, m := range c.Members {
		if err := m.WaitReady(ctx); err != nil {
			return err
		}
	}
	c.config.Endpoints = c.Endpoints
	if opts.Password != "" {
		if err := c.requirePassword(ctx, opts.Password); err != nil {
			return err
		}
	}
	c.Client, err = c.newClient()
	return err
}

func (c *Cluster) newMember(n int, serverTLS transport.TLSInfo) (*Member, error) {
	scheme := "https"
	if serverTLS.Empty() {
		scheme = "http"
	}
	client, err := c.reserve(scheme, "127.0.0.1")
	if err != nil {
		return nil, err
	}
	host := fmt.Sprintf("127.0.0.%d", n)
	peer, err := c.reserve("http", host)
	if err != nil {
		return nil, err
	}
	cfg := embed.NewConfig()
	cfg.Name = fmt.Sprintf("etcd-%d", n)
	cfg.Dir = filepath.Join(c.dir, cfg.Name)
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls = []url.URL{client}, []url.URL{client}
	cfg.ListenPeerUrls, cfg.AdvertisePeerUrls = []url.URL{peer}, []url.URL{peer}
	cfg.ClientTLSInfo = serverTLS
	cfg.UnsafeNoFsync = true
	cfg.QuotaBackendBytes = 8 << 30 // the largest benchmark comes close to the default
	cfg.EnableGRPCGateway = false
	cfg.BcryptCost = 4 // the least allowed: a login at the default cost takes a second under the race detector
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	return &Member{Name: cfg.Name, Endpoint: client.String(), PeerURL: peer.String(), PeerAddress: host, config: *cfg}, nil
}

func (c *Cluster) reserve(scheme, host string) (url.URL, error) {
	port, err := loopback.Reserve(host)
	if err != nil {
		return url.URL{}, err
	}
	c.ports = append(c.ports, port)
	return url.URL{Scheme: scheme, Host: port.String()}, nil
}

// issueCertificates makes one certificate, which members and clients share.
func (c *Cluster) issueCertificates() (info transport.TLSInfo, err error) {
	ca, err := loopback.NewAuthority()
	if err != nil {
		return info, err
	}
	if c.CAFile, _, err = ca.Write(c.dir, "ca"); err != nil {
		return info, err
	}
	// Not "root": etcd takes the name for a user's, and a client could skip the password.
	pair, err := ca.Issue("etcd")
	if err != nil {
		return info, err
	}
	if c.CertFile, c.KeyFile, err = pair.Write(c.dir, "etcd"); err != nil {
		return info, err
	}
	c.config.TLS, err = ca.TLS("etcd")
	return transport.TLSInfo{CertFile: c.CertFile, KeyFile: c.KeyFile, TrustedCAFile: c.CAFile, ClientCertAuth: true}, err
}

func (c *Cluster) requirePassword(ctx context.Context, password string) error {
	const root = "root"
	client, err := c.newClient()
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := client.UserAdd(ctx, root, password); err != nil {
		return err
	}
	if _, err := client.UserGrantRole(ctx, root, root); err != nil {
		return err
	}
	if _, err := client.AuthEnable(ctx); err != nil {
		return err
	}
	c.Username, c.Password = root, password
	c.config.Username, c.config.Password = root, password
	return nil
}
