//go:build linux

// Package scripts_test checks the scripts that find and install programs.
package scripts_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var programs = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}

// A machine has an empty cache, no conda and no Kubernetes, and a release server on loopback.
type machine struct {
	env       []string
	version   atomic.Pointer[string] // the only one that the server has
	downloads atomic.Int32
	corrupt   atomic.Bool
}

func newMachine(t *testing.T, pathDirs ...string) *machine {
	m := &machine{}
	m.version.Store(new("1.34.3"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, isSum := strings.CutSuffix(path.Base(r.URL.Path), ".sha256")
		switch {
		case !strings.HasPrefix(r.URL.Path, "/v"+*m.version.Load()+"/bin/linux/"):
			http.NotFound(w, r)
		case isSum:
			fmt.Fprintf(w, "%x", sha256.Sum256([]byte(name)))
		case name == "kubectl" && m.corrupt.Load():
			fmt.Fprint(w, "damaged")
		default:
			m.downloads.Add(1)
			fmt.Fprint(w, name)
		}
	}))
	t.Cleanup(server.Close)

	tools := t.TempDir()
	for _, tool := range strings.Fields("bash chmod curl dirname flock ln mkdir mktemp mv realpath rm sha256sum uname") {
		found, err := exec.LookPath(tool)
		if err == nil {
			err = os.Symlink(found, filepath.Join(tools, tool))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	m.env = []string{
		"PATH=" + strings.Join(append(pathDirs, tools), ":"),
		"XDG_CACHE_HOME=" + t.TempDir(),
		"CKED_KUBE_RELEASE_URL=" + server.URL,
	}
	return m
}

func (m *machine) run() (dir, stderr string, err error) {
	var messages strings.Builder
	cmd := exec.Command("./kube-programs")
	cmd.Env, cmd.Stderr = m.env, &messages
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), messages.String(), err
}

func (m *machine) wantPrograms(t *testing.T) {
	t.Helper()
	dir, stderr, err := m.run()
	if err != nil {
		t.Errorf("%v\n%s", err, stderr)
		return
	}
	for _, name := range programs {
		file, err := exec.LookPath(filepath.Join(dir, name))
		if content, _ := os.ReadFile(file); string(content) != name {
			t.Errorf("%s holds %q (%v)", name, content, err)
		}
	}
}

func (m *machine) wantRefusal(t *testing.T, message string) {
	t.Helper()
	if dir, stderr, err := m.run(); err == nil || dir != "" || !strings.Contains(stderr, message) {
		t.Errorf("got %q, %v and %q, want a failure that says %q", dir, err, stderr, message)
	}
}

func folderOf(t *testing.T, names ...string) string {
	dir := t.TempDir()
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestRunsAtOnceShareOneDownload(t *testing.T) {
	m := newMachine(t, folderOf(t, "kubectl"))
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() { m.wantPrograms(t) })
	}
	runs.Wait()
	if got := int(m.downloads.Load()); got != len(programs) {
		t.Errorf("%d downloads, want %d", got, len(programs))
	}
}

func TestABadChecksumIsRefusedAndNotCached(t *testing.T) {
	m := newMachine(t)
	m.corrupt.Store(true)
	m.wantRefusal(t, "kubectl has checksum")
	m.corrupt.Store(false)
	m.wantPrograms(t)
}

func TestProgramsOnPathAreGathered(t *testing.T) {
	m := newMachine(t, folderOf(t, programs[:1]...), folderOf(t, programs[1:]...))
	m.wantPrograms(t)
	if m.downloads.Load() != 0 {
		t.Error("they were downloaded")
	}
}

func TestAVersionThatIsAskedForOutranksPath(t *testing.T) {
	m := newMachine(t, folderOf(t, programs...))
	m.version.Store(new("1.30.3"))
	m.env = append(m.env, "CKED_KUBE_VERSION=1.30")
	m.wantRefusal(t, "write it like 1.30.3")
	m.env = append(m.env, "CKED_KUBE_VERSION=1.30.3")
	m.wantPrograms(t)
	if m.downloads.Load() == 0 {
		t.Error("those on PATH were taken")
	}
}

func TestANamedFolderMustBeComplete(t *testing.T) {
	m := newMachine(t)
	m.env = append(m.env, "CKED_KUBE_BIN="+folderOf(t, programs[1:]...))
	m.wantRefusal(t, "holds no kube-apiserver")
	m.env = append(m.env, "CKED_KUBE_BIN="+folderOf(t, programs...))
	m.wantPrograms(t)
	if m.downloads.Load() != 0 {
		t.Error("they were downloaded")
	}
}
