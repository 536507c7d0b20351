package e2e

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked/internal/test/testcluster"
)

// Each test sets up the cluster of one guide. Pods start before the other nodes join, or one on
// each node, so that the page's counts hold.

func addPool(r *reader, pool string, names ...string) error {
	machines := testcluster.Machines(names...)
	for i := range machines {
		machines[i].Labels = map[string]string{"pool": pool}
	}
	return r.AddNodes(r.ctx, machines...)
}

func newShop(t *testing.T) *reader {
	r := newReader(t)
	r.addNodes("worker-1")
	r.protectedApp("web", 3, "1")
	r.app("api", 1)
	statefulSet(r.world, "db")
	r.addNodes("worker-2", "worker-3")
	return r
}

func TestGuideReadme(t *testing.T) { newShop(t).follow("../../README.md", nil) }

func TestGuideFirstNode(t *testing.T) { newShop(t).follow("first-node.md", nil) }

func TestGuideInstall(t *testing.T) {
	r := newReader(t)
	r.addNodes("worker-1", "worker-2")
	removeRole := func() { kubectl(r.world, "delete", "clusterrolebinding/cked", "clusterrole/cked") }
	removeRole()
	r.install("helm", "helm-programs")
	r.follow("install.md", meanwhile{
		"the release is removed": func() {
			helm(r.world, "uninstall", "cked")
			kubectl(r.world, "delete", "namespace", "cked")
		},
		"the manifests are removed": removeRole,
		"the unit starts": func() {
			r.useKubeconfig(r.KubeconfigFor("cked"))
			r.until("kubectl auth can-i delete nodes")
			r.startServer()
		},
	})
}

func TestGuideReplaceANodePool(t *testing.T) {
	r := newReader(t)
	r.must(addPool(r, "blue", "blue-1", "blue-2"))
	r.protectedApp("web", 2, "1", requesting("20"))
	addSmallNode(r.world, "system-1")
	r.program("ipmitool", `echo "$*" >>"$0.calls"
if grep -q "$CKED_NODE_NAME-bmc .* power off" "$0.calls"; then echo 'Chassis Power is off'; else echo 'Chassis Power is on'; fi`)
	r.startServer()
	r.follow("replace-a-node-pool.md", meanwhile{
		"the green pool joins":   func() { r.must(addPool(r, "green", "green-1", "green-2")) },
		"an autoscaler is added": func() { control(r.world, func(ctx context.Context) error { return autoscale(ctx, r) }) },
	})
	r.until(`grep 'blue-2-bmc .* power off' "$(command -v ipmitool).calls"`)
}

// autoscale adds a pool once a pod of web has found no node.
func autoscale(ctx context.Context, r *reader) error {
	pods, err := r.Pods(ctx, "web")
	unschedulable := func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }
	if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return slices.ContainsFunc(pod.Status.Conditions, unschedulable) }) {
		return addPool(r, "auto", "auto-1", "auto-2")
	}
	return err
}

func TestGuideLendANode(t *testing.T) {
	r := newReader(t)
	r.addNodes("worker-1")
	r.protectedApp("web", 2, "1")
	disk := r.claim("data-db-0", "worker-1")
	statefulSet(r.world, "db", func(s *appsv1.StatefulSet) { mount(&s.Spec.Template.Spec, disk, "/var/lib/db") })
	r.addNodes("worker-2", "worker-3")
	r.startServer()
	r.follow("lend-a-node.md", meanwhile{
		"the machine is powered off": func() { powerOff(r.world, "worker-1") },
		"the machine boots":          func() { r.must(r.PowerOn(r.ctx, "worker-1")) },
	})
}

func TestGuideRollAnUpgrade(t *testing.T) {
	r := newReader(t)
	r.must(addPool(r, "general", "worker-1", "worker-2", "worker-3", "worker-4"))
	r.protectedApp("web", 4, "1", requesting("20"))
	r.addNodes("spare-1")
	// The machines keep their state in files beside this stand-in.
	r.program("ssh", `machine=$0.$CKED_NODE_NAME
case $* in
*uname*) cat "$machine.kernel" ;;
*apt-get*) if [ -e "$machine.full" ]; then echo 'No space left on device: /boot'; exit 100; fi ;;
*reboot*)
	while [ -e "$machine.slow" ]; do sleep 0.1; done
	echo "$CKED_PARAM_VERSION" >"$machine.kernel"
	kubectl patch node "$CKED_NODE_NAME" --subresource status -p '{"status": {"nodeInfo": {"bootID": "new"}}}' ;;
esac`)
	r.save(guideBin+"/ssh.worker-4.full", "")
	r.save(guideBin+"/ssh.worker-4.slow", "")
	r.startServer()
	r.follow("roll-an-upgrade.md", meanwhile{
		"room is made in /boot": func() { r.must(os.Remove(filepath.Join(r.bin, "ssh.worker-4.full"))) },
		"the machine boots":     func() { r.must(os.Remove(filepath.Join(r.bin, "ssh.worker-4.slow"))) },
	})
}

