package testcluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/cked/cked/internal/test/testcluster/loopback"
	"github.com/cked/cked/internal/test/testcluster/testetcd"
)

// controllers are those that bear on a drain. Attach-detach is left out so that tests can stage VolumeAttachments.
var controllers = []string{
	"clusterrole-aggregation-controller",
	"daemonset-controller",
	"deployment-controller",
	"disruption-controller",
	"garbage-collector-controller",
	"job-controller",
	"namespace-controller",
	"node-lifecycle-controller",
	"persistentvolume-binder-controller",
	"persistentvolume-protection-controller",
	"persistentvolumeclaim-protection-controller",
	"pod-garbage-collector-controller",
	"replicaset-controller",
	"statefulset-controller",
	"taint-eviction-controller",
}

// A runner starts a Kubernetes program that lasts until Stop.
type runner func(name string, args ...string) error

func (c *Cluster) startAPIServer(ctx context.Context, run runner) error {
	etcd, err := testetcd.Start(ctx, testetcd.Options{})
	if err != nil {
		return err
	}
	c.etcd = etcd
	c.untilStop.add(etcd.Stop)
	if c.opts.Objects != nil {
		if err := preload(ctx, etcd.Client, c.opts.Objects); err != nil {
			return err
		}
	}
	port, err := loopback.Reserve("127.0.0.1")
	if err != nil {
		return err
	}
	c.untilStop.add(port.Release)
	c.url = "https://" + port.String()

	caFile, _, err := c.ca.Write(c.dir, "ca")
	if err != nil {
		return err
	}
	pair, err := c.ca.Issue("kube-apiserver")
	if err != nil {
		return err
	}
	certFile, keyFile, err := pair.Write(c.dir, "kube-apiserver")
	if err != nil {
		return err
	}
	args := []string{
		"--etcd-servers=" + etcd.Endpoints[0],
		"--bind-address=" + port.Host,
		"--secure-port=" + strconv.Itoa(port.Number),
		// These two let it start on a machine with no default route.
		"--advertise-address=" + port.Host,
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + certFile,
		"--tls-private-key-file=" + keyFile,
		"--client-ca-file=" + caFile,
		"--anonymous-auth=false",
		"--authorization-mode=RBAC",
		"--service-account-issuer=" + c.url,
		"--service-account-key-file=" + keyFile,
		"--service-account-signing-key-file=" + keyFile,
		"--service-cluster-ip-range=10.96.0.0/16",
		"--disable-admission-plugins=ServiceAccount",
		"--allow-privileged",
	}
	if c.opts.Objects != nil {
		args = append(args, "--disable-admission-plugins=PodSecurity") // it keeps a second copy of every pod
	}
	for _, plugin := range c.opts.AdmissionPlugins {
		args = append(args, "--enable-admission-plugins="+plugin)
	}
	if c.opts.Audit {
		policy := filepath.Join(c.dir, "audit-policy.yml")
		if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
			return err
		}
		args = append(args,
			"--audit-policy-file="+policy,
			"--audit-log-path="+c.auditLog(),
			"--audit-log-mode=blocking",
			"--audit-log-maxsize=1000000", // MiB: never rotate
		)
	}
	if err := run("kube-apiserver", args...); err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	return c.awaitAPIServer(ctx)
}

func (c *Cluster) awaitAPIServer(ctx context.Context) error {
	return Poll(ctx, "the API server to be ready", func() error {
		return c.system.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// checkVersion refuses programs of another version than the one asked for. Reading the variable here
// also keeps `go test` from reusing the results of another version.
func (c *Cluster) checkVersion() error {
	want := os.Getenv("CKED_KUBE_VERSION")
	if want == "" {
		return nil
	}
	got, err := c.system.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	if v, err := version.ParseGeneric(got.GitVersion); err != nil || v.String() != want {
		return fmt.Errorf("CKED_KUBE_VERSION is %s, but the API server is %s; unset it, or CKED_KUBE_BIN", want, got.GitVersion)
	}
	return nil
}

func (c *Cluster) startControllers(run runner) error {
	kubeconfig, err := c.writeKubeconfig(c.url, systemUser, mastersGroup)
	if err != nil {
		return err
	}
	shared := []string{
		"--kubeconfig=" + kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--kube-api-qps=2000",
		"--kube-api-burst=4000",
	}
	if err := run("kube-scheduler", shared...); err != nil {
		return err
	}
	return run("kube-controller-manager", append(shared,
		"--controllers="+strings.Join(controllers, ","),
		// The simulated kubelets send no heartbeats.
		"--node-monitor-grace-period=8760h",
		"--node-monitor-period=1s",
		"--node-eviction-rate=100",
		"--pvclaimbinder-sync-period=1s",
	)...)
}
