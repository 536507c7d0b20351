// Package config finds etcd and Kubernetes from the flags and the config file that cked and
// ckecli share.
package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/cked/cked"
	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/clusterfile"
)

// DefaultFile is read if it exists and no other config file is named.
const DefaultFile = "/etc/cked/config.yml"

// Flags are the command-line flags that say where things are. Each may be empty.
type Flags struct {
	File       string
	DataDir    string
	Kubeconfig string
	Context    string
}

// The defaults of --session-ttl and --interval.
const (
	DefaultSessionTTL = 15 * time.Second
	DefaultInterval   = time.Minute
)

// Config is the content of the config file.
type Config struct {
	// Etcd holds cked's own state.
	Etcd `yaml:",inline"`
	// ClusterEtcd is the etcd that Kubernetes runs on, if cked may remove its members.
	ClusterEtcd *Etcd `yaml:"cluster-etcd"`

	// DataDir is where the embedded etcd lives. It is empty if the file names endpoints.
	DataDir string `yaml:"-"`
	// StateNode names the Node that the embedded etcd runs on, if it is known to run on one.
	StateNode string `yaml:"-"`
}

// Load reads the config file. With no endpoints in it, the result points at the embedded etcd.
func (f Flags) Load() (*Config, error) {
	path := cmp.Or(f.File, DefaultFile)
	data, err := bounded.Config.ReadFile(path)
	// A link that leads nowhere is not absent.
	_, linkErr := os.Lstat(path)
	absent := f.File == "" && errors.Is(linkErr, fs.ErrNotExist)
	if bounded.Exceeded(err) {
		return nil, clusterfile.TooLarge(path, errors.Unwrap(err))
	}
	if err != nil && !absent {
		return nil, fmt.Errorf("cannot read the config file: %w; name a readable one with --config", err)
	}
	c, err := parse(path, data)
	// A server on an outside etcd is never given these flags, so they do ask for the embedded one.
	if errors.Is(err, errSaysNothing) && (absent || f.DataDir != "" || path == os.DevNull) {
		c, err = parse(path, []byte(embeddedEtcd))
	}
	if err != nil {
		return nil, err
	}
	if len(c.Endpoints) > 0 {
		if f.DataDir != "" {
			return nil, fmt.Errorf("--data-dir is for the embedded etcd, but %s names endpoints; drop one of the two", path)
		}
		return c, nil
	}
	if c.DataDir, err = f.dataDir(); err != nil {
		return nil, err
	}
	c.Etcd = Etcd{Endpoints: []string{(&url.URL{Scheme: "unix", Path: Socket(c.DataDir)}).String()}, Prefix: c.Prefix, Timeout: c.Timeout}
	c.StateNode = os.Getenv("CKED_STATE_NODE")
	return c, nil
}

// Socket returns the path at which the embedded etcd of a data directory listens.
func Socket(dataDir string) string { return filepath.Join(dataDir, "etcd.sock") }

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9.-]+`)

func (f Flags) dataDir() (string, error) {
	if dir := cmp.Or(f.DataDir, os.Getenv("CKED_DATA_DIR")); dir != "" {
		return filepath.Abs(dir)
	}
	kube, err := f.Kubernetes()
	if err != nil {
		return "", err
	}
	server := kube.Host
	if u, err := url.Parse(server); err == nil && u.Host != "" {
		server = u.Host + u.Path
	}
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot choose a data directory: %w; name one with --data-dir", err)
		}
		base = filepath.Join(home, ".local", "state")
	}
	return filepath.Abs(filepath.Join(base, "cked", folderFor(server)))
}

// folderFor names a server's folder. Cloud providers' host names would make the socket's path
// too long, so they are cut, and told apart by a hash.
func folderFor(server string) string {
	const longest = 32
	name := unsafeInName.ReplaceAllString(server, "_")
	if len(name) <= longest {
		return name
	}
	return fmt.Sprintf("%.20s_%.6x", name, sha256.Sum256([]byte(server)))
}

// Kubernetes finds the API server as kubectl does.
func (f Flags) Kubernetes() (*rest.Config, error) {
	if err := f.checkKubeconfigSizes(); err != nil {
		return nil, err
	}
	kube, err := f.kubeconfig().ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, errors.New("no Kubernetes cluster is configured; set KUBECONFIG or pass --kubeconfig")
	case err != nil:
		return nil, fmt.Errorf("cannot use the kubeconfig: %s; check --kubeconfig, --context and KUBECONFIG", cked.RedactURLs(err.Error()))
	}
	return kube, nil
}

func (f Flags) kubeconfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.Kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.Context})
}

// checkKubeconfigSizes goes before client-go, which reads each file whole.
func (f Flags) checkKubeconfigSizes() error {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.Kubeconfig
	for _, path := range rules.GetLoadingPrecedence() {
		info, err := os.Stat(path)
		if err != nil {
			continue // client-go knows which files may be missing
		}
		if err := bounded.Kubeconfig.CheckSize(info.Size()); err != nil {
			return clusterfile.TooLarge(path, err)
		}
	}
	return nil
}
