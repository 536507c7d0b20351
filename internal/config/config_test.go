package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachSpellingGivesTheSameConfig(t *testing.T) {
	const clean = "endpoints:\n- https://a:2379\nusername: cked\npassword: 0123\ncluster-etcd:\n  endpoints: ['[::1]:2379']\n  timeout: 2s\n"
	want := &Config{
		Etcd:        Etcd{Endpoints: []string{"https://a:2379"}, Prefix: "/cked/", Timeout: 5 * time.Second, Username: "cked", Password: "0123"},
		ClusterEtcd: &Etcd{Endpoints: []string{"[::1]:2379"}, Timeout: 2 * time.Second},
	}
	for name, text := range map[string]string{
		"clean":           clean,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"empty documents": "---\n# etcd\n---\n" + clean + "---\n",
		"pasted URL":      strings.Replace(clean, "https://a:2379", `" HTTPS://a:2379/"`, 1),
	} {
		got, err := Flags{File: file(t, text)}.Load()
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestABadFileIsNamedWithItsFault(t *testing.T) {
	for text, want := range map[string]string{
		"prefix: /a/\nendpoint: [a:1]":             `:2: unknown key "endpoint"; use endpoints`,
		"cluster-etcd:\n  tls_ca: x":               `:2: unknown key "tls_ca"; use tls-ca`,
		"prefix: /a/\nprefix: /b/":                 "already defined",
		"prefix: /a/\n---\nendpoints: [a:1]":       "line 2 starts a second YAML document",
		"endpoints: http://a:1":                    "list of URLs",
		"endpoints: ['http://a:1,http://b:1']":     "endpoints[0]",
		"endpoints: [a:1, 'htp://a:1']":            "endpoints[1]",
		"endpoints: ['https://a']":                 "with a port",
		"cluster-etcd:\n\ttimeout: 1s":             ":2: the line is indented with a tab",
		"password: *secret":                        `starts with "*"`,
		"timeout: 5":                               "such as 5s",
		"timeout: -1s":                             "positive",
		"endpoints: [a:1]\nusername: cked":         "both or neither",
		"tls-ca-file: ca.pem":                      "no endpoints",
		"cluster-etcd: {timeout: 1s}":              "cluster-etcd has no endpoints",
		"cluster-etcd: {endpoints: ['https://a']}": "cluster-etcd: endpoints[0]",
	} {
		path := file(t, text)
		if _, err := (Flags{File: path}).Load(); err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAFileThatSaysNothingStartsNoEmbeddedEtcd(t *testing.T) {
	t.Setenv("CKED_DATA_DIR", "/state")
	for _, text := range []string{"", "\ufeff\n", "# etcd\n", "---\n", "{}", "null", "endpoints:", "prefix:", "prefix: /a/\nendpoints:\n", "prefix: /a/\nendpoints:\n-"} {
		if got, err := (Flags{File: file(t, text)}).Load(); err == nil || !strings.Contains(err.Error(), "`endpoints: []`") {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for _, flags := range []Flags{{File: file(t, "endpoints: []")}, {File: file(t, ""), DataDir: "/state"}, {File: os.DevNull}} {
		if got, err := flags.Load(); err != nil || got.DataDir != "/state" {
			t.Errorf("%+v asks for the embedded etcd: got %+v, %v", flags, got, err)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("CKED_DATA_DIR", "")
	for flags, want := range map[Flags]string{
		{File: missing}: "--config",
		{File: file(t, "endpoints: [a:1]"), DataDir: "/state"}: "drop one of the two",
		{File: os.DevNull, Kubeconfig: missing}:                "--kubeconfig",
	} {
		if _, err := flags.Load(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", flags, err, want)
		}
	}
}

func TestBadCertificatesAreNamed(t *testing.T) {
	for want, e := range map[string]Etcd{
		"tls-ca-file: open":    {CAFile: filepath.Join(t.TempDir(), "missing")},
		"holds no certificate": {CA: "text"},
		"are no pair":          {Cert: "text"},
	} {
		if _, err := e.Client(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheDataDirectoryComesFromTheFlagTheEnvironmentOrTheServer(t *testing.T) {
	t.Setenv("HOME", "/home/ana")
	for _, c := range []struct{ flag, env, xdg, want string }{
		{"/flag", "/env", "/xdg", "/flag"},
		{"", "/env", "/xdg", "/env"},
		{"", "", "/xdg", "/xdg/cked/127.0.0.1_6443"},
		{"", "", "", "/home/ana/.local/state/cked/127.0.0.1_6443"},
	} {
		t.Setenv("CKED_DATA_DIR", c.env)
		t.Setenv("XDG_STATE_HOME", c.xdg)
		got, err := Flags{File: os.DevNull, DataDir: c.flag, Context: "c", Kubeconfig: file(t,
			`{clusters: [{name: c, cluster: {server: "http://127.0.0.1:6443"}}], contexts: [{name: c, context: {cluster: c}}]}`)}.Load()
		if err != nil || got.DataDir != c.want || got.Endpoints[0] != "unix://"+c.want+"/etcd.sock" {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestLongServerNamesGetShortDistinctFolders(t *testing.T) {
	const server = "0123456789abcdef0123456789abcdef.k8s.example.com/clusters/%d"
	if a, b := folderFor(fmt.Sprintf(server, 1)), folderFor(fmt.Sprintf(server, 2)); a == b || len(a) > 33 {
		t.Errorf("got %s and %s", a, b)
	}
}

func TestOnlyAnEmbeddedEtcdIsOnANode(t *testing.T) {
	t.Setenv("CKED_STATE_NODE", "worker-1")
	t.Setenv("CKED_DATA_DIR", "/state")
	for text, want := range map[string]string{"prefix: /a/": "worker-1", "endpoints: [a:1]": ""} {
		if got, err := (Flags{File: file(t, text)}).Load(); err != nil || got.StateNode != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}
