//go:build dist

package dist

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/test/testcluster"
	"github.com/cked/cked/internal/test/testcluster/child"
)

const module = "github.com/cked/cked"

func TestMain(m *testing.M) { testcluster.Main(m) }

// A user works in an empty home folder.
type user struct {
	t              *testing.T
	home, checkout string
	env            []string
}

func newUser(t *testing.T) *user {
	// t.TempDir is too long for the socket of the embedded etcd.
	home, err := os.MkdirTemp("", "cked")
	u := &user{t: t, home: home, env: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}}
	u.must(err)
	t.Cleanup(func() { u.must(os.RemoveAll(home)) })
	u.checkout, err = filepath.Abs("../../..")
	u.must(err)
	return u
}

func (u *user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), program, args...)
	cmd.Dir, cmd.Env = u.home, u.env
	return cmd
}

// run runs a command that must succeed, and returns all that it printed.
func (u *user) run(program string, args ...string) string {
	u.t.Helper()
	cmd := u.command(program, args...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

// released returns the path of the one file of `make dist` that ends so.
func (u *user) released(suffix string) string {
	u.t.Helper()
	found, err := filepath.Glob(filepath.Join(u.checkout, "dist", "*"+suffix))
	if len(found) != 1 {
		u.t.Fatalf("dist holds %q for *%s (%v); run `make test-dist`", found, suffix, err)
	}
	return found[0]
}

// unpack returns the folder in which the .deb is unpacked.
func (u *user) unpack() string {
	root := filepath.Join(u.home, "root")
	u.run("dpkg-deb", "--extract", u.released(runtime.GOARCH+".deb"), root)
	return root
}

// cluster returns the user's cluster. The node old runs an application, and the node new is empty.
func (u *user) cluster() *testcluster.Cluster {
	c, ctx := testcluster.Lease(u.t), u.t.Context()
	u.must(c.AddNodes(ctx, testcluster.Machines("old")...))
	u.must(c.PDB(ctx, "web", testcluster.MaxUnavailable("1")))
	u.must(c.Deployment(ctx, "web", 2))
	u.must(c.WaitReady(ctx, "web", 2))
	u.must(c.AddNodes(ctx, testcluster.Machines("new")...))
	u.env = append(u.env, "KUBECONFIG="+c.Kubeconfig)
	return c
}

func (u *user) checkRetired(c *testcluster.Cluster) {
	u.t.Helper()
	if _, err := c.Client.CoreV1().Nodes().Get(u.t.Context(), "old", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		u.t.Errorf("the Node is not gone: %v", err)
	}
	if got := u.run(c.Kubectl, "get", "pods", "-n", c.Namespace, "-o", "jsonpath={..nodeName}"); got != "new new" {
		u.t.Errorf("the pods are on %q", got)
	}
}

func TestTheServerOfTheDebRetiresANodeUnderItsRole(t *testing.T) {
	u := newUser(t)
	root, c := u.unpack(), u.cluster()
	u.run(c.Kubectl, "apply", "-f", root+"/usr/share/doc/cked/deploy/rbac.yaml")
	u.run(c.Kubectl, "create", "clusterrolebinding", "cked", "--clusterrole", "cked", "--user", "cked")
	testcluster.Eventually(t, "the role to be in force", u.succeeds(c.Kubectl, "auth", "can-i", "delete", "nodes", "--as", "cked"))
	kubeconfig, err := c.KubeconfigFor("cked")
	u.must(err)
	u.env = append(u.env, "KUBECONFIG="+kubeconfig, "CKED_DATA_DIR="+root+"/var/lib/cked")

	// The config file is named to keep the machine's own out.
	server, err := child.Start(u.command(root+"/usr/bin/cked", "--config="+os.DevNull, "--http=", "--dashboard="), u.home+"/log", func(err error) { t.Error(err) })
	u.must(err)
	defer server.Kill()
	testcluster.Eventually(t, "the server to lead", u.succeeds(root+"/usr/bin/ckecli", "--config="+os.DevNull, "status"))
	u.run(root+"/usr/bin/ckecli", "--config="+os.DevNull, "decommission", "add", "old", "--wait", "--timeout=2m")

	u.env = append(u.env, "KUBECONFIG="+c.Kubeconfig)
	u.checkRetired(c)
}

func (u *user) succeeds(program string, args ...string) func() error {
	return func() error {
		_, err := testcluster.Output(u.command(program, args...))
		return err
	}
}

func TestSystemdFindsNothingWrongWithTheUnitOfTheDeb(t *testing.T) {
	u := newUser(t)
	root := u.unpack()
	unit, err := os.ReadFile(root + "/usr/lib/systemd/system/cked.service")
	u.must(err)
	file := filepath.Join(u.home, "cked.service")
	u.must(os.WriteFile(file, []byte(strings.ReplaceAll(string(unit), "ExecStart=", "ExecStart="+root)), 0o644))

	// It only warns of an unknown key or a bad value, and also of the machine's other units.
	if out := u.run("systemd-analyze", "verify", file); strings.Contains(out, "cked.service") {
		t.Error(out)
	}
}

func TestTheArchiveHasItsChecksumItsVersionAndAChartThatRenders(t *testing.T) {
	u := newUser(t)
	archive := u.released(runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz")
	u.run("env", "--chdir", filepath.Dir(archive), "sha256sum", "--check", "SHA256SUMS")
	u.run("tar", "--extract", "--strip-components=1", "--file", archive)

	version := "v" + strings.Split(filepath.Base(archive), "_")[1]
	for _, program := range []string{"./cked", "./ckecli"} {
		if out := u.run(program, "--version"); !strings.HasSuffix(out, " "+version) {
			t.Errorf("%s says %q, want %s", program, out, version)
		}
	}
	helm, err := child.Dir(t.Context(), "helm-programs")
	u.must(err)
	u.run(helm+"/helm", "lint", "--strict", "deploy/helm/cked", "--set=image.repository=cked,image.tag=v1,nodeRequests.enabled=true", "--kube-version=1.30.0")
}

// It installs the last commit, from a clone that stands in for the module's address.
func TestCkedFromGoInstallRetiresANode(t *testing.T) {
	const version = "v0.999.0"
	u := newUser(t)
	u.run("git", "clone", "--quiet", "--bare", u.checkout, "cked.git")
	u.run("git", "-C", "cked.git", "tag", version, "HEAD")
	u.run("git", "config", "--global", fmt.Sprintf("url.file://%s/cked.git.insteadOf", u.home), "https://"+module)
	_, err := testcluster.Output(exec.Command("go", "mod", "download"))
	u.must(err)
	out, err := testcluster.Output(exec.Command("go", "env", "GOROOT", "GOCACHE", "GOMODCACHE"))
	u.must(err)
	folders := strings.Split(string(out), "\n")
	u.env = append(u.env,
		// The user's modules are new, so that the made-up version stays out of this machine's. Nothing is fetched from elsewhere.
		"GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file", "GOPROXY=file://"+folders[2]+"/cache/download", "GOSUMDB=off",
		// These let it use the packages that `make dist` has compiled.
		"GOCACHE="+folders[1], "CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw",
	)

	u.run(folders[0]+"/bin/go", "install", module+"/cmd/...@"+version)

	for _, program := range []string{"go/bin/cked", "go/bin/ckecli"} {
		if out := u.run(program, "--version"); !strings.HasSuffix(out, " "+version) {
			t.Errorf("%s says %q, want %s", program, out, version)
		}
	}
	c := u.cluster()
	u.run("go/bin/cked", "--config="+os.DevNull, "decommission", "old", "--yes", "--timeout=2m")
	u.checkRetired(c)
}
