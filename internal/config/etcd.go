package config

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/cked/cked/internal/bounded"
)

// Etcd says how to reach an etcd cluster, under CKE's keys.
type Etcd struct {
	Endpoints []string `yaml:"endpoints"`
	Prefix    string   `yaml:"prefix"`
	// Timeout bounds one request.
	Timeout  time.Duration `yaml:"timeout"`
	Username string        `yaml:"username"`
	Password string        `yaml:"password"`

	CAFile   string `yaml:"tls-ca-file"`
	CertFile string `yaml:"tls-cert-file"`
	KeyFile  string `yaml:"tls-key-file"`
	CA       string `yaml:"tls-ca"`
	Cert     string `yaml:"tls-cert"`
	Key      string `yaml:"tls-key"`
}

// Client returns a client, which connects when it is first used unless it has to log in.
func (e *Etcd) Client() (*clientv3.Client, error) {
	tlsConfig, err := e.tls()
	if err != nil {
		return nil, err
	}
	// By default gRPC comes to wait two minutes between attempts, long after etcd is back.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, time.Second
	config := clientv3.Config{
		Endpoints: e.Endpoints, TLS: tlsConfig, Username: e.Username, Password: e.Password,
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: e.Timeout,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: e.Timeout})},
		// Each failure is returned too, and is reported by the caller with its remedy.
		Logger: zap.NewNop(),
	}
	if e.Username != "" {
		config.DialTimeout = e.Timeout
	}
	return clientv3.New(config)
}

func (e *Etcd) usesTLS() bool {
	return e.CAFile+e.CertFile+e.KeyFile+e.CA+e.Cert+e.Key != "" ||
		slices.ContainsFunc(e.Endpoints, func(url string) bool { return strings.HasPrefix(url, "https://") })
}

// tls returns nil for plain connections.
func (e *Etcd) tls() (*tls.Config, error) {
	if !e.usesTLS() {
		return nil, nil
	}
	ca, caErr := pem("tls-ca", e.CA, e.CAFile)
	cert, certErr := pem("tls-cert", e.Cert, e.CertFile)
	key, keyErr := pem("tls-key", e.Key, e.KeyFile)
	if err := errors.Join(caErr, certErr, keyErr); err != nil {
		return nil, err
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(ca) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(ca) {
			return nil, errors.New("tls-ca or tls-ca-file holds no certificate; give the CA of etcd in PEM form")
		}
	}
	if len(cert)+len(key) > 0 {
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("tls-cert and tls-key are no pair: %w; give both in PEM form", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func pem(key, inline, path string) ([]byte, error) {
	if inline != "" || path == "" {
		return []byte(inline), nil
	}
	data, err := bounded.Credential.ReadFile(path)
	if err != nil {
		// The path is not repeated: it may be a key that was meant to be inline.
		return nil, fmt.Errorf("%s-file: open: %w; correct it in the config file", key, errors.Unwrap(err))
	}
	return data, nil
}

// Diagnose says why the endpoints do not answer, which the etcd client hides behind a timeout.
func (e *Etcd) Diagnose(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	for _, endpoint := range e.Endpoints {
		if err := e.knock(ctx, endpoint); err != nil {
			return err.Error()
		}
	}
	return "it accepts connections, but may have no quorum or expect TLS"
}

func (e *Etcd) knock(ctx context.Context, endpoint string) error {
	scheme, address, found := strings.Cut(endpoint, "://")
	if !found {
		address = endpoint
	}
	network := "tcp"
	if scheme == "unix" {
		network = scheme
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, strings.TrimSuffix(address, "/"))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	config, err := e.tls()
	if config == nil || scheme == "http" {
		return err
	}
	config.ServerName, _, _ = net.SplitHostPort(address)
	secure := tls.Client(conn, config)
	// Under TLS 1.3 a refused client certificate shows only on the first read.
	_ = conn.SetDeadline(time.Now().Add(300 * time.Millisecond))
	if _, err := secure.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return nil
}