func TestGuideRequests(t *testing.T) {
	r := newReader(t)
	r.addNodes("worker-1")
	r.protectedApp("web", 2, "1")
	r.addNodes("worker-2", "worker-3")
	r.startServer()
	alice := r.env
	r.follow("kubectl-and-gitops.md", meanwhile{
		"Bob takes the terminal": func() {
			installNodeRequests(r.world)
			r.env = append(r.env, "CKED_DATA_DIR="+filepath.Join(r.home, "none"))
			r.useKubeconfig(r.KubeconfigFor("bob"))
			r.until("kubectl get noderequests")
		},
		"the GitOps tool takes the terminal": func() { r.env = alice },
	})
}

func TestGuideSafeToDrain(t *testing.T) {
	r := newReader(t)
	r.addNodes("worker-1")
	r.must(r.PDB(r.ctx, "web", testcluster.MinAvailable("2")))
	r.app("web", 2)
	r.app("api", 1)
	r.app("thumbnails", 2, mounting(emptyDir("cache"), "/srv/cache"))
	statefulSet(r.world, "queue")
	r.addNodes("worker-2", "worker-3")
	r.follow("safe-to-drain.md", nil)
}

func TestGuideStuckDrain(t *testing.T) {
	r := newReader(t)
	r.addNodes("worker-1")
	r.protectedApp("web", 2, "0")
	r.addNodes("worker-4", "worker-5")
	r.startServer()
	r.until("ckecli decommission add worker-1 --reason CHG-1234")
	r.follow("stuck-drain.md", meanwhile{
		"a node with a bare pod is added": func() {
			r.addNodes("worker-2")
			r.must(r.Pod(r.ctx, "debug", "worker-2"))
			r.must(r.WaitReady(r.ctx, "debug", 1))
			r.until("ckecli decommission add worker-2")
		},
		"a dead node is added": func() {
			r.addNodes("worker-3")
			r.app("api", 1, testcluster.Preferring(corev1.LabelHostname, "worker-3"))
			powerOff(r.world, "worker-3")
			r.until("ckecli decommission add worker-3")
		},
		"a node that cannot be drained is added": func() {
			r.protectedApp("ledger", 1, "0", testcluster.Preferring(corev1.LabelHostname, "worker-4"))
			r.until("ckecli decommission add worker-4")
			r.awaitLooks("worker-4", "is cordoned", func(l looks) bool { return l.Cordoned })
		},
	})
}

func TestGuideCIAndAnsible(t *testing.T) {
	r := newReader(t)
	r.must(addPool(r, "old", "old-1"))
	r.protectedApp("web", 2, "0")
	r.addNodes("worker-1", "worker-2")
	r.install("ansible-playbook", "ansible-programs")
	r.env = append(r.env, "LC_ALL=C.UTF-8", "ANSIBLE_NOCOLOR=1")
	r.follow("ci-and-ansible.md", meanwhile{
		"the budget is mended": func() {
			setMaxUnavailable(r.world, "web", 1)
			r.until("kubectl wait --for=condition=DisruptionAllowed pdb/web")
		},
	})
}

func TestGuideUpgradeBackUpAndUninstall(t *testing.T) {
	r := newReader(t)
	r.addNodes("worker-1", "worker-2", "worker-3", "worker-4")
	r.until("kubectl apply -f deploy/rbac.yaml")
	server := r.startServer()
	r.until("ckecli decommission add worker-1 --keep-node --wait && ckecli decommission add worker-2 --hold")
	r.follow("upgrade-back-up-uninstall.md", meanwhile{
		"the disk is lost": func() {
			server.end(syscall.SIGKILL)
			r.must(os.RemoveAll(filepath.Join(r.home, ".local")))
		},
		"the server starts": func() { r.startServer() },
	})
}
