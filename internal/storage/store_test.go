package storage

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cked/cked/internal/config"
	"github.com/cked/cked/internal/test/testcluster/loopback"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

func TestAPrefixThatIsNotOursToWriteIsRefused(t *testing.T) {
	f := setUp(t)
	for _, c := range []struct{ folder, key, value, want string }{
		{"newer/", keyFormat, "2", "use a newer cked"},
		{"unknown/", keyFormat, "v2", "use a newer cked"},
		{"vault/", "vault", "{}", "a real CKE"},
		{"version/", "config-version", "", "a real CKE"},
	} {
		f.put(c.folder+c.key, c.value)
		settings := configOf(f.etcd)
		settings.Prefix += c.folder
		if _, err := Open(f.ctx, settings); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s=%s: got %v, want %q", c.key, c.value, err, c.want)
		}
	}
	must(t, f.Ping(f.ctx))
}

func TestAnEmptyDataDirectoryMeansNoServer(t *testing.T) {
	_, err := Open(t.Context(), &config.Config{DataDir: "missing"})
	wantError(t, err, ErrNoServer)
}

func TestEachFailureToConnectNamesItsCause(t *testing.T) {
	t.Parallel()
	etcd := testetcd.New(t, testetcd.Options{TLS: true, Password: "secret"})
	s, err := Open(t.Context(), configOf(etcd))
	must(t, err)
	defer s.Close()
	lease, err := s.Campaign(t.Context(), "a", never)
	must(t, err)
	must(t, s.Bind(t.Context(), lease.Key, "tokyo"))

	closed, err := loopback.Reserve("127.0.0.1")
	must(t, err)
	t.Cleanup(closed.Release)
	stranger, err := loopback.NewAuthority()
	must(t, err)
	otherCA, _, err := stranger.Write(t.TempDir(), "ca")
	must(t, err)
	for _, c := range []struct {
		name, want string
		spoil      func(*config.Etcd)
	}{
		{"closed port", "connection refused", func(e *config.Etcd) { e.Endpoints = []string{"https://" + closed.String()} }},
		{"closed port and no login", "connection refused", func(e *config.Etcd) { e.Endpoints, e.Username, e.Password = []string{closed.String()}, "", "" }},
		{"wrong password", "set username and password", func(e *config.Etcd) { e.Password = "wrong" }},
		{"no password", "set username and password", func(e *config.Etcd) { e.Username, e.Password = "", "" }},
		{"no client certificate", "certificate required", func(e *config.Etcd) { e.CertFile, e.KeyFile = "", "" }},
		{"unknown CA", "unknown authority", func(e *config.Etcd) { e.CAFile = otherCA }},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			settings := configOf(etcd)
			settings.Timeout = 2 * time.Second
			c.spoil(&settings.Etcd)
			_, err := Open(t.Context(), settings)
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "in the config file") {
				t.Errorf("got %v, want %q and the remedy", err, c.want)
			}
		})
	}
}
