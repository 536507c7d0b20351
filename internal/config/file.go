package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/suggest"
)

const (
	defaultPrefix  = "/cked/"
	defaultTimeout = 5 * time.Second
	clusterEtcdKey = "cluster-etcd"
)

func parse(path string, data []byte) (*Config, error) {
	text, err := clusterfile.Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	c := &Config{}
	if len(document.Content) > 0 {
		if err := checkKeys(path, document.Content[0], append(etcdKeys(), clusterEtcdKey)); err != nil {
			return nil, err
		}
		if err := document.Decode(c); err != nil {
			return nil, fmt.Errorf("%s: %w\n  endpoints is a list of URLs, and timeout a duration such as 5s", path, err)
		}
	}
	c.Prefix = cmp.Or(c.Prefix, defaultPrefix)
	c.Timeout = cmp.Or(max(c.Timeout, 0), defaultTimeout)
	// Falling back on the embedded etcd would start a second, empty state beside the one meant.
	if len(c.Endpoints) == 0 && (c.Username != "" || c.usesTLS()) {
		return nil, fmt.Errorf("%s: it has credentials for etcd but no endpoints; add endpoints, or drop them to use the embedded etcd", path)
	}
	if e := c.ClusterEtcd; e != nil {
		if len(e.Endpoints) == 0 {
			return nil, fmt.Errorf("%s: %s has no endpoints; list the client URLs of the cluster's etcd", path, clusterEtcdKey)
		}
		e.Timeout = cmp.Or(max(e.Timeout, 0), defaultTimeout)
	}
	return c, nil
}

func etcdKeys() []string {
	var keys []string
	for field := range reflect.TypeFor[Etcd]().Fields() {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	return keys
}

func checkKeys(path string, mapping *yaml.Node, known []string) error {
	if mapping.Kind != yaml.MappingNode {
		return nil
	}
	var errs []error
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch key := pair[0]; {
		case key.Tag == "!!merge":
		case !slices.Contains(known, key.Value):
			choices := suggest.Near(key.Value, known)
			if len(choices) == 0 {
				choices = known
			}
			errs = append(errs, fmt.Errorf("%s:%d: unknown key %q; use %s", path, key.Line, key.Value, strings.Join(choices, " or ")))
		case key.Value == clusterEtcdKey:
			errs = append(errs, checkKeys(path, pair[1], etcdKeys()))
		}
	}
	return errors.Join(errs...)
}
