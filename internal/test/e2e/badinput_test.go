package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/cked/cked/internal/test/testcluster/loopback"
	"github.com/cked/cked/server"
)

func TestBadInputNamesTheRemedyAndChangesNothing(t *testing.T) {
	w := newWorld(t, "worker-1", "worker-2")
	w.expect(1, "decommission add worker-1", "no cked server leads", "cked decommission NODE")
	w.expect(1, "leader", "no cked server leads")
	w.serve()
	awaitPhase(w, "completed")
	revision := func() int64 {
		resp, err := w.etcd.Client.Get(w.ctx, "/cked/status")
		w.must(err)
		return resp.Header.Revision - resp.Kvs[0].Version
	}
	before := revision()

	for command, words := range map[string][]string{
		"decommission add worker-2 wroker-1":          {`"wroker-1"`, "did you mean worker-1?"},
		"decommission add":                            {"by name, with -l SELECTOR or with -f FILE"},
		"decommission add worker-1 -l a=b":            {"in one way"},
		"decommission add --selector=":                {"would choose every node"},
		"decommission add -l rack=99":                 {"no managed node matches", "--show-labels"},
		"decommission add -l rack=(":                  {"such as rack=7"},
		"decommission add -f missing.txt":             {"missing.txt"},
		"decommission add -f -":                       {"standard input"},
		"decommission add worker-1 --allow pdb":       {"nothing waives pdb"},
		"decommission add worker-1 --allow bare-pods": {"did you mean bare-pod?"},
		"decommission add worker-1 --powered-off":     {"worker-1 is Ready"},
		"decommission add worker-1 --timeout 5":       {"such as 30m", "--help"},
		"decommission cancel":                         {"NODE... | -l SELECTOR | --batch NAME | --all"},
		"decommission cancel worker-1":                {"has no decommission entry"},
		"decommission approve --batch none":           {"no entry is in the batch"},
		"decommission cancle worker-1":                {"did you mean cancel?"},
		"decommission list -o xml":                    {"use table, json or yaml"},
		"constraints set control-plane-count 0":       {"use 1 or more"},
		"constraints set control-plane-cuont 3":       {"did you mean control-plane-count?"},
		"reboot-queue add " + w.file("n", "worker-1"): {"no reboot.reboot_command"},
		"reboot-queue cancel 7":                       {`"7" has no reboot entry`},
		"repair-queue add unreachable IPMI 10.0.0.1":  {"no repair.repair_procedures"},
		"vault init": {"CKE's installer"},
		"cluster set " + w.file("bad.yml", invalidFile): {"bad.yml:2", "did you mean", "bad.yml:4", "NoSchedule"},
	} {
		w.expect(1, command, words...)
	}

	equal(w, "writes to etcd", revision()-before, 0)
	w.never("patch", "nodes")
}

const invalidFile = `nodes:
- hostnmae: worker-1
- hostname: worker-2
  taints: ["a=b:NoSchedul"]
`

func TestAServerThatCannotWorkSaysWhyAndDoesNotStart(t *testing.T) {
	w := newWorld(t, "n1")
	refused := func(c server.Config, words ...string) {
		t.Helper()
		s, err := server.New(w.ctx, c)
		if err == nil {
			s.Close()
		}
		w.must(contains(fmt.Sprint(err), words...))
	}
	port, err := loopback.Reserve("127.0.0.1")
	w.must(err)
	defer port.Release()
	closed := port.String()
	powerless, err := w.KubeconfigFor("powerless")
	w.must(err)
	admin, err := os.ReadFile(w.Kubeconfig)
	w.must(err)
	nowhere := w.file("kubeconfig", strings.ReplaceAll(string(admin), w.Config.Host, "https://"+closed))

	refused(server.Config{ConfigFile: w.configFile, Kubeconfig: powerless}, "forbidden", "deploy/rbac.yaml")
	refused(server.Config{ConfigFile: w.configFile, Kubeconfig: nowhere}, "cannot reach the API server at https://"+closed, "--kubeconfig")
	refused(server.Config{ConfigFile: w.file("c.yml", "timeout: 1s\nendpoints: [http://"+closed+"]"), Kubeconfig: w.Kubeconfig}, closed, "check that it runs")
	refused(server.Config{ConfigFile: filepath.Join(t.TempDir(), "missing.yml")}, "missing.yml", "--config")

	good := server.Config{ConfigFile: w.configFile, Kubeconfig: w.Kubeconfig}
	put(w, "cluster-uid", "another")
	refused(good, "another cluster")
	w.expect(1, "plan n1", "another cluster")
	put(w, "vault", "{}")
	refused(good, "a real CKE", "another prefix")
}

func TestEachMissingRightIsNamedAtTheStart(t *testing.T) {
	w := newWorld(t)
	roles := w.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(w.ctx, "cked", metav1.GetOptions{})
	w.must(err)
	role.Rules[0].Verbs = []string{"get", "list", "watch"}
	_, err = roles.Update(w.ctx, role, metav1.UpdateOptions{})
	w.must(err)

	w.eventually("the refusal", func() error {
		s, err := server.New(w.ctx, server.Config{ConfigFile: w.configFile, Kubeconfig: w.kubeconfig})
		if err == nil {
			s.Close()
		}
		return contains(fmt.Sprint(err), "may not patch nodes, delete nodes;", "deploy/rbac.yaml")
	})
}

func TestAStandbyWhoseConfigFileCameOutEmptyDoesNotLead(t *testing.T) {
	w := newWorld(t, "n1")
	w.serve()
	dir, out := string(newDataDir(w)), &transcript{}
	cmd := w.command("cked", "--config", w.file("config.yml", ""), "--kubeconfig", w.Kubeconfig, "--http=", "--dashboard=")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CKED_DATA_DIR="+dir), out

	w.awaitExit(w.start(cmd), 1)

	w.awaitOutput(out, "config.yml", "empty", "endpoints: []")
	files, err := os.ReadDir(dir)
	w.must(err)
	equal(w, "files in the data directory", len(files), 0)
}
