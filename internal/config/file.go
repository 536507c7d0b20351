package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/cked/cked/internal/bounded"
	"github.com/cked/cked/internal/clusterfile"
	"github.com/cked/cked/internal/text/suggest"
)

const (
	defaultPrefix  = "/cked/"
	defaultTimeout = 5 * time.Second
	clusterEtcdKey = "cluster-etcd"
	maxValues      = 1000
	// embeddedEtcd is the file that asks for the embedded etcd.
	embeddedEtcd = "endpoints: []"
	listOrEmbed  = "list the endpoints of etcd, or write `" + embeddedEtcd + "` for the embedded one"
)

// errSaysNothing keeps a standby whose file came out empty from leading on an etcd of its own.
var errSaysNothing = errors.New("the file is empty or sets nothing; " + listOrEmbed)

func parse(path string, data []byte) (*Config, error) {
	text, err := clusterfile.Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	document, err := onlyDocument(path, text)
	if err != nil {
		return nil, err
	}
	c := &Config{}
	if document != nil {
		// The library's search for repeated keys takes the square of their number.
		if clusterfile.CountValues(document) > maxValues {
			return nil, clusterfile.TooLarge(path, &bounded.LimitError{Most: maxValues, Unit: "values"})
		}
		if err := checkKeys(path, document, append(etcdKeys(), clusterEtcdKey)); err != nil {
			return nil, err
		}
		if err := document.Decode(c); err != nil {
			return nil, fmt.Errorf("%s: %s; write key: value, with endpoints as a list of URLs and timeout as a duration such as 5s", path, withoutValues(err))
		}
	}
	if reflect.ValueOf(*c).IsZero() {
		return nil, fmt.Errorf("%s: %w", path, errSaysNothing)
	}
	if len(c.Endpoints) == 0 && endpointsCutShort(document) {
		return nil, fmt.Errorf("%s: endpoints has no value, as if the file was cut short; %s", path, listOrEmbed)
	}
	c.Prefix = cmp.Or(c.Prefix, defaultPrefix)
	if err := c.complete(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// Falling back on the embedded etcd would start a second, empty state beside the one meant.
	if len(c.Endpoints) == 0 && (c.Username != "" || c.usesTLS()) {
		return nil, fmt.Errorf("%s: it has credentials for etcd but no endpoints; add endpoints, or drop them to use the embedded etcd", path)
	}
	if e := c.ClusterEtcd; e != nil {
		if len(e.Endpoints) == 0 {
			return nil, fmt.Errorf("%s: %s has no endpoints; list the client URLs of the cluster's etcd", path, clusterEtcdKey)
		}
		if err := e.complete(); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", path, clusterEtcdKey, err)
		}
	}
	return c, nil
}

var faultPattern = regexp.MustCompile(`(?m)^  (line \d+): (mapping key "[a-z-]+" already defined at line \d+)?`)

// withoutValues words an error of decoding, in which the YAML library quotes what may be a password.
func withoutValues(err error) string {
	var faults []string
	for _, m := range faultPattern.FindAllStringSubmatch(err.Error(), bounded.ProblemsShown) {
		faults = append(faults, m[1]+": "+cmp.Or(m[2], "the value is of the wrong kind"))
	}
	return cmp.Or(strings.Join(faults, ", "), "a value does not fit its tag or anchor")
}

// endpointsCutShort reports whether a file with no endpoints has the key, and not as an empty list.
func endpointsCutShort(mapping *yaml.Node) bool {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == "endpoints" {
			return pair[1].Kind == yaml.ScalarNode || len(pair[1].Content) > 0
		}
	}
	return false
}

// onlyDocument returns the one YAML document that is not empty, or nil.
func onlyDocument(path string, text []byte) (only *yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, clusterfile.SyntaxError(path, text, err)
		case document.Content[0].Tag == "!!null":
		case only != nil:
			return nil, fmt.Errorf("%s: line %d starts a second YAML document; join the two", path, document.Line)
		default:
			only = document.Content[0]
		}
	}
}

// complete fills in the default timeout, and refuses what could only end in one.
func (e *Etcd) complete() error {
	if e.Timeout < 0 {
		return fmt.Errorf("timeout is %s; use a positive duration such as 5s", e.Timeout)
	}
	e.Timeout = cmp.Or(e.Timeout, defaultTimeout)
	if (e.Username == "") != (e.Password == "") {
		return errors.New("it has only one of username and password; give both or neither")
	}
	for i, endpoint := range e.Endpoints {
		var ok bool
		if e.Endpoints[i], ok = canonicalEndpoint(endpoint); !ok {
			return fmt.Errorf("endpoints[%d] is not one URL with a port; write it like https://10.0.0.1:2379, with credentials under username and password", i)
		}
	}
	return nil
}

func canonicalEndpoint(endpoint string) (string, bool) {
	endpoint = strings.TrimRight(strings.TrimSpace(endpoint), "/")
	scheme, address, found := strings.Cut(endpoint, "://")
	if !found {
		return endpoint, isHostPort(endpoint)
	}
	scheme = strings.ToLower(scheme)
	first, _, _ := strings.Cut(address, "/")
	isSocket := scheme == "unix" && !strings.Contains(first, "@") && !strings.Contains(address, "?")
	return scheme + "://" + address, isSocket || (scheme == "http" || scheme == "https") && isHostPort(address)
}

func isHostPort(address string) bool {
	u, err := url.Parse("//" + address)
	if err != nil || u.Host != address {
		return false
	}
	host, port, err := net.SplitHostPort(address)
	return err == nil && host != "" && port != ""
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
			fault := "unknown key"
			if clusterfile.Quotable(key, pair[1]) {
				fault += fmt.Sprintf(" %q", key.Value)
			}
			errs = append(errs, fmt.Errorf("%s:%d: %s; use %s", path, key.Line, fault, strings.Join(choices, " or ")))
		case key.Value == clusterEtcdKey:
			errs = append(errs, checkKeys(path, pair[1], etcdKeys()))
		}
	}
	return bounded.Join(errs...)
}
