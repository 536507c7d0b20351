package clusterfile

import (
	"bytes"
	"encoding/json"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/cked/cked"
)

func mustEncode(t failer, c *cked.Cluster) (cluster, policy []byte) {
	t.Helper()
	cluster, policy, err := Encode(c)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return cluster, policy
}

func mustDecode(t failer, cluster string, policy []byte) *cked.Cluster {
	t.Helper()
	c, err := Decode([]byte(cluster), policy)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return c
}

// rewriteAsCKE reads a stored cluster into the fields that CKE's client has, and writes them all
// back, empty or not. It fails on any field that the client would drop.
func rewriteAsCKE(t *testing.T, cluster []byte) []byte {
	t.Helper()
	var known struct {
		Name  string `json:"name"`
		Nodes []struct {
			Address      string            `json:"address"`
			Hostname     string            `json:"hostname"`
			User         string            `json:"user"`
			ControlPlane bool              `json:"control_plane"`
			Annotations  map[string]string `json:"annotations"`
			Labels       map[string]string `json:"labels"`
			Taints       []corev1.Taint    `json:"taints"`
		} `json:"nodes"`
		TaintControlPlane bool        `json:"taint_control_plane"`
		Reboot            cked.Reboot `json:"reboot"`
		Repair            cked.Repair `json:"repair"`
		Sabakan           struct {
			SpareNodeTaintKey string `json:"spare_node_taint_key"`
		} `json:"sabakan"`
		cked.Installer
	}
	in := json.NewDecoder(bytes.NewReader(cluster))
	in.DisallowUnknownFields()
	if err := in.Decode(&known); err != nil {
		t.Fatalf("CKE's client would lose part of %s: %v", cluster, err)
	}
	rewritten, err := json.Marshal(known)
	if err != nil {
		t.Fatal(err)
	}
	return rewritten
}

func TestNothingIsLostWhenCKEsClientRewritesTheCluster(t *testing.T) {
	for _, text := range []string{readFile(t, "testdata/full.yml"), "name: no-membership"} {
		c := mustParse(t, text)
		cluster, policy := mustEncode(t, c)
		wantSame(t, c, mustParse(t, text))
		wantSame(t, mustDecode(t, string(rewriteAsCKE(t, cluster)), policy), c)
	}
}

func TestARepairStepStillDestroysDataAfterCKEsClientDropsTheFlag(t *testing.T) {
	c := mustParse(t, `
reboot: {reboot_command: [reboot], return_timeout: 1h}
repair:
  repair_procedures:
  - machine_types: [server]
    repair_operations:
    - operation: unhealthy
      health_check_command: [check]
      repair_steps:
      - {repair_command: [power, cycle]}
      - {repair_command: [reimage], destroys_data: true}`)
	cluster, policy := mustEncode(t, c)
	rewritten := regexp.MustCompile(`,"(destroys_data":true|return_timeout":"\w+")`).ReplaceAllString(string(cluster), "")
	if rewritten == string(cluster) {
		t.Fatalf("there is nothing to drop from %s", cluster)
	}
	wantSame(t, mustDecode(t, rewritten, policy), c)
}

func TestATemplateKeepsWhatEachRoleDeclares(t *testing.T) {
	want, err := (Parser{}).Template("f", []byte(`nodes:
- {control_plane: true, taints: [a-]}
- {labels: {cke.cybozu.com/role: storage}, taints: [b-, c:NoSchedule]}
- {unschedulable: true}`))
	if err != nil {
		t.Fatal(err)
	}
	template, policy := mustEncode(t, want)
	got, err := DecodeTemplate(rewriteAsCKE(t, template), policy)
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, got, want)
	if _, err := Decode(template, policy); err == nil {
		t.Error("a template passed for a cluster")
	}
}

func TestPolicyFollowsNodesThroughAnEditOfTheClusterAlone(t *testing.T) {
	_, policy := mustEncode(t, mustParse(t, `nodes:
- {hostname: gone, unschedulable: true}
- {hostname: a, taints: [j:NoSchedule, old-, k-]}
- {address: 192.0.2.1, unschedulable: true}`))
	got := mustDecode(t, `{"nodes": [
		{"address": "192.0.2.1", "hostname": "named"},
		{"hostname": "A", "taints": [{"key": "k", "effect": "NoSchedule"}], "of_a_newer_cke": null}]}`, policy)
	wantSame(t, got, mustParse(t, `nodes:
- {address: 192.0.2.1, hostname: named, unschedulable: true}
- {hostname: a, taints: [k:NoSchedule, old-]}`))
}

func TestEitherStoredKeyMayBeMissing(t *testing.T) {
	const settings = `{"decommission": {"settle": "5s"}}`
	for _, c := range []struct {
		cluster, policy []byte
		want            *cked.Cluster
	}{
		{nil, nil, cked.DefaultCluster()},
		{nil, []byte(settings), mustParse(t, settings)},
		{[]byte(settings), nil, mustParse(t, settings)},
	} {
		got, err := Decode(c.cluster, c.policy)
		if err != nil {
			t.Fatal(err)
		}
		wantSame(t, got, c.want)
	}
}

func TestBadStoredValuesAreRefused(t *testing.T) {
	for _, c := range []struct{ cluster, policy, want string }{
		{``, `{}`, "cluster: the stored value is not JSON"},
		{`name: a`, `{"`, "cluster: the stored value is not JSON\npolicy: the stored value is not JSON"},
		{`null`, `{}`, "cluster: expected keys"},
		{`{"nodes": []}`, `{}`, "cluster: nodes: the list is empty"},
		{`{"nodes": [null]}`, `{}`, "cluster: nodes[0]: expected keys"},
		{`{"node": [{}]}`, `{}`, "cluster: node: unknown key; did you mean nodes?"},
		{`{"node_selector": "a"}`, `{}`, "cluster: node_selector: this belongs in the key policy"},
		{`{}`, `{"decommission": {"max_concurrent": 0}}`, "policy: decommission.max_concurrent: "},
	} {
		_, err := Decode([]byte(c.cluster), []byte(c.policy))
		wantError(t, c.cluster+" "+c.policy, err, c.want)
	}
}

func TestAnEmptyListIsNotStoredAsNoList(t *testing.T) {
	c := cked.DefaultCluster()
	c.Nodes = []cked.Node{}
	_, _, err := Encode(c)
	wantError(t, "an empty list", err, "nodes: the list is empty")
}
